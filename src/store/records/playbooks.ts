/** How a run's playbooks are stored. These records are a stored format. */
import type { RecordWrite, Store } from '../backend.ts';
import type { Plan } from '../../plan/plan.ts';
import type { PlaybookRun, RunSummary } from './run-state.ts';
import { Table } from './table.ts';
import type { ProtectedPlaybook, ProtectedSpec, Sealer } from './sealer.ts';

/** Each of these is keyed by position in the map. */
export const playbookOrdersOf = (runId: string) =>
  new Table<ProtectedPlaybook>(`run/${runId}/playbook-orders`);
export const playbookProgressOf = (runId: string) =>
  new Table<PlaybookRun>(`run/${runId}/playbook-progress`);
/** This table has every machine of the map, because the order for one that exists holds no spec. */
export const playbookHostsOf = (runId: string) =>
  new Table<ProtectedSpec>(`run/${runId}/playbook-hosts`);

/** What became of each machine that the playbooks have run for as part of a batch, by name. */
export const batchResultsOf = (runId: string) =>
  new Table<{ error?: string }>(`run/${runId}/playbook-batches`);

/**
 * Returns the name that `cloudctl logs` gives a playbook's output, which is kept beside that of the
 * machines.
 */
export const logNameOf = (playbook: string): string => `playbook:${playbook}`;

export function playbookWrites(runId: string, plan: Plan, sealer: Sealer): RecordWrite[] {
  const { playbooks = [], playbookHosts: specs = [] } = plan;
  if (playbooks.length === 0) return [];
  return [
    ...specs.map((spec, index) => playbookHostsOf(runId).put(`${index}`, sealer.protect(spec))),
    ...playbooks.flatMap((playbook, index) => [
      playbookOrdersOf(runId).put(`${index}`, sealer.protectPlaybook(playbook)),
      playbookProgressOf(runId).put(`${index}`, {
        name: playbook.name,
        status: 'waiting',
        hosts: [],
      }),
    ]),
  ];
}

export async function inOrder<Value>(store: Store, table: Table<Value>): Promise<Value[]> {
  const entries = [...(await table.all(store))];
  return entries.sort(([a], [b]) => Number(a) - Number(b)).map(([, value]) => value);
}

export async function loadPlaybooks(store: Store, run: RunSummary): Promise<PlaybookRun[]> {
  return run.hasPlaybooks ? inOrder(store, playbookProgressOf(run.id)) : [];
}
