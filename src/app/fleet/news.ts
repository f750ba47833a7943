/** Reads what runs, actions and passes have learnt of machines, and what they are doing to them. */
import type { Machine } from '../../drivers/contract/driver.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import type { Backend } from '../../store/backend.ts';
import { hasEnded, type MachineProgress, type RunSummary } from '../../store/records/run-state.ts';
import { loadOrders, progressOf, untouched, type MachineOrder } from '../../store/records/runs.ts';
import type { FleetMachineView } from '../api/schemas/fleet.ts';
import { loadRecord } from '../reconcile/records.ts';
import { listRuns, type HistorySource } from '../runs/history.ts';
import { isUnderWay, readActions, type ActionRecord, type PowerState } from './actions.ts';

/** While an account cannot be listed, this many runs stand in for its listing. */
const MOST_RUNS = 100;

/** Something was true of a machine at that time. Without an incarnation, every namesake is gone. */
export type Fact = { target: Target; at: number } & (
  | { kind: 'seen'; machine: Machine }
  | { kind: 'switched'; incarnation: string; result: PowerState }
  | { kind: 'gone'; incarnation?: string }
);

export type RowRemarks = Pick<FleetMachineView, 'work' | 'failure' | 'found_missing_at'>;

/** This is what a row shows beside the machine's state. Without an incarnation, it is about the name. */
export interface Remark extends Partial<RowRemarks> {
  target: Target;
  incarnation?: string;
  /** The machine has a row with these even if no listing has it. */
  wantedAs?: { mapId?: string; profile?: string };
  /** A run that failed at this time may have left the machine behind. */
  mayExistSince?: number;
}

export interface News {
  facts: Fact[];
  remarks: Remark[];
}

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
    const [runs, actions, ...passes] = await Promise.all([
      this.ofRuns(since),
      readActions(backend),
      ...configuration.main.reconcile.map(({ name }) => newsOfPasses(backend, name)),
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
      const remark = run.abandoned ? undefined : remarkOn(order, progress, run);
      return { facts: factsOf(order, progress, run), remarks: remark ? [remark] : [] };
    }),
  );
}

function factsOf(order: MachineOrder, progress: MachineProgress, run: RunSummary): Fact[] {
  const { target, found, goal, spec } = order;
  const { machine, isGone, replaced, endedAt } = progress;
  const at = endedAt ?? Date.now();
  const facts: Fact[] = [];
  // A machine that a plan could not judge has failed without being begun.
  const wasPlanned = progress.startedAt !== undefined || !hasEnded(progress);
  if (goal === 'create' && spec && !found && wasPlanned) {
    facts.push({ kind: 'gone', target, at: run.createdAt });
  }
  if (found && (goal === 'destroy' ? isGone : replaced && machine)) {
    facts.push({ kind: 'gone', target, at, incarnation: found.id });
  }
  if (machine) facts.push({ kind: 'seen', target, at, machine });
  return facts;
}

function remarkOn(
  { target, found, goal, mend, profile }: MachineOrder,
  progress: MachineProgress,
  run: RunSummary,
): Remark | undefined {
  const isNew = goal === 'create' && !found;
  const hasBegun = progress.startedAt !== undefined;
  const wantedAs = { mapId: run.mapId, profile };
  if (hasEnded(progress)) {
    const mayExist = isNew && hasBegun && !progress.machine;
    return mayExist ? { target, wantedAs, mayExistSince: progress.endedAt } : undefined;
  }
  const work = {
    action: mend?.kind ?? goal,
    has_begun: hasBegun,
    activity: progress.activity ?? null,
    run: run.id,
  };
  if (goal === 'destroy') return { target, incarnation: found?.id, work };
  return { target, work, wantedAs };
}

function newsOfAction(record: ActionRecord): News {
  const { action, target, incarnation, at, result, error } = record;
  if (result)
    return { facts: [{ kind: 'switched', target, at, incarnation, result }], remarks: [] };
  const told = isUnderWay(record)
    ? { work: { action, has_begun: true, activity: null, run: null } }
    : { failure: { action, message: error ?? '', at: new Date(at).toISOString() } };
  return { facts: [], remarks: [{ target, incarnation, ...told }] };
}

async function newsOfPasses({ store }: Backend, map: string): Promise<News> {
  const { missing, repairs } = await loadRecord(store, map);
  if (!missing) return { facts: [], remarks: [] };
  return {
    facts: missing.targets.map((target) => ({ kind: 'gone', target, at: missing.at })),
    remarks: missing.targets.map((target) => {
      const remark = { target, found_missing_at: new Date(missing.at).toISOString() };
      const { error, endedAt } = repairs[machineKey(target)] ?? {};
      if (error === undefined || endedAt === undefined) return remark;
      const at = new Date(endedAt).toISOString();
      return { ...remark, failure: { action: 'create', message: error, at } };
    }),
  };
}
