import { hasSymptom } from '../api/failures.ts';
import { OF_ONE_NODE, type Cluster } from '../cluster.ts';
import { pathOf, toGuest, type Guest, type GuestRef } from '../guest.ts';

interface PendingRow {
  key: string;
  value?: unknown;
  pending?: unknown;
  delete?: unknown;
}

/** A guest as it runs, and as it will after its next start. */
export interface Configs {
  inForce: Guest;
  written: Guest;
}

export function keysDiffering({ config: one }: Guest, { config: other }: Guest): string[] {
  return Object.keys({ ...one, ...other }).filter((key) => one[key] !== other[key]);
}

/** Resolves to undefined if no guest has the VMID. It follows one that has migrated. */
export async function readConfigs(cluster: Cluster, ref: GuestRef): Promise<Configs | undefined> {
  try {
    return await readAt(cluster, ref);
  } catch (error) {
    if (!hasSymptom(error, 'missing')) throw error;
    const moved = await cluster.guest(ref.vmid);
    return moved && readAt(cluster, moved);
  }
}

async function readAt({ api }: Cluster, ref: GuestRef): Promise<Configs> {
  const rows = await api.list<PendingRow>(`${pathOf(ref)}/pending`, {}, OF_ONE_NODE);
  const guestOf = (valueOf: (row: PendingRow) => unknown) =>
    toGuest(ref, Object.fromEntries(rows.map((row) => [row.key, valueOf(row) ?? null])));
  return {
    inForce: guestOf(({ value }) => value),
    written: guestOf((row) => (Number(row.delete) > 0 ? null : (row.pending ?? row.value))),
  };
}
