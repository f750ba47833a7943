import { draftEvent } from '../../events/draft.ts';
import { machineKey } from '../../plan/plan.ts';
import type { RecordWrite, Store } from '../../store/backend.ts';
import { machineRecords } from '../../store/records/ledger.ts';
import { playbookProgressOf } from '../../store/records/playbooks.ts';
import { hasEnded, type RunSummary } from '../../store/records/run-state.ts';
import {
  activeRuns,
  loadOrders,
  progressOf,
  runSummaries,
  untouched,
} from '../../store/records/runs.ts';

const REASON =
  'The store was restored from a backup that was taken during this run, so what the run did ' +
  'afterwards is unknown. Plan again to see what is left to do.';

/**
 * Ends the runs of a restored store that were under way, since the world has moved on from their
 * plans. Their open intents stay in the ledger, for the next run of each machine to settle.
 */
export async function cancelUnfinishedRuns(store: Store, takenAt: number): Promise<string[]> {
  const ids = (await activeRuns.keys(store)).sort();
  for (const id of ids) {
    const summary = await runSummaries.get(store, id);
    if (summary) await cancel(store, summary, Math.max(takenAt, summary.createdAt));
  }
  await store.commit({ drops: [activeRuns.name] });
  return ids;
}

async function cancel(store: Store, summary: RunSummary, endedAt: number): Promise<void> {
  const { id: run, action } = summary;
  const ending = { status: 'cancelled', activity: undefined, endedAt } as const;

  const stored = await progressOf(run).all(store);
  const counts: RunSummary['counts'] = {};
  const orders = await loadOrders(store, run);
  const machines = orders.map(({ id }) => {
    const before = stored.get(id) ?? untouched();
    const after = hasEnded(before)
      ? before
      : { ...before, ...ending, reason: REASON, revision: before.revision + 1 };
    counts[after.status] = (counts[after.status] ?? 0) + 1;
    return progressOf(run).put(id, after);
  });

  const playbooks = [...(await playbookProgressOf(run).all(store))]
    .filter(([, { status }]) => status === 'waiting' || status === 'running')
    .map(([key, playbook]) =>
      playbookProgressOf(run).put(key, { ...playbook, ...ending, batch: undefined, error: REASON }),
    );

  const unfinished = orders.filter(({ id }) => !hasEnded(stored.get(id) ?? untouched()));
  const keys = unfinished.map(({ target }) => machineKey(target));
  const ledger = await withoutDeferredWork(store, keys);

  const { status } = ending;
  const finished = runSummaries.put(run, { ...summary, status, counts, finishedAt: endedAt });
  await store.commit({
    writes: [...machines, ...playbooks, ...ledger, finished],
    events: [draftEvent('run.finished', { run, maps: summary.maps, action, status, counts })],
  });
}

/**
 * A run leaves a start that it owes, and the releases that it was asked for, to the machine's next run.
 * But the machine may since have been stopped on purpose, and its disks and addresses kept.
 */
async function withoutDeferredWork(store: Store, keys: string[]): Promise<RecordWrite[]> {
  const records = await machineRecords.getMany(store, keys);
  return keys.flatMap((key, index) => {
    const record = records[index];
    if (!record) return [];
    const leftovers = record.leftovers.filter(({ madeBy }) => madeBy);
    return machineRecords.put(key, { ...record, leftovers, restart: undefined });
  });
}
