import { steadyTimeOf } from '../../base/clock.ts';
import { LATE_ARRIVAL_MS, type Write, type WriteOutcome } from '../contract/driver.ts';
import { DriverError, type FailureKind } from '../contract/errors.ts';
import type { ProxmoxCall } from './api/endpoints.ts';
import { hasSymptom } from './api/failures.ts';
import type { ProxmoxApi } from './api/proxmox-api.ts';
import { pollingBackoff } from './api/waiting.ts';
import type { GuestRef } from './guest.ts';

export type RequestStep =
  | 'make'
  | 'configure'
  | 'resize'
  | 'start'
  | 'stop'
  | 'reboot'
  | 'delete'
  | 'pool';

/** The last request of a write. This is a stored format. */
export interface Checkpoint extends GuestRef {
  goal: 'create' | 'destroy' | 'change';
  step: RequestStep;
  /** The incarnation of the guest that the request is about, or is to make. */
  incarnation: string;
  /** A clone's task goes by this VMID, which is that of its source. `node` is the source's too. */
  source?: number;
  /** A resize records the disk, and its line in the config before. */
  grows?: { disk: string; from?: string };
  sentAt: number;
  upid?: string;
  /** It was refused, never left, or ended in a task that failed. */
  hasFailed?: boolean;
  /** The guest's last task of this kind before the request, by which a new one is told. */
  priorTask?: string;
  /** A create sets this once the guest may have been started, so that it is never removed unasked. */
  hasRun?: boolean;
  /** A create records here why the guest is being removed again. */
  undoing?: { kind: FailureKind; message: string };
}

export type NextRequest = Omit<Checkpoint, 'goal' | 'sentAt' | 'upid' | 'hasFailed' | 'priorTask'>;

const TASK_TYPES: Record<RequestStep, RegExp> = {
  make: /^(qm|vz)(create|clone)$/,
  configure: /^qmconfig$/,
  resize: /^resize$/,
  start: /^(qm|vz|ha)(start|resume)$/,
  stop: /^(qm|vz|ha)(stop|shutdown)$/,
  reboot: /^(qm|vz)reboot$/,
  delete: /^(qm|vz)destroy$/,
  // The reply is all that there is.
  pool: /^$/,
};

/** The guest's state cannot show whether one of these was carried out, so its task has to. */
const TRACELESS = new Set<RequestStep>(['start', 'reboot']);

/**
 * Sends the requests of one write. Proxmox has no request ids, and a late request would hit whatever
 * has its VMID by then. So a write never has two requests on their way: one that got no answer is
 * waited out before anything else is sent.
 */
export class RequestSender {
  /** What every later checkpoint is to hold as well. */
  readonly facts: Pick<Checkpoint, 'hasRun' | 'undoing'>;
  last?: Checkpoint;
  /** Whether the last request may still be on its way or at work. */
  isInDoubt: boolean;
  /** Why the last request's task failed, if `settle` saw that. */
  failure?: DriverError;
  private readonly api: ProxmoxApi;
  private readonly write: Write;
  private readonly goal: Checkpoint['goal'];

  constructor(api: ProxmoxApi, write: Write, goal: Checkpoint['goal']) {
    this.api = api;
    this.write = write;
    this.goal = goal;
    this.last = write.checkpoint as Checkpoint | undefined;
    this.isInDoubt = this.last !== undefined && !this.last.hasFailed;
    this.facts = { hasRun: this.last?.hasRun, undoing: this.last?.undoing };
  }

  /** `guard` runs just before each send, and may throw to prevent it. */
  async send(request: NextRequest, call: ProxmoxCall, guard?: () => Promise<void>): Promise<void> {
    const priorTask = TRACELESS.has(request.step) ? await this.latestTask(request) : undefined;
    const checkpoint = { ...request, ...this.facts, goal: this.goal, priorTask, sentAt: 0 };
    try {
      await this.api.perform(call, {
        beforeSend: async () => {
          await guard?.();
          checkpoint.sentAt = Date.now();
          await this.record({ ...checkpoint });
          this.isInDoubt = true;
        },
        onTask: (upid) => this.record({ ...checkpoint, upid }),
        warn: (message) => this.write.warn(message),
      });
      this.isInDoubt = false;
    } catch (error) {
      if (this.isInDoubt && error instanceof DriverError && error.definite) {
        await this.record({ ...checkpoint, hasFailed: true });
        this.isInDoubt = false;
      }
      throw error;
    }
  }

  /** Waits for the end of what an earlier call sent. `hasShown` looks for its effect. */
  async settle(hasShown: (sent: Checkpoint) => Promise<boolean>): Promise<WriteOutcome> {
    const { last } = this;
    if (!last) return 'unseen';
    if (last.hasFailed) return 'failed';

    const outcome = (await this.follow(last.upid)) ?? (await this.waitOut(last, hasShown));
    this.isInDoubt = false;
    return outcome;
  }

  private async record(checkpoint: Checkpoint): Promise<void> {
    await this.write.record(checkpoint);
    this.last = checkpoint;
  }

  /** Resolves to undefined if there is no task, or the node has forgotten it. */
  private async follow(upid: string | undefined): Promise<WriteOutcome | undefined> {
    if (!upid) return undefined;
    try {
      for (const warning of await this.api.tasks.follow(upid)) this.write.warn(warning);
      return 'applied';
    } catch (error) {
      if (hasSymptom(error, 'no-task')) return undefined;
      if (!(error instanceof DriverError) || !error.definite) throw error;
      this.failure = error;
      return 'failed';
    }
  }

  private async waitOut(
    sent: Checkpoint,
    hasShown: (sent: Checkpoint) => Promise<boolean>,
  ): Promise<WriteOutcome> {
    // A digest makes a late copy harmless, and the next read shows whether it is needed again.
    if (sent.step === 'configure') return 'unseen';

    const lateUntil = steadyTimeOf(sent.sentAt) + LATE_ARRIVAL_MS;
    const backoff = pollingBackoff(this.api.host.operationTimeoutMs + LATE_ARRIVAL_MS);
    let suspects: string[] | undefined;
    do {
      // From now on it can only be one of the tasks that are running already.
      if (performance.now() >= lateUntil) {
        const running = await this.runningTasks(sent);
        suspects = (suspects ?? running).filter((upid) => running.includes(upid));
      }
      const task = TRACELESS.has(sent.step) ? await this.latestTask(sent) : undefined;
      const outcome = task === sent.priorTask ? undefined : await this.follow(task);
      if (outcome) return outcome;
      if (await hasShown(sent)) return 'applied';
      if (suspects?.length === 0) return 'unseen';
    } while (await backoff.pause());

    const message = `A task that may be the one for guest ${sent.vmid} was still running after operation_timeout.`;
    throw new DriverError('transient', message, { overdue: true });
  }

  private async runningTasks({ node, vmid, source, step }: Checkpoint): Promise<string[]> {
    const tasks = await this.api.tasks.running(node);
    return tasks
      .filter(({ type, id }) => TASK_TYPES[step].test(type) && Number(id) === (source ?? vmid))
      .map(({ upid }) => upid);
  }

  private async latestTask({ node, vmid, step }: NextRequest): Promise<string | undefined> {
    const tasks = await this.api.tasks.recent(node, vmid);
    return tasks.find(({ type }) => TASK_TYPES[step].test(type))?.upid;
  }
}
