/** Waits for a machine to pass its probe, and follows the machine in the cloud meanwhile. */
import { hideSecrets } from '../../base/secrets.ts';
import { Backoff } from '../../base/time.ts';
import type { Lifecycle, Probe } from '../../config/model/lifecycle.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { splitAtOutput } from '../../events/confidential.ts';
import { incarnationOf } from '../../plan/identity.ts';
import type { HostKeys } from '../../ssh/request.ts';
import { JumpHost } from '../../ssh/jump-host.ts';
import { pause } from '../../ssh/limits.ts';
import { pinInLedger } from '../deploy/reach.ts';
import { StepFailure } from '../machine/errors.ts';
import { findMachine } from '../machine/settle.ts';
import { probeOnce } from './probe.ts';
import { commandTargetOf, type LifecycleSubject } from './subject.ts';

const WAITING = 'waiting to be ready';
const TRIES = { firstMs: 100, longestMs: 2000, limitMs: Infinity, shareOfWait: 0.1 };
/** The cloud's quota is shared by all machines, so it is asked less often than a machine is. */
const READS = { firstMs: 1000, longestMs: 15_000, limitMs: Infinity, shareOfWait: 0.2 };
/** A try that begins just before the deadline may still take this many seconds. */
const LAST_TRY_SECONDS = 5;
const ADDRESS_SECONDS = 300;
const ACTIVITY_LENGTH = 200;

/**
 * Resolves to the machine as it is once it has passed. The machine's lease is given back meanwhile,
 * so that nothing queues behind a long wait, and another run may be the one that sees it pass.
 */
export async function waitUntilReady(
  subject: LifecycleSubject,
  lifecycle: Lifecycle,
  probe: Probe,
): Promise<Machine> {
  const { lock } = subject;
  const { gateway } = lifecycle.access;
  const watch = new Watch(subject);
  for (;;) {
    const pinned = pinInMemory(pinInLedger(lock, watch.machine));
    const ask = () => new Wait(watch, lifecycle, probe, pinned).run();
    lock.report.working(WAITING);
    const wasTaken = await lock.without(() => (gateway ? JumpHost.use(gateway, ask) : ask()));
    await watch.readUnderLock();
    if (watch.hasEnteredElsewhere) return watch.machine;
    // Whoever had the lease when the wait ended may have restarted the machine since it passed.
    if (wasTaken) continue;
    const inLedger = pinInLedger(lock, watch.machine);
    const [key] = pinned.expected ?? [];
    if (key && !inLedger.expected) await inLedger.pin(key);
    return watch.machine;
  }
}

/** Some clouds learn a machine's addresses only once it has booted. Resolves to the latest reading. */
export async function waitForAddresses(subject: LifecycleSubject): Promise<Machine> {
  const { lock, signal, addressTimeout = ADDRESS_SECONDS } = subject;
  const watch = new Watch(subject);
  const deadline = performance.now() + addressTimeout * 1000;
  const isAwaited = () => watch.machine.unknownAddresses?.mayArrive && performance.now() < deadline;
  if (!isAwaited()) return watch.machine;

  lock.report.working('waiting for its address');
  const pauses = new Backoff({ ...TRIES, firstMs: 250 });
  await lock.without(async () => {
    while (isAwaited()) {
      await pause(pauses.nextPauseMs(), signal);
      await watch.read();
    }
  });
  await watch.readUnderLock();
  return watch.machine;
}

/** The ledger cannot be written without the lease, so the first key seen is kept here until then. */
function pinInMemory({ expected }: HostKeys): HostKeys {
  const keys: HostKeys = { expected, pin: async (key) => void (keys.expected = [key]) };
  return keys;
}

/** Holds the latest reading of a machine, and fails once that has stopped or is gone. */
class Watch {
  readonly subject: LifecycleSubject;
  machine: Machine;

  constructor(subject: LifecycleSubject) {
    this.subject = subject;
    this.machine = subject.machine;
  }

  get hasEnteredElsewhere(): boolean {
    return this.subject.machine.notReady !== undefined && this.machine.notReady === undefined;
  }

  /** A read that fails tells nothing new. */
  async read(): Promise<void> {
    const { name, location, incarnation } = this.machine;
    const reading = this.subject.lock.driver.find({ name, location, incarnation });
    const found = await reading.catch((error: unknown) => {
      if (error instanceof DriverError) return this.machine;
      throw error;
    });
    await this.accept(found?.unreachable ? this.machine : found);
  }

  async readUnderLock(): Promise<void> {
    const { location, incarnation } = this.machine;
    await this.accept(await findMachine(this.subject.lock, location, incarnation));
  }

  private async accept(found: Machine | undefined): Promise<void> {
    const { lock, checkWanted } = this.subject;
    // What a newer run has done to the machine is no failure of this one.
    await checkWanted?.();
    if (!found || incarnationOf(found) !== incarnationOf(this.machine)) {
      const message = 'Someone deleted or replaced it before it was ready.';
      throw new StepFailure({ kind: 'conflict', message });
    }
    this.machine = found;
    if (found.state !== 'stopped' && found.state !== 'suspended') return;
    const wasPreempted = await lock.driver.drift?.wasPreempted?.(found).catch(() => false);
    const cause = wasPreempted ? 'The cloud preempted it' : `It was ${found.state}`;
    throw notReady(
      this.subject,
      `${cause} before it was ready. Start it, and run the same command again.`,
    );
  }
}

/** One wait, which ends when the probe has passed for long enough, or has failed after its time. */
class Wait {
  private readonly watch: Watch;
  private readonly lifecycle: Lifecycle;
  private readonly probe: Probe;
  private readonly pinned: HostKeys;
  private readonly deadline: number;
  private passingSince?: number;
  private hasPassed = false;

  constructor(watch: Watch, lifecycle: Lifecycle, probe: Probe, pinned: HostKeys) {
    this.watch = watch;
    this.lifecycle = lifecycle;
    this.probe = probe;
    this.pinned = pinned;
    this.deadline = performance.now() + probe.timeout * 1000;
  }

  async run(): Promise<void> {
    const { watch, probe } = this;
    const { signal, checkWanted } = watch.subject;
    const [tries, reads] = [new Backoff(TRIES), new Backoff(READS)];
    let readAt = performance.now() + reads.nextPauseMs();

    while (!watch.hasEnteredElsewhere) {
      const answer = await this.ask();
      const now = performance.now();
      this.passingSince = answer === undefined ? (this.passingSince ?? now) : undefined;
      this.hasPassed ||= answer === undefined;
      const { passingSince } = this;
      const endsAt =
        passingSince === undefined ? this.deadline : passingSince + probe.stableFor * 1000;
      if (now >= endsAt) return answer === undefined ? undefined : this.giveUp(answer);

      await this.show(answer);
      await pause(Math.min(tries.nextPauseMs(), endsAt - now), signal);
      if (performance.now() >= readAt || (answer && watch.machine.unknownAddresses?.mayArrive)) {
        await watch.read();
        readAt = performance.now() + reads.nextPauseMs();
      } else {
        await checkWanted?.();
      }
    }
  }

  private ask(): Promise<string | undefined> {
    const { watch, lifecycle, probe, pinned } = this;
    const { subject, machine } = watch;
    const secondsLeft = Math.ceil((this.deadline - performance.now()) / 1000);
    // A try of Salt's that is cut short cannot tell a silent minion from a silent master.
    const isWhole = this.passingSince !== undefined || probe.check.kind === 'salt';
    const mayTake = isWhole ? Infinity : Math.max(secondsLeft, LAST_TRY_SECONDS);
    const target = { ...commandTargetOf(subject, lifecycle), machine, pinned };
    return probeOnce(probe.check, target, subject.signal, Math.min(probe.tryTimeout, mayTake));
  }

  /** Everyone may see progress, so it leaves out what the machine printed. */
  private async show(answer: string | undefined): Promise<void> {
    const { lock, secrets } = this.watch.subject;
    const [words] = splitAtOutput(
      answer ?? `It passes, and must go on passing for ${this.probe.stableFor} s.`,
    );
    const activity = `${WAITING}: ${hideSecrets(words, secrets, ACTIVITY_LENGTH)}`;
    if (activity === lock.report.progress.activity) return;
    lock.report.working(activity);
    await lock.saveProgress();
  }

  private async giveUp(answer: string): Promise<void> {
    const { watch, probe } = this;
    await watch.read();
    if (watch.hasEnteredElsewhere) return;
    const aside = this.hasPassed ? `: it passed, but never for ${probe.stableFor} s on end` : '';
    throw notReady(watch.subject, `It was not ready within ${probe.timeout} s${aside}. ${answer}`);
  }
}

function notReady({ lock, machine }: LifecycleSubject, message: string): StepFailure {
  lock.report.emit('machine.not_ready', { name: machine.name, error: message });
  return new StepFailure({ kind: 'not-ready', message });
}
