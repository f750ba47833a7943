import { groupBy } from '../../base/collections.ts';
import { RefusedError } from '../../base/refused.ts';
import { coversAll, type Scope } from '../../base/scope.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { Backend } from '../../store/backend.ts';
import { Redactor, retriedBy, successfulRetries, hasLiveWorkers } from '../../engine/index.ts';
import { storeIdOf } from '../../store/records/identity.ts';
import { hasEnded, type StoredRun, type RunSummary } from '../../store/records/run-state.ts';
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
import {
  historyEntryView,
  runSummaryView,
  runView,
  type HistoryEntry,
  type HistoryEntryView,
  type Recorded,
  type RunSummaryView,
  type RunView,
  type ShownRun,
} from '../api/run.ts';
import { latestActionsOf, showAction } from '../audit/actions.ts';

/** The history is read from the store alone, and the files say which secrets to hide in it. */
export interface HistorySource {
  backend: Backend;
  configuration: Configuration;
  /** Only the runs whose machines are all within it are shown. */
  scope?: Scope;
}

/** Gives the kept runs, newest first. */
export async function describeRuns({ backend, scope }: HistorySource): Promise<RunSummaryView[]> {
  return (await listRuns(backend, scope)).map(runSummaryView);
}

export async function describeRun(
  { backend, configuration, scope }: HistorySource,
  id: string,
): Promise<RunView | undefined> {
  const run: Recorded<ShownRun> | undefined =
    (await showRun(backend, id)) ?? (await showAction(backend, id));
  if (!run || !coversAll(scope, run.maps)) return undefined;
  const redactor = new Redactor(configuration);
  return runView({ ...run, machines: run.machines.map((entry) => redactor.runMachine(entry)) });
}

/** Gives what each kept run, action and function did about machines of that name, oldest first. */
export async function describeHistory(
  { backend, configuration, scope }: HistorySource,
  name: string,
): Promise<HistoryEntryView[]> {
  const redactor = new Redactor(configuration);
  const actions = (await latestActionsOf(backend, name))
    .filter(({ maps }) => coversAll(scope, maps))
    .flatMap((run) => run.machines.map((machine) => ({ run, machine })));
  const entries = [...(await historyOf(backend, name, scope)), ...actions];
  return entries
    .sort((a, b) => a.run.createdAt - b.run.createdAt)
    .map(({ run, machine }) => historyEntryView({ run, machine: redactor.runMachine(machine) }));
}

export async function isRunInScope(
  { backend, scope }: HistorySource,
  id: string,
): Promise<boolean> {
  if (!scope?.maps) return true;
  const run = (await runSummaries.get(backend.store, id)) ?? (await showAction(backend, id));
  return coversAll(scope, run?.maps);
}

/** An action has the id of a run, but no steps that could be left out or planned again. */
export async function refuseAction({ backend, scope }: HistorySource, id: string): Promise<void> {
  const action = await showAction(backend, id);
  if (!action || !coversAll(scope, action.maps)) return;
  throw new RefusedError(
    'state',
    `${id} is the action "${action.action} ${action.subject}", which cannot be cancelled or retried. Ask for it, or for its opposite, once it has ended.`,
  );
}

export const noSuchRun = (id: string): RefusedError =>
  new RefusedError('missing', `No run has the id "${id}". It may have left the history.`);

/** Both maps go by the id of the run that was retried. */
function retriesAmong(summaries: Map<string, RunSummary>) {
  return { all: groupBy(summaries.values(), retriedBy), successful: successfulRetries(summaries) };
}

function recorded<Summary extends RunSummary>(
  run: Summary,
  live: Set<string>,
  retries?: ReturnType<typeof retriesAmong>,
): Recorded<Summary> {
  const abandoned = run.finishedAt === undefined && !live.has(run.id);
  return {
    ...run,
    abandoned,
    retryOf: retriedBy(run),
    retries: retries?.all
      .get(run.id)
      ?.map(({ id }) => id)
      .sort(),
    completedBy: retries?.successful.get(run.id),
  };
}

/** Gives the stored summaries, newest first. */
export async function listRuns(backend: Backend, scope?: Scope): Promise<Recorded<RunSummary>[]> {
  const live = await liveRuns(backend);
  const summaries = await runSummaries.all(backend.store);
  const retries = retriesAmong(summaries);
  const runs = [...summaries.values()].sort((a, b) => (a.id < b.id ? 1 : -1));
  return runs
    .filter(({ maps }) => coversAll(scope, maps))
    .map((run) => recorded(run, live, retries));
}

export async function showRun(
  backend: Backend,
  id: string,
): Promise<Recorded<StoredRun> | undefined> {
  const live = await liveRuns(backend);
  const run = await loadRun(backend.store, id);
  if (!run) return undefined;
  if (run.finishedAt === undefined || run.status === 'succeeded') return recorded(run, live);
  return recorded(run, live, retriesAmong(await runSummaries.all(backend.store)));
}

/** Tells `cloudctl doctor` who has used the store. */
export async function describeStore(backend: Backend) {
  return {
    id: await storeIdOf(backend.store),
    hasRuns: (await runSummaries.keys(backend.store)).length > 0,
    hasWorkers: await hasLiveWorkers(backend),
  };
}

/** Counts the machines of unfinished runs that have not ended. */
export async function backlogOf({ store }: Backend): Promise<number> {
  let backlog = 0;
  for (const run of await runSummaries.getMany(store, await activeRuns.keys(store))) {
    if (!run) continue;
    const progress = await progressOf(run.id).all(store);
    backlog += run.machineCount - [...progress.values()].filter(hasEnded).length;
  }
  return backlog;
}

/** Gives the stored entries for machines of that name, oldest first. */
export async function historyOf(
  backend: Backend,
  name: string,
  scope?: Scope,
): Promise<HistoryEntry[]> {
  const runs = (await listRuns(backend, scope)).reverse();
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
