import type { Logger } from 'pino';
import { failureOf, machinesOf, type RunView } from '../app/api/run.ts';
import type { RunReporter } from '../app/runs/lifecycle.ts';

/** A lasting fault is met on every round, which is each second. */
const REPEAT_ERROR_MS = 60_000;

/** Logs what becomes of the runs that a daemon or a worker has a part in. */
export class WorkerLog implements RunReporter {
  private readonly log: Logger;
  private readonly onFinished?: (run: RunView) => void;
  /** Errors that were logged lately, without the figures that change from one round to the next. */
  private readonly recent = new Set<string>();
  private isClosed = false;

  constructor(log: Logger, onFinished?: (run: RunView) => void) {
    this.onFinished = onFinished;
    this.log = log;
  }

  joined(run: string): void {
    this.log.info({ run }, `Taking tasks of run ${run}.`);
  }

  tookOver(run: string): void {
    this.log.info({ run }, `Took over run ${run}, whose process is gone.`);
  }

  finished(ended: RunView): void {
    const { id: run, status, counts, outcomes = counts } = ended;
    this.onFinished?.(ended);
    for (const machine of machinesOf(ended)) {
      const failure = failureOf(machine);
      if (failure) this.log.warn({ run, machine: machine.id, ...failure }, 'A machine failed.');
    }
    const tally = Object.entries(outcomes ?? {}).map(([outcome, count]) => `${count} ${outcome}`);
    const message = `Run ${run} ended as ${status}: ${tally.join(', ') || 'no machines'}.`;
    this.log.info({ run, status, counts }, message);
  }

  failed(err: unknown, run?: string): void {
    const gist = String(err).replaceAll(/\d+/g, '');
    if (this.isClosed || this.recent.has(gist)) return;
    this.recent.add(gist);
    setTimeout(() => this.recent.delete(gist), REPEAT_ERROR_MS).unref();
    this.log.error({ run, err }, 'Work on runs failed, and will be tried again.');
  }

  /** A run that is still scheduled here fails when the store closes, and passes to others. */
  close(): void {
    this.isClosed = true;
  }
}
