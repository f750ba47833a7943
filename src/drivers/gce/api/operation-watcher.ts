import { sleep } from '../../../base/time.ts';
import { DriverError, isFailure } from '../../contract/errors.ts';
import type { Operations } from './operations.ts';
import type { ComputeOperation } from './sdk.ts';

/** Up to this many operations are awaited singly. Above it, one is, and a listing sees the rest. */
const FEW = 4;
const SHORTEST_PAUSE_MS = 100;
/** A listing is made at least this often, since a quick failure need not be the oldest. */
const SWEEP_MS = 2000;
const PAGE_SIZE = 500;

interface Watched {
  name: string;
  insertedAt: number;
  watchedAt: number;
  hasOwnWait: boolean;
  end(result: ComputeOperation | undefined | Error): void;
}

export const isDone = (operation: ComputeOperation): boolean => operation.status === 'DONE';
const insertTimeOf = (operation: ComputeOperation): number =>
  Date.parse(operation.insertTime ?? '');

/**
 * Follows the operations of one zone or region. Operations end roughly in the order in which they
 * began, so the end of the oldest says that a listing is worth making.
 */
export class OperationWatcher {
  private readonly operations: Operations;
  private readonly timeoutMs: number;
  /** The oldest operation comes first. */
  private readonly watched = new Map<string, Watched>();
  private ownWaits = 0;
  private canList = true;
  private isListing = false;
  private listedAt = -Infinity;
  private nextListing?: { at: number; timer: NodeJS.Timeout };

  constructor(operations: Operations, timeoutMs: number) {
    this.operations = operations;
    this.timeoutMs = timeoutMs;
  }

  /** Resolves to the finished operation, or to undefined when Google no longer has it. */
  watch(operation: ComputeOperation): Promise<ComputeOperation | undefined> {
    if (isDone(operation)) return Promise.resolve(operation);
    const name = operation.name ?? '';

    return new Promise((resolve, reject) => {
      const earlier = this.watched.get(name);
      const entry: Watched = {
        name,
        insertedAt: insertTimeOf(operation),
        watchedAt: performance.now(),
        hasOwnWait: false,
        end: (result) => {
          if (this.watched.get(name) !== entry) return;
          clearTimeout(timer);
          this.watched.delete(name);
          if (entry.hasOwnWait) this.ownWaits--;
          if (result instanceof Error) reject(result);
          else resolve(result);
        },
      };
      const timer = setTimeout(() => {
        entry.end(this.overdue(name));
        this.deploy();
      }, this.timeoutMs);

      earlier?.end(new DriverError('transient', `Operation ${name} is being followed afresh.`));
      this.watched.set(name, entry);
      this.deploy();
    });
  }

  private overdue(name: string): DriverError {
    const limit = `operation_timeout (${this.timeoutMs / 1000} s)`;
    return new DriverError('transient', `Operation ${name} did not end within ${limit}.`, {
      overdue: true,
    });
  }

  /** Sees to it that every operation is covered, by a wait of its own or by a coming listing. */
  private deploy(): void {
    const waitSingly = this.watched.size <= FEW || !this.canList;
    const wanted = waitSingly ? this.watched.size : 1;
    for (const entry of this.watched.values()) {
      if (this.ownWaits >= wanted) break;
      if (!entry.hasOwnWait) void this.waitFor(entry);
    }

    if (waitSingly) this.cancelListing();
    else this.listBy(performance.now() + SWEEP_MS);
  }

  private async waitFor(entry: Watched): Promise<void> {
    entry.hasOwnWait = true;
    this.ownWaits++;
    try {
      while (this.watched.get(entry.name) === entry) {
        const operation = await this.operations.wait(entry.name);
        if (!operation || isDone(operation)) entry.end(operation);
        // Under load Google may answer a wait at once.
        else await sleep(this.pauseAfter(entry));
      }
    } catch (error) {
      entry.end(error as Error);
    }

    if (this.watched.size > FEW && this.canList) {
      this.listBy(this.listedAt + this.pauseAfter(entry));
    } else {
      this.deploy();
    }
  }

  /** Looking more often than every fiftieth of an operation's length gains nobody anything. */
  private pauseAfter({ watchedAt }: Watched): number {
    const pause = Math.max(SHORTEST_PAUSE_MS, (performance.now() - watchedAt) * 0.02);
    return Math.min(pause, SWEEP_MS);
  }

  private listBy(at: number): void {
    if (this.nextListing && this.nextListing.at <= at) return;
    this.cancelListing();
    const timer = setTimeout(() => void this.list(), Math.max(0, at - performance.now()));
    this.nextListing = { at, timer };
  }

  private cancelListing(): void {
    clearTimeout(this.nextListing?.timer);
    this.nextListing = undefined;
  }

  private async list(): Promise<void> {
    this.nextListing = undefined;
    // A listing that is slow, or being retried, must not hold up the single waits.
    if (this.isListing) return this.deploy();
    this.isListing = true;
    this.listBy(performance.now() + SWEEP_MS);
    try {
      await this.readNewestFirst();
    } catch (error) {
      // Single waits still work, and report whatever is lastingly wrong.
      if (!isFailure(error, 'transient', 'throttled')) this.canList = false;
    }
    this.isListing = false;
    this.listedAt = performance.now();
    this.deploy();
  }

  /** Stops at the oldest operation watched, so that a project's history never lengthens it. */
  private async readNewestFirst(): Promise<void> {
    const sought = [...this.watched.values()].filter(({ hasOwnWait }) => !hasOwnWait);
    if (sought.length === 0) return;
    const unseen = new Set(sought.map(({ name }) => name));
    const oldest = sought.reduce((time, { insertedAt }) => Math.min(time, insertedAt), Infinity);
    const maxResults = Math.min(PAGE_SIZE, Math.ceil(this.watched.size * 1.1) + 20);

    const pages = this.operations.list({ orderBy: 'creationTimestamp desc', maxResults });
    for await (const page of pages) {
      for (const operation of page) {
        const name = operation.name ?? '';
        unseen.delete(name);
        if (isDone(operation)) this.watched.get(name)?.end(operation);
      }
      const last = page.at(-1);
      if (unseen.size === 0 || (last && insertTimeOf(last) < oldest)) return;
    }
  }
}
