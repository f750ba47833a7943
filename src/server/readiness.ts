import type { Logger } from 'pino';
import { Gauge, type Registry } from 'prom-client';
import { sleep } from '../base/time.ts';
import type { Store } from '../store/backend.ts';

/**
 * The wait is counted in short steps, so that a stall of this process is not taken for one of the
 * store.
 */
const LONGEST_SILENCE = { steps: 6, stepMs: 250 };
/** Anybody may ask for `/readyz`, so the store is tried with a write at most this often. */
const WRITE_VERDICT_MS = 500;
const WATCH_MS = 5000;

const SILENT = 'The store does not answer. Check the Redis server that this process was given.';
const UNWRITABLE =
  'Nothing can be written to the store. Check its disk, or the memory of Redis. The log has the cause.';

interface ReadinessParts {
  who: 'daemon' | 'worker';
  store: Store;
  stopping: AbortSignal;
  log: Logger;
  metrics: Registry;
}

/** Tells whether a daemon or a worker can do its work, and logs each change of that. */
export class Readiness {
  private readonly parts: ReadinessParts;
  private readVerdict?: Promise<string | undefined>;
  private writeVerdict?: Promise<string | undefined>;
  private isWritable = true;

  constructor(parts: ReadinessParts) {
    this.parts = parts;
    const gauge: Gauge = new Gauge({
      name: 'cloudctl_store_writable',
      help: '1 while this process can write to the store',
      registers: [parts.metrics],
      collect: async () => gauge.set(Number(!(await this.writeTrouble()))),
    });
    const watch = setInterval(() => void this.writeTrouble(), WATCH_MS).unref();
    parts.stopping.addEventListener('abort', () => clearInterval(watch));
  }

  /** Says why no request can be served now. */
  async trouble(): Promise<string | undefined> {
    const { stopping, who } = this.parts;
    return stopping.aborted ? `The ${who} is stopping.` : this.storeTrouble();
  }

  /**
   * Calls wait half a minute for a Redis that is away, and this tells much sooner that they would.
   * Callers share one read, and its verdict.
   */
  storeTrouble(): Promise<string | undefined> {
    const { store } = this.parts;
    return (this.readVerdict ??= orSilence(
      store
        .get('probe', 'probe')
        .then(
          () => undefined,
          () => SILENT,
        )
        .finally(() => (this.readVerdict = undefined)),
    ));
  }

  /** Says why nothing can be changed now. Requests that only read may still be served. */
  async writeTrouble(): Promise<string | undefined> {
    return (await this.storeTrouble()) ?? (this.writeVerdict ??= orSilence(this.tryWriting()));
  }

  private async tryWriting(): Promise<string | undefined> {
    const { store, log } = this.parts;
    try {
      // Even an empty change writes a heartbeat.
      await store.commit({});
      if (!this.isWritable) log.info('The store can be written again.');
      this.isWritable = true;
    } catch (err) {
      if (this.isWritable) log.error({ err }, 'Nothing can be written to the store.');
      this.isWritable = false;
    }
    setTimeout(() => (this.writeVerdict = undefined), WRITE_VERDICT_MS).unref();
    return this.isWritable ? undefined : UNWRITABLE;
  }
}

function orSilence(answer: Promise<string | undefined>): Promise<string | undefined> {
  let isAnswered = false;
  const silence = async () => {
    for (let step = 0; step < LONGEST_SILENCE.steps && !isAnswered; step++)
      await sleep(LONGEST_SILENCE.stepMs);
    return SILENT;
  };
  return Promise.race([answer.finally(() => (isAnswered = true)), silence()]);
}
