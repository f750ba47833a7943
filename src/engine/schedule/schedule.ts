import { DEFAULT_BATCH } from '../../plan/order.ts';
import type { Task } from '../../store/backend.ts';
import {
  hasEnded,
  hasSucceeded,
  type MachineProgress,
  type StepName,
} from '../../store/records/run-state.ts';
import { untouched, type MachineOrder } from '../../store/records/runs.ts';
import { Rollout } from './rollout.ts';

interface Node {
  order: MachineOrder;
  progress: MachineProgress;
  dependants: Node[];
  /** How many of its requirements have not ended. */
  awaited: number;
  hasFailedRequirement: boolean;
  /** Those whose deploy waits for it to exist. Emptied once it does, or never will. */
  referrers: Node[];
  /** How many machines its own deploy still waits for. */
  deployAwaited: number;
  /** The length of its longest chain of requirements. */
  level: number;
  step?: StepName;
  isQueued: boolean;
}

/** salt-cloud's order, backwards, so that the next machine is at the end of the list. */
const lastFirst = (a: Node, b: Node): number => b.level - a.level || b.order.index - a.order.index;

/**
 * Decides which steps of a run may start. It has no I/O and no state of its own that matters: a
 * process that takes a run over builds the same schedule from the stored progress.
 */
export class Schedule {
  private readonly nodes = new Map<string, Node>();
  private readonly limit: number;
  private readonly running = new Set<Node>();
  private readonly ready: Node[] = [];
  private readonly rollout: Rollout<Node>;
  private hasFailedCreation = false;
  private isSorted = true;
  private readonly unendedByPhase: number[] = [];
  private phase = 0;

  /**
   * `limit` bounds the steps that run at once: a machine that waits for others does not count.
   * `batch` bounds the machines that are being replaced or restarted.
   */
  constructor(orders: MachineOrder[], limit: number, batch = DEFAULT_BATCH) {
    this.limit = limit;
    this.rollout = new Rollout(batch);
    for (const order of orders) {
      this.nodes.set(order.id, {
        order,
        progress: untouched(),
        dependants: [],
        awaited: order.requires.length,
        hasFailedRequirement: false,
        referrers: [],
        deployAwaited: order.deployAwaits?.length ?? 0,
        level: 0,
        isQueued: false,
      });
      this.unendedByPhase[order.phase] = (this.unendedByPhase[order.phase] ?? 0) + 1;
    }
    for (const node of this.nodes.values()) {
      this.rollout.add(node);
      for (const id of node.order.requires) this.nodes.get(id)?.dependants.push(node);
      for (const id of node.order.deployAwaits ?? []) this.nodes.get(id)?.referrers.push(node);
    }
    this.enterPhase(0);
  }

  get isFinished(): boolean {
    return this.phase >= this.unendedByPhase.length;
  }

  progressOf(id: string): MachineProgress {
    return this.nodes.get(id)?.progress ?? untouched();
  }

  /** The steps that have been handed out and have not ended. */
  inFlight(): Task[] {
    return [...this.running].map(({ order, step = 'instance' }) => ({ machine: order.id, step }));
  }

  unended(): string[] {
    return [...this.nodes].filter(([, { progress }]) => !hasEnded(progress)).map(([id]) => id);
  }

  /** False if the progress is nothing new. */
  observe(id: string, progress: MachineProgress): boolean {
    const node = this.nodes.get(id);
    if (!node || progress.revision <= node.progress.revision || hasEnded(node.progress))
      return false;
    node.progress = progress;
    // It was given its place by the process that conducted the run before.
    if (progress.startedAt !== undefined && this.rollout.admit(node)) this.consider(node);

    if (hasEnded(progress) || progress.stepsDone.includes('instance')) this.releaseReferrers(node);
    if (hasEnded(progress)) {
      this.running.delete(node);
      this.end(node);
    } else if (node.step && progress.stepsDone.includes(node.step)) {
      this.running.delete(node);
      this.consider(node);
    }
    return true;
  }

  /** The steps to start now. */
  take(): Task[] {
    if (!this.isSorted) this.ready.sort(lastFirst);
    this.isSorted = true;

    const tasks: Task[] = [];
    while (this.running.size < this.limit) {
      const node = this.ready.pop() ?? this.rollout.admitNext() ?? this.breakStandstill();
      if (!node) break;
      node.isQueued = false;
      node.step = this.nextStep(node);
      if (!node.step) continue;
      this.running.add(node);
      tasks.push({ machine: node.order.id, step: node.step });
    }
    return tasks;
  }

  /**
   * Machines whose deploys refer to each other cannot all wait for the others' replacement. One more
   * begins if there is a place; otherwise one is deployed with the facts that the plan saw.
   */
  private breakStandstill(): Node | undefined {
    const { rollout } = this;
    if (this.running.size > 0) return undefined;
    const undeployed = rollout
      .allBegun()
      .find(({ progress }) => progress.stepsDone.includes('instance'));

    if (rollout.hasFreePlace || !undeployed) {
      for (const node of rollout.allWaiting()) {
        if (node.awaited === 0 && node.order.phase <= this.phase && rollout.admit(node))
          return node;
      }
    }
    if (undeployed) undeployed.deployAwaited = 0;
    return undeployed;
  }

  private nextStep(node: Node): StepName | undefined {
    const { order, progress, awaited, deployAwaited, hasFailedRequirement } = node;
    if (hasEnded(progress) || order.phase > this.phase) return undefined;
    if (order.destroy?.ofMap !== undefined && this.hasFailedCreation) return 'skip';
    if (order.goal === 'destroy') return 'destroy';
    if (progress.stepsDone.includes('instance')) return deployAwaited <= 0 ? 'deploy' : undefined;
    if (hasFailedRequirement) return 'skip';
    if (this.rollout.isWaiting(node)) return this.rollout.isHalted ? 'skip' : undefined;
    if (awaited === 0) return 'instance';

    // With a limit, a place is better spent on a machine that can start.
    const reservesAhead = order.hasAddresses && this.limit === Infinity;
    return reservesAhead && !progress.stepsDone.includes('address') ? 'address' : undefined;
  }

  private consider(node: Node): void {
    if (node.isQueued || this.running.has(node)) return;
    if (!this.nextStep(node)) {
      const isReady = node.awaited + node.deployAwaited === 0 && node.order.phase <= this.phase;
      if (isReady && this.rollout.isWaiting(node)) this.rollout.offer(node);
      return;
    }
    node.isQueued = true;
    this.ready.push(node);
    this.isSorted = false;
  }

  /** A deploy that finds no facts of a machine fails by itself. */
  private releaseReferrers(node: Node): void {
    for (const referrer of node.referrers.splice(0)) {
      referrer.deployAwaited--;
      this.consider(referrer);
    }
  }

  private end(node: Node): void {
    if (node.order.goal === 'create' && !hasSucceeded(node.progress)) this.hasFailedCreation = true;
    if (this.rollout.end(node)) {
      for (const waiting of this.rollout.allWaiting()) this.consider(waiting);
    }
    for (const dependant of node.dependants) {
      dependant.awaited--;
      dependant.level = Math.max(dependant.level, node.level + 1);
      if (!hasSucceeded(node.progress)) dependant.hasFailedRequirement = true;
      this.consider(dependant);
    }
    const { phase } = node.order;
    this.unendedByPhase[phase] = (this.unendedByPhase[phase] ?? 0) - 1;
    if (!this.unendedByPhase[this.phase]) this.enterPhase(this.phase);
  }

  private enterPhase(from: number): void {
    this.phase = from;
    while (!this.isFinished && !this.unendedByPhase[this.phase]) this.phase++;
    for (const node of this.nodes.values()) this.consider(node);
  }
}
