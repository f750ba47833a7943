/** How the command line, the dashboard and errors name a part. */
import type { Part } from '../drivers/contract/parts.ts';

const NOUNS: Record<Part['kind'], string> = {
  machine: 'machine',
  boot_disk: 'boot disk',
  volume: 'volume',
  local_ssd: 'local SSD',
  snapshot: 'snapshot',
  address: 'address',
  minion_key: 'minion key',
  backup_job: 'place in backup job',
  replication_job: 'replication job',
  ha_resource: 'HA resource',
};

type Named = Pick<Part, 'kind' | 'name'> & { note?: string | null };

export const describePart = ({ kind, name, note }: Named): string =>
  `${NOUNS[kind]} ${name}${note ? ` (${note})` : ''}`;

export const describeParts = (parts: Named[]): string => parts.map(describePart).join(', ');
