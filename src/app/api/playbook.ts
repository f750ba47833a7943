/** Playbooks as JSON. These fields are public: one may be added, but none renamed or removed. */
import type { HostResult } from '../../store/records/run-state.ts';
import type { PlaybookRun, Run } from '../../store/records/run-state.ts';

export function playbookView(playbook: PlaybookRun) {
  const { name, status, activity, error, startedAt, endedAt, hosts } = playbook;
  return {
    name,
    status,
    activity: activity ?? null,
    error: error ?? null,
    started_at: startedAt === undefined ? null : new Date(startedAt).toISOString(),
    finished_at: endedAt === undefined ? null : new Date(endedAt).toISOString(),
    hosts: Object.fromEntries(hosts.map((host) => [host.name, hostView(host)])),
  };
}

function hostView({ status, counts, task, error }: HostResult) {
  return { status, counts, task: task ?? null, error: error ?? null };
}

/** Scripts take each key of salt-cloud's result for a machine, so playbooks go under the machines. */
export function withPlaybooks(result: Record<string, unknown>, { machines, playbooks }: Run) {
  if (playbooks.length === 0) return result;
  const views = playbooks.map(playbookView);
  const entries = machines
    .filter(({ goal }) => goal === 'create')
    .map(({ id, target: { name: machine } }) => {
      const own = views.map(({ name, status, error, hosts }) => {
        const host = Object.hasOwn(hosts, machine) ? hosts[machine] : null;
        return [name, { status, error, host }] as const;
      });
      return [id, { ...(result[id] as object), playbooks: Object.fromEntries(own) }] as const;
    });
  return { ...result, ...Object.fromEntries(entries) };
}
