import type { Backend } from '../../store/backend.ts';
import { successfulRetries } from '../../engine/index.ts';
import {
  hasEnded,
  type Run,
  type RunMachine,
  type RunSummary,
} from '../../store/records/run-state.ts';
import {
  activeRuns,
  liveRuns,
  loadRun,
  machineId,
  ordersOf,
  progressOf,
  runSummaries,
  toRunMachine,
} from '../../store/records/runs.ts';

export type Recorded<Summary> = Summary & {
  /** It has not finished, and no process conducts it. */
  abandoned: boolean;
  /** The id of the retry that has done what this run left. */
  completedBy?: string;
};

export interface HistoryEntry {
  run: Recorded<RunSummary>;
  machine: RunMachine;
}

function recorded<Summary extends RunSummary>(
  run: Summary,
  live: Set<string>,
  retries?: Map<string, string>,
): Recorded<Summary> {
  const abandoned = run.finishedAt === undefined && !live.has(run.id);
  return { ...run, abandoned, completedBy: retries?.get(run.id) };
}

/** Newest first. */
export async function listRuns(backend: Backend): Promise<Recorded<RunSummary>[]> {
  const live = await liveRuns(backend);
  const summaries = await runSummaries.all(backend.store);
  const retries = successfulRetries(summaries);
  const runs = [...summaries.values()].sort((a, b) => (a.id < b.id ? 1 : -1));
  return runs.map((run) => recorded(run, live, retries));
}

export async function showRun(backend: Backend, id: string): Promise<Recorded<Run> | undefined> {
  const live = await liveRuns(backend);
  const run = await loadRun(backend.store, id);
  if (!run) return undefined;
  if (run.finishedAt === undefined || run.status === 'succeeded') return recorded(run, live);
  return recorded(run, live, successfulRetries(await runSummaries.all(backend.store)));
}

/** How many machines of unfinished runs have not ended. */
export async function backlogOf({ store }: Backend): Promise<number> {
  let backlog = 0;
  for (const run of await runSummaries.getMany(store, await activeRuns.keys(store))) {
    if (!run) continue;
    const progress = await progressOf(run.id).all(store);
    backlog += run.machineCount - [...progress.values()].filter(hasEnded).length;
  }
  return backlog;
}

/** What each kept run did about machines of that name, oldest first. */
export async function historyOf(backend: Backend, name: string): Promise<HistoryEntry[]> {
  const runs = (await listRuns(backend)).reverse();
  const entries = await Promise.all(runs.map((run) => entriesOf(backend, run, name)));
  return entries.flat();
}

async function entriesOf({ store }: Backend, run: Recorded<RunSummary>, name: string) {
  const entries: HistoryEntry[] = [];
  for (;;) {
    const id = machineId(name, entries.length + 1);
    const order = await ordersOf(run.id).get(store, id);
    if (!order) return entries;
    entries.push({ run, machine: toRunMachine(order, await progressOf(run.id).get(store, id)) });
  }
}
