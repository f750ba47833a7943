import { sleep } from '../../../base/time.ts';
import { DriverError } from '../../contract/errors.ts';
import type { Params } from './endpoints.ts';
import { failureOfTask, hide } from './failures.ts';
import { pauseAfter } from './waiting.ts';

type Get = <T>(path: string, params?: Params) => Promise<T>;

export interface TaskRow {
  upid: string;
  type: string;
  /** The VMID, and for a clone that of the source. */
  id?: string | number;
  endtime?: number;
}

interface TaskStatus {
  status?: string;
  exitstatus?: string;
}

interface Watch {
  upid: string;
  since: number;
  resolve(exitStatus: string): void;
  reject(error: unknown): void;
}

/** Above this many on a node, one listing says which are worth asking about. */
const MOST_POLLED_SINGLY = 3;
const MOST_LISTED = 1000;

export const isUpid = (value: unknown): value is string =>
  typeof value === 'string' && value.startsWith('UPID:');

const nodeOf = (upid: string) => upid.split(':')[1] ?? '';
const pathOf = (upid: string) => `/nodes/${nodeOf(upid)}/tasks/${encodeURIComponent(upid)}`;

/** Follows tasks to their end, with one loop for each node. */
export class Tasks {
  private readonly get: Get;
  private readonly timeoutMs: number;
  private readonly watched = new Map<string, Set<Watch>>();

  constructor(get: Get, timeoutMs: number) {
    this.get = get;
    this.timeoutMs = timeoutMs;
  }

  /**
   * Resolves to the warnings of a task that succeeded. Only the task's own failure is definite: one
   * that cannot be watched may be running still.
   */
  async follow(upid: string, secrets: string[] = []): Promise<string[]> {
    const exitStatus = await this.exitStatusOf(upid);
    if (exitStatus === 'OK') return [];

    const [, node, , , , type, id] = upid.split(':');
    const label = `Task ${type} ${id} on ${node}`;
    const log = await this.logOf(upid);
    if (!/^WARNINGS: \d+/.test(exitStatus))
      throw failureOfTask({ label, secrets }, exitStatus, log);

    const warnings = log.flatMap((line) => /^WARN(?:ING)?: (.*)/.exec(line)?.[1] ?? []);
    return (warnings.length > 0 ? warnings : [exitStatus]).map(
      (warning) => `${label}: ${hide(warning, secrets)}`,
    );
  }

  async running(node: string): Promise<TaskRow[]> {
    const rows = await this.list(node, { source: 'active', limit: MOST_LISTED });
    return rows.filter(({ endtime }) => !endtime);
  }

  /** The guest's tasks, running or ended, the newest first. */
  recent(node: string, vmid: number): Promise<TaskRow[]> {
    return this.list(node, { source: 'all', vmid });
  }

  private async list(node: string, params: Params): Promise<TaskRow[]> {
    const rows = await this.get<TaskRow[] | null>(`/nodes/${node}/tasks`, params);
    if (!rows) throw new DriverError('transient', `Node ${node} did not list its tasks.`);
    return rows;
  }

  /** The log only adds detail, so a failure to read it changes no outcome. */
  private async logOf(upid: string): Promise<string[]> {
    const path = `${pathOf(upid)}/log`;
    const params = { start: 0, limit: MOST_LISTED };
    const lines = await this.get<{ t: string }[] | null>(path, params).catch(() => null);
    return (lines ?? []).map(({ t }) => t);
  }

  private exitStatusOf(upid: string): Promise<string> {
    const node = nodeOf(upid);
    return new Promise((resolve, reject) => {
      const watches = this.watched.get(node) ?? new Set<Watch>();
      watches.add({ upid, since: performance.now(), resolve, reject });
      if (this.watched.has(node)) return;
      this.watched.set(node, watches);
      void this.watch(node, watches);
    });
  }

  private async watch(node: string, watches: Set<Watch>): Promise<void> {
    while (watches.size > 0) {
      const youngest = Math.max(...[...watches].map(({ since }) => since));
      await sleep(pauseAfter(performance.now() - youngest));

      const due = [...watches];
      const listed =
        due.length > MOST_POLLED_SINGLY ? await this.running(node).catch(() => []) : [];
      const running = new Set(listed.map(({ upid }) => upid));
      await Promise.all(
        due.map(async (watch) => {
          if (await this.settle(watch, running.has(watch.upid))) watches.delete(watch);
        }),
      );
    }
    this.watched.delete(node);
  }

  /** Resolves to whether the watch is over. */
  private async settle(watch: Watch, isRunning: boolean): Promise<boolean> {
    const { upid, since } = watch;
    try {
      const task = isRunning ? null : await this.get<TaskStatus | null>(`${pathOf(upid)}/status`);
      if (task?.status === 'stopped' && task.exitstatus) {
        watch.resolve(task.exitstatus);
        return true;
      }
      if (performance.now() - since < this.timeoutMs) return false;
      const message = `Task ${upid} was still running after operation_timeout (${this.timeoutMs / 1000} s).`;
      watch.reject(new DriverError('transient', message, { overdue: true }));
    } catch (error) {
      watch.reject(error);
    }
    return true;
  }
}
