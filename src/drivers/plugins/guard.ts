import type { z } from 'zod';
import { HostError, messageOf } from '../../base/errors.ts';
import type { Write } from '../contract/driver.ts';
import { DriverError } from '../contract/errors.ts';
import { ArgumentError } from '../contract/functions.ts';
import type { DriverHost } from '../contract/host.ts';
import { timeoutsOf } from '../kit/timeouts.ts';
import { toPlain } from '../../events/serializer.ts';
import { answersHiding, FAILURE, type Answers } from './shapes/answers.ts';
import { conform, PLAIN } from './shapes/conform.ts';
import { Hang, Watchdog, type Allowance } from './watchdog.ts';

/** Anything can be thrown, even a value that throws when it is looked at. */
export function describeThrown(thrown: unknown, secrets: readonly string[]): string {
  let value = thrown;
  try {
    if (thrown instanceof Error) value = messageOf(thrown) || thrown.name;
  } catch {
    // The serializer makes what it can of it.
  }
  const plain = toPlain(value, { secrets });
  return typeof plain === 'string' ? plain : JSON.stringify(plain);
}

export const asSentence = (text: string): string => (/[.!?]$/.test(text) ? text : `${text}.`);

/** The promise is let go, so that its rejection cannot end the process. */
function refusePromise(value: unknown): unknown {
  if (!(value instanceof Promise)) return value;
  value.catch(() => undefined);
  throw new Error('It must not be async.');
}

/** The plugin broke the contract, so nothing follows from it about the cloud. */
class ContractViolation extends DriverError {
  constructor(message: string) {
    // Such a failure is never definite, and its request is not worth sending again.
    super('invalid', message);
  }
}

interface GuardOptions {
  takesArguments?: boolean;
  /** Without one, calls are held to the default timeouts. */
  watchdog?: Watchdog;
  answers?: Answers;
}

/** Makes each call into one plugin end as the contract says, whatever the plugin does. */
export class Guard {
  readonly name: string;
  readonly answers: Answers;
  readonly watchdog: Watchdog;
  private readonly secrets: readonly string[];
  private readonly takesArguments: boolean;

  constructor(name: string, secrets: readonly string[], options: GuardOptions = {}) {
    const { requestMs: requestTimeoutMs, operationMs: operationTimeoutMs } = timeoutsOf({});
    this.name = name;
    this.answers = options.answers ?? answersHiding(secrets);
    this.watchdog =
      options.watchdog ?? new Watchdog(name, { requestTimeoutMs, operationTimeoutMs });
    this.secrets = secrets;
    this.takesArguments = options.takesArguments ?? false;
  }

  /** Returns a guard for one opened driver, whose calls are held to that host's timeouts. */
  forHost(host: DriverHost): Guard {
    const watchdog = new Watchdog(this.name, host);
    return new Guard(this.name, this.secrets, { answers: this.answers, watchdog });
  }

  /**
   * Returns a guard for functions and actions, which alone may blame their caller with an
   * ArgumentError.
   */
  forCalls(): Guard {
    const { answers, watchdog } = this;
    return new Guard(this.name, this.secrets, { answers, watchdog, takesArguments: true });
  }

  /** Guards a synchronous method. */
  compute<T>(method: string, shape: z.ZodType<T>, call: () => unknown): T {
    let answer: unknown;
    try {
      answer = refusePromise(call());
    } catch (error) {
      throw this.adopt(method, error);
    }
    return this.accept(method, shape, answer);
  }

  async read<T>(
    method: string,
    shape: z.ZodType<T>,
    call: () => unknown,
    allowance: Allowance = 'request',
  ): Promise<T> {
    let answer: unknown;
    try {
      answer = await this.watchdog.method(method, allowance, call);
    } catch (error) {
      throw this.adopt(method, error);
    }
    return this.accept(method, shape, answer);
  }

  /** After a violation or a hang the intent stays open, so the engine calls the outcome unknown. */
  async write<T>(
    method: string,
    shape: z.ZodType<T>,
    write: Write,
    call: (write: Write) => unknown,
  ): Promise<T> {
    let isRecorded = false;
    let hasFailed = false;
    let refusal: { error: unknown } | undefined;
    const record = async (checkpoint: unknown) => {
      // A call that wakes from a hang no longer holds the lease under which it began.
      if (hasFailed) throw new ContractViolation(`The time for ${method} has run out.`);
      this.accept(`the checkpoint of ${method}`, PLAIN, checkpoint);
      await write.record(checkpoint).catch((error: unknown) => {
        refusal = { error };
        throw error;
      });
      isRecorded = true;
    };
    const lent: Write = {
      ...write,
      warn: (message) => write.warn(this.text(message)),
      record(checkpoint) {
        const recording = record(checkpoint);
        // A driver that forgets to await it must not end the process.
        recording.catch(() => undefined);
        return recording;
      },
    };

    try {
      return await this.read(method, shape, () => call(lent), 'operation');
    } catch (error) {
      hasFailed = true;
      // A lost lease or a cancel is the engine's own news, however the driver has wrapped it.
      if (refusal) throw refusal.error;
      // A driver that hangs, or has broken the contract, may also have sent without recording.
      const isAstray = error instanceof ContractViolation || error instanceof Hang;
      if (isAstray && !isRecorded) await write.record();
      throw error;
    }
  }

  accept<T>(what: string, shape: z.ZodType<T>, answer: unknown): T {
    try {
      return conform(shape, answer);
    } catch (error) {
      const problem = this.text(error);
      throw new ContractViolation(
        `The package "${this.name}" gave a malformed value for ${what}: ${problem}`,
      );
    }
  }

  text(value: unknown): string {
    return describeThrown(value, this.secrets);
  }

  private adopt(method: string, error: unknown): unknown {
    const message = this.text(error);
    try {
      if ([ContractViolation, Hang, HostError].some((own) => error instanceof own)) return error;
      if (error instanceof ArgumentError && this.takesArguments) {
        return new ArgumentError(message);
      }
      if (error instanceof DriverError) {
        const { kind, details } = conform(FAILURE, error);
        return new DriverError(kind, message, details);
      }
    } catch {
      // It only claims to be a DriverError.
    }
    return new ContractViolation(
      `The package "${this.name}" failed in ${method}: ${asSentence(message)}`,
    );
  }
}
