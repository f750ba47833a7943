import type { Backend, Store } from '../backend.ts';
import type { MainSettings } from '../../config/main/settings.ts';
import { actionNamesOf, actionsOf } from './actions.ts';
import { auditDays, auditEntriesOf, DAY_MS, dayOf } from './audit.ts';
import { actionLogs } from './lifecycles.ts';
import { activeRuns, outputOf, runLease, runSummaries, tablesOf } from './runs.ts';

/** Removes the oldest runs and events. The ledger stays: it is not history. */
export async function trimHistory(backend: Backend, main: MainSettings): Promise<void> {
  const { historyRuns = 200, historyEvents = 500_000 } = main;
  await backend.events.trim(historyEvents);
  await trimAudit(backend.store, main);

  const ids = (await runSummaries.keys(backend.store)).sort();
  const old = ids.slice(0, Math.max(0, ids.length - historyRuns));
  for (const id of old) await forgetRun(backend, id);
  const newest = old.at(-1);
  if (newest !== undefined) await forgetActions(backend, newest);
}

/** Removes the days of the audit trail that are too old. Only age counts, so no entry can push out another. */
export async function trimAudit(store: Store, { auditDays: kept = 400 }: MainSettings) {
  const oldest = dayOf(Math.max(0, Date.now() - kept * DAY_MS));
  for (const day of await auditDays.keys(store)) {
    if (day >= oldest) continue;
    const actions = [...(await actionNamesOf(day).all(store))];
    await store.commit({
      drops: [auditEntriesOf(day).name, actionNamesOf(day).name],
      writes: [
        auditDays.delete(day),
        ...actions.flatMap(([id, names]) => names.map((name) => actionsOf(name).delete(id))),
      ],
    });
  }
}

/** The output of an action goes when a later run does. */
async function forgetActions({ store }: Backend, runId: string): Promise<void> {
  const old = [...(await actionLogs.all(store))].filter(([, { run }]) => run < runId);
  if (old.length === 0) return;
  await store.commit({
    drops: old.map(([, { run }]) => outputOf(run).name),
    writes: old.map(([name]) => actionLogs.delete(name)),
  });
}

/** Leaves a run that is still going on. */
async function forgetRun(backend: Backend, runId: string): Promise<void> {
  const { store, leases } = backend;
  const lease = await leases.acquire(runLease(runId));
  if (!lease) return;

  if (await activeRuns.get(store, runId)) {
    const queue = await backend.queue(runId);
    await queue.remove();
    await queue.close();
  }

  await store.commit({
    guards: [lease],
    drops: tablesOf(runId),
    writes: [runSummaries.delete(runId), activeRuns.delete(runId)],
    releases: [lease],
  });
}
