import { draftEvent } from '../../events/draft.ts';
import type { Store } from '../../store/backend.ts';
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
  const machines = (await loadOrders(store, run)).map(({ id }) => {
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

  const { status } = ending;
  const finished = runSummaries.put(run, { ...summary, status, counts, finishedAt: endedAt });
  await store.commit({
    writes: [...machines, ...playbooks, finished],
    events: [draftEvent('run.finished', { run, maps: summary.maps, action, status, counts })],
  });
}
