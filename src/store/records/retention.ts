import { DAY_MS } from '../../base/time.ts';
import type { Backend, Store } from '../backend.ts';
import type { MainSettings } from '../../config/main/settings.ts';
import { actionNamesOf, actionsOf } from './actions.ts';
import { auditDays, auditEntriesOf, auditTerms, dayOf } from './audit.ts';
import { trustedToday } from './calendar.ts';
import { actionLogs } from './lifecycles.ts';
import { activeRuns, outputOf, runLease, runSummaries, tablesOf } from './runs.ts';
import { Table } from './table.ts';

type HistoryLimits = Pick<MainSettings, 'historyRuns' | 'historyEvents'>;

/** It holds the last value that a main file gave for each limit. */
const historyLimits = new Table<number>('history-limits');

/** Removes the oldest runs and events. The ledger stays: it is not history. */
export async function trimHistory(backend: Backend, main: MainSettings): Promise<void> {
  const { historyRuns = 200, historyEvents = 500_000 } = await limitsFor(backend.store, main);
  await backend.events.trim(historyEvents);
  await trimAudit(backend.store, main);

  const ids = (await runSummaries.keys(backend.store)).sort();
  const old = ids.slice(0, Math.max(0, ids.length - historyRuns));
  for (const id of old) await forgetRun(backend, id);
  const newest = old.at(-1);
  if (newest !== undefined) await forgetActions(backend, newest);
}

/** A process whose files set no limit goes by the store's, so that a default cuts nothing that a daemon keeps. */
async function limitsFor(store: Store, own: HistoryLimits): Promise<HistoryLimits> {
  const stored = await historyLimits.all(store);
  const writes = (['historyRuns', 'historyEvents'] as const).flatMap((key) => {
    const limit = own[key];
    return limit === undefined || limit === stored.get(key) ? [] : historyLimits.put(key, limit);
  });
  if (writes.length > 0) await store.commit({ writes });
  return {
    historyRuns: own.historyRuns ?? stored.get('historyRuns'),
    historyEvents: own.historyEvents ?? stored.get('historyEvents'),
  };
}

/**
 * Removes the days of the audit trail that are too old. Only age counts, so no entry can push out
 * another. Each process first stores its own term for the days so far, and a day stays until every
 * term that applies to it is over. So a low `audit_days` cuts nothing that a higher one keeps.
 */
export async function trimAudit(store: Store, { auditDays: own = 400 }: MainSettings) {
  const days = (await auditDays.keys(store)).sort();
  const newest = days.at(-1);
  if (newest === undefined) return;

  const terms = await auditTerms.all(store);
  if ((terms.get(String(own)) ?? '') < newest) {
    terms.set(String(own), newest);
    await store.commit({ writes: [auditTerms.put(String(own), newest)] });
  }
  const today = await trustedToday(store);
  const spans = [...terms].map(([term, last]) => ({
    first: dayOf(Math.max(0, today - Number(term) * DAY_MS)),
    last,
  }));
  for (const day of days) {
    if (!spans.some(({ first, last }) => first <= day && day <= last)) await forgetDay(store, day);
  }
}

async function forgetDay(store: Store, day: string): Promise<void> {
  const actions = [...(await actionNamesOf(day).all(store))];
  await store.commit({
    drops: [auditEntriesOf(day).name, actionNamesOf(day).name],
    writes: [
      auditDays.delete(day),
      ...actions.flatMap(([id, names]) => names.map((name) => actionsOf(name).delete(id))),
    ],
  });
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
