import type { Backend } from '../backend.ts';
import type { MainSettings } from '../../config/main/settings.ts';
import { activeRuns, runLease, runSummaries, tablesOf } from './runs.ts';

/** Removes the oldest runs and events. The ledger stays: it is not history. */
export async function trimHistory(backend: Backend, main: MainSettings): Promise<void> {
  const { historyRuns = 200, historyEvents = 500_000 } = main;
  await backend.events.trim(historyEvents);

  const ids = (await runSummaries.keys(backend.store)).sort();
  for (const id of ids.slice(0, Math.max(0, ids.length - historyRuns))) {
    await forgetRun(backend, id);
  }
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
