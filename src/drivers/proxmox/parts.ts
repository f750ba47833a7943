/** What Proxmox deletes with a guest: its disks and snapshots, and every job's mention of it. */
import type { Machine } from '../contract/driver.ts';
import { isFailure } from '../contract/errors.ts';
import type { AttachedPart, Part } from '../contract/parts.ts';
import { sharedRead } from './api/waiting.ts';
import { OF_ONE_NODE, type Cluster } from './cluster.ts';
import { holdsData } from './drift/disks.ts';
import {
  DISK_KEY,
  ownerOfVolume,
  pathOf,
  propertiesOf,
  volumeOf,
  type GuestConfig,
  type GuestRef,
} from './guest.ts';

interface BackupJob {
  id: string;
  /** The guests that it names, apart from those that it takes as `all` or by their pool. */
  vmid?: string | number;
}

const UNSEEN_BACKUP_JOBS: Part = {
  kind: 'backup_job',
  name: '(any)',
  id: null,
  note: 'the login lacks Sys.Audit on / to list them',
};

/** The keys and values of the drives that are the guest's own volumes. */
export const disksOf = (config: GuestConfig): [string, string][] =>
  Object.entries(config).filter(
    ([key, disk]) => (DISK_KEY.test(key) || /^unused\d+$/.test(key)) && holdsData(disk),
  );

export const haResourceOf = ({ type, vmid }: GuestRef): string =>
  `${type === 'qemu' ? 'vm' : 'ct'}:${vmid}`;

export class Parts {
  private readonly cluster: Cluster;
  private readonly backupJobs = sharedRead(() => this.readBackupJobs());
  private readonly replicationJobs = sharedRead(() =>
    this.cluster.api.list<{ id: string; guest: number }>('/cluster/replication'),
  );

  constructor(cluster: Cluster) {
    this.cluster = cluster;
  }

  async of({ extra, changing, incarnation }: Machine): Promise<AttachedPart[]> {
    const guest = extra as unknown as GuestRef & { config: GuestConfig };
    // A guest that is still being cloned may have no config to read yet.
    if (changing && Object.keys(guest.config).length === 0) return [];
    const others = await Promise.all([
      this.snapshotsOf(guest, incarnation),
      this.backupJobsOf(guest),
      this.replicationJobsOf(guest),
      this.haResourcesOf(guest),
    ]);
    const entries = others.flat().map((part) => ({ ...part, goesWithMachine: true }));
    return [...diskPartsOf(guest.vmid, guest.config), ...entries];
  }

  private async snapshotsOf(guest: GuestRef, incarnation: string | undefined): Promise<Part[]> {
    const path = `${pathOf(guest)}/snapshot`;
    const listed = await this.cluster.api
      .list<{ name: string; snaptime?: number }>(path, {}, OF_ONE_NODE)
      .catch(async (error: unknown) => {
        // A guest that is gone has no snapshots, even if another has taken its vmid since.
        const present = await this.cluster.guest(guest.vmid);
        if (present && present.incarnation === incarnation) throw error;
        return [];
      });
    return listed
      .filter(({ name }) => name !== 'current')
      .map(({ name, snaptime = 0 }) => ({ kind: 'snapshot', name, id: `${name}@${snaptime}` }));
  }

  private async backupJobsOf({ vmid }: GuestRef): Promise<Part[]> {
    const jobs = await this.backupJobs();
    if (!jobs) return [UNSEEN_BACKUP_JOBS];
    return jobs
      .filter((job) =>
        String(job.vmid)
          .split(/[,;\s]+/)
          .includes(String(vmid)),
      )
      .map(({ id }) => ({ kind: 'backup_job', name: id, id }));
  }

  private async replicationJobsOf({ vmid }: GuestRef): Promise<Part[]> {
    const jobs = (await this.replicationJobs()).filter(({ guest }) => Number(guest) === vmid);
    return jobs.map(({ id }) => ({ kind: 'replication_job', name: id, id }));
  }

  private async haResourcesOf(guest: GuestRef): Promise<Part[]> {
    const row = (await this.cluster.rows()).get(guest.vmid);
    const id = haResourceOf(guest);
    return row?.isHighlyAvailable ? [{ kind: 'ha_resource', name: id, id }] : [];
  }

  /** Resolves to undefined if the login may not see the jobs. */
  private async readBackupJobs(): Promise<BackupJob[] | undefined> {
    try {
      return await this.cluster.api.list<BackupJob>('/cluster/backup');
    } catch (error) {
      if (isFailure(error, 'denied')) return undefined;
      throw error;
    }
  }
}

/** Proxmox frees only the volumes that are named after the guest's own VMID. */
function diskPartsOf(vmid: number, config: GuestConfig): AttachedPart[] {
  const disks = disksOf(config).sort(([one], [other]) => one.localeCompare(other));
  const boot = bootDiskKey(config, new Set(disks.map(([key]) => key)));
  return disks.map(([key, disk]) => {
    const id = volumeOf(disk);
    const goesWithMachine = (ownerOfVolume(id) ?? vmid) === vmid;
    return {
      kind: key === boot ? 'boot_disk' : 'volume',
      name: key,
      id,
      note: id,
      goesWithMachine,
    };
  });
}

function bootDiskKey(config: GuestConfig, disks: Set<string>): string | undefined {
  const order = propertiesOf(config['boot'])['order']?.split(';') ?? [];
  const usual = ['rootfs', 'scsi0', 'virtio0', 'sata0', 'ide0'];
  return [...order, config['bootdisk'] ?? '', ...usual].find((key) => disks.has(key));
}
