/** Reads what runs, actions and passes have learnt of machines, and what they are doing to them. */
import type { Machine } from '../../drivers/contract/driver.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import type { Backend } from '../../store/backend.ts';
import type { StoredAction } from '../../store/records/actions.ts';
import { claims } from '../../store/records/declared.ts';
import { hasEnded, type MachineProgress, type RunSummary } from '../../store/records/run-state.ts';
import { loadOrders, progressOf, untouched, type MachineOrder } from '../../store/records/runs.ts';
import type { FleetMachineView, WorkAction } from '../api/schemas/fleet.ts';
import { readLastPowerActions } from '../audit/actions.ts';
import { listReconciled } from '../reconcile/control.ts';
import { loadRecord } from '../reconcile/records.ts';
import { listRuns, type HistorySource } from '../runs/history.ts';

/** While an account cannot be listed, this many runs stand in for its listing. */
const MOST_RUNS = 100;

/** Something was true of a machine at that time. */
export type Fact = { target: Target; at: number } & (
  | { kind: 'seen'; machine: Machine }
  /** Without an incarnation, the cloud had no machine of that name. */
  | { kind: 'gone'; incarnation?: string }
  /** A run failed to make it, and may have left it behind. */
  | { kind: 'unsure' }
);

export type RowRemarks = Pick<FleetMachineView, 'work' | 'failure' | 'found_missing_at'>;

/** A row shows this beside the machine's state. Without an incarnation, it is about the name. */
export interface Remark extends Partial<RowRemarks> {
  target: Target;
  incarnation?: string;
  mapId?: string;
  profile?: string;
  /** The machine has a row even if the cloud lacks it. */
  isWanted?: boolean;
}

export interface News {
  facts: Fact[];
  remarks: Remark[];
}

export const timeOf = (ms: number): string => new Date(ms).toISOString();

const joined = (parts: News[]): News => ({
  facts: parts.flatMap(({ facts }) => facts),
  remarks: parts.flatMap(({ remarks }) => remarks),
});

export class NewsReader {
  private readonly source: HistorySource;
  /** A run that has finished never changes, so it is read once. */
  private finished = new Map<string, News>();

  constructor(source: HistorySource) {
    this.source = source;
  }

  /** Facts come oldest first. Runs that finished before `since` are left out. */
  async read(since: number): Promise<News> {
    const { backend, configuration } = this.source;
    const maps = await listReconciled(backend.store, { configuration });
    const [runs, actions, ...passes] = await Promise.all([
      this.ofRuns(since),
      readLastPowerActions(backend),
      ...maps.map(({ name }) => newsOfPasses(backend, name)),
      ...maps.flatMap(({ declared }) => (declared ? newsOfClaim(backend, declared.mapId) : [])),
    ]);
    const news = joined([...passes, runs, ...actions.map(newsOfAction)]);
    news.facts.sort((a, b) => a.at - b.at);
    return news;
  }

  private async ofRuns(since: number): Promise<News> {
    const { backend } = this.source;
    const runs = (await listRuns(backend))
      .filter(({ finishedAt = Infinity }) => finishedAt >= since)
      .filter(({ finishedAt }, index) => finishedAt === undefined || index < MOST_RUNS);
    const finished = new Map<string, News>();
    const news = await Promise.all(
      runs.toReversed().map(async (run) => {
        const own = this.finished.get(run.id) ?? (await newsOfRun(backend, run));
        if (run.finishedAt !== undefined) finished.set(run.id, own);
        return own;
      }),
    );
    this.finished = finished;
    return joined(news);
  }
}

async function newsOfRun({ store }: Backend, run: RunSummary & { abandoned: boolean }) {
  const [orders, progresses] = await Promise.all([
    loadOrders(store, run.id),
    progressOf(run.id).all(store),
  ]);
  return joined(
    orders.map((order) => {
      const progress = progresses.get(order.id) ?? untouched();
      const remark = run.abandoned ? undefined : remarkOn(order, progress, run.id);
      return { facts: factsOf(order, progress, run), remarks: remark ? [remark] : [] };
    }),
  );
}

function factsOf(order: MachineOrder, progress: MachineProgress, run: RunSummary): Fact[] {
  const { target, found, goal } = order;
  const { machine, isGone, replaced, startedAt, endedAt } = progress;
  const at = endedAt ?? Date.now();
  const facts: Fact[] = [];
  // A machine that a plan could not judge has ended without being begun.
  const isNew = goal === 'create' && !found && (startedAt !== undefined || !hasEnded(progress));
  if (isNew) facts.push({ kind: 'gone', target, at: run.createdAt });
  if (isNew && hasEnded(progress) && !machine) facts.push({ kind: 'unsure', target, at });
  if (found && (goal === 'destroy' ? isGone : replaced && machine)) {
    facts.push({ kind: 'gone', target, at, incarnation: found.id });
  }
  if (machine) facts.push({ kind: 'seen', target, at, machine });
  return facts;
}

function remarkOn(order: MachineOrder, progress: MachineProgress, run: string): Remark | undefined {
  const { target, found, goal, mend, mapId, profile } = order;
  const remarks = remarksOf(mend?.kind ?? goal, progress, run);
  const about = { target, mapId, profile, ...remarks };
  if (hasEnded(progress)) return goal === 'create' && !found && remarks.failure ? about : undefined;
  return goal === 'destroy' ? { ...about, incarnation: found?.id } : { ...about, isWanted: true };
}

function remarksOf(
  action: WorkAction,
  progress: MachineProgress,
  run: string,
): Partial<RowRemarks> {
  const { activity = null, failure, startedAt, endedAt = 0 } = progress;
  if (failure) return { failure: { action, message: failure.message, at: timeOf(endedAt) } };
  if (hasEnded(progress)) return {};
  return { work: { action, has_begun: startedAt !== undefined, activity, run } };
}

function newsOfAction({ id, kind, target, incarnation, mapId, progress }: StoredAction): News {
  if (kind === 'call') return joined([]);
  const { outcome, endedAt: at = 0 } = progress;
  const machine = outcome?.status === 'existing' ? outcome.machine : undefined;
  return {
    facts: machine ? [{ kind: 'seen', target, at, machine }] : [],
    remarks: [{ target, incarnation, mapId, ...remarksOf(kind, progress, id) }],
  };
}

async function newsOfClaim({ store }: Backend, mapId: string): Promise<News> {
  const { machines = [] } = (await claims.get(store, mapId)) ?? {};
  const remarks = machines.map(({ profile, ...target }) => ({
    target,
    mapId,
    profile,
    isWanted: true,
  }));
  return { facts: [], remarks };
}

async function newsOfPasses({ store }: Backend, map: string): Promise<News> {
  const { missing, repairs } = await loadRecord(store, map);
  if (!missing) return { facts: [], remarks: [] };
  return {
    facts: missing.targets.map((target) => ({ kind: 'gone', target, at: missing.at })),
    remarks: missing.targets.map((target) => {
      const remark = { target, mapId: missing.mapId, found_missing_at: timeOf(missing.at) };
      const { error, endedAt } = repairs[machineKey(target)] ?? {};
      if (error === undefined || endedAt === undefined) return remark;
      return { ...remark, failure: { action: 'create', message: error, at: timeOf(endedAt) } };
    }),
  };
}
