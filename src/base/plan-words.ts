/** The command line, the dashboard and errors use these words for the entries of a plan. */
import { someOf } from './wording.ts';

const NOUNS = {
  machine: 'machine',
  boot_disk: 'boot disk',
  volume: 'volume',
  local_ssd: 'local SSD',
  snapshot: 'snapshot',
  address: 'address',
  interface: 'network interface',
  minion_key: 'minion key',
  backup_job: 'place in backup job',
  replication_job: 'replication job',
  ha_resource: 'HA resource',
};

type Named = { kind: keyof typeof NOUNS; name: string; note?: string | null };

export const describePart = ({ kind, name, note }: Named): string =>
  `${NOUNS[kind]} ${name}${note ? ` (${note})` : ''}`;

export const describeParts = (parts: Named[]): string => parts.map(describePart).join(', ');

export function describeCanary({ left }: { left: string[] }): string {
  const machines = left.length === 1 ? '1 machine' : `${left.length} machines`;
  return `The canary leaves ${machines} for later: ${someOf(left)}.`;
}

/** The JSON has a machine that only has to be probed under `create`, which would mislead a person. */
export function shownVerbOf<Verb extends string>(entry: { action: Verb; probe_only?: boolean }) {
  return entry.probe_only ? 'probe' : entry.action;
}

/** An entry of a plan's `abandoned_runs`. */
interface AbandonedEntry {
  id: string;
  subject: string;
  requested_by: string;
  created_at: string;
  unfinished: string[];
  superseded_by: string | null;
  resumes: boolean;
}

/** Gives two sentences: which run it is, and what can still come of it. */
export function describeAbandoned(run: AbandonedEntry): string[] {
  const { id, subject, requested_by, created_at, unfinished } = run;
  const left = unfinished.length > 0 ? ` before it had finished with ${someOf(unfinished)}` : '';
  const asked = `${subject}, by ${requested_by} on ${created_at.slice(0, 10)}`;
  return [`Run ${id} (${asked}) was abandoned${left}.`, outlookOf(run)];
}

function outlookOf({ superseded_by: newer, resumes }: AbandonedEntry): string {
  if (newer !== null) return `Run ${newer} has superseded it.`;
  return resumes
    ? 'A daemon or worker that takes it over before it has been idle for an hour finishes it.'
    : 'A daemon or worker that takes it over begins no destroy, replacement or restart.';
}

/** A plan that takes no machine down has no budget. */
export function describeBudget(
  budget: number | null | undefined,
  out: { name: string; reason: string }[],
): string[] {
  const machines = `${budget} machine${budget === 1 ? '' : 's'}`;
  const names = someOf(out.map(({ name, reason }) => `${name} (${reason})`));
  return [
    ...(budget ? [`At most ${machines} of the map may be out of service at once.`] : []),
    ...(out.length > 0 ? [`Already out of service: ${names}.`] : []),
  ];
}
