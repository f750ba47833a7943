import type { Backend } from '../backends/backend.ts';
import { hasEnded, type Run, type RunMachine, type RunSummary } from './run.ts';
import {
  activeRuns,
  liveRuns,
  loadRun,
  machineId,
  ordersOf,
  progressOf,
  runSummaries,
  toRunMachine,
} from './store/runs.ts';

/** `abandoned`: it has not finished, and no process conducts it. */
export type Recorded<Summary> = Summary & { abandoned: boolean };

export interface Chapter {
  run: Recorded<RunSummary>;
  machine: RunMachine;
}

function recorded<Summary extends RunSummary>(run: Summary, live: Set<string>): Recorded<Summary> {
  return { ...run, abandoned: run.finishedAt === undefined && !live.has(run.id) };
}

/** Newest first. */
export async function listRuns(backend: Backend): Promise<Recorded<RunSummary>[]> {
  const live = await liveRuns(backend);
  const runs = [...(await runSummaries.all(backend.store)).values()];
  return runs.sort((a, b) => (a.id < b.id ? 1 : -1)).map((run) => recorded(run, live));
}

export async function showRun(backend: Backend, id: string): Promise<Recorded<Run> | undefined> {
  const live = await liveRuns(backend);
  const run = await loadRun(backend.store, id);
  return run && recorded(run, live);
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
export async function storyOf(backend: Backend, name: string): Promise<Chapter[]> {
  const runs = (await listRuns(backend)).reverse();
  const chapters = await Promise.all(runs.map((run) => chaptersOf(backend, run, name)));
  return chapters.flat();
}

async function chaptersOf({ store }: Backend, run: Recorded<RunSummary>, name: string) {
  const chapters: Chapter[] = [];
  for (;;) {
    const id = machineId(name, chapters.length + 1);
    const order = await ordersOf(run.id).get(store, id);
    if (!order) return chapters;
    chapters.push({ run, machine: toRunMachine(order, await progressOf(run.id).get(store, id)) });
  }
}
