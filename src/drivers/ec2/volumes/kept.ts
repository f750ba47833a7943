/** Finds the volumes that an earlier machine of a name has left, even while EC2's reads miss them. */
import { ageOf } from '../../../base/clock.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { filtersOf } from '../api/filters.ts';
import type { Volume } from '../api/sdk.ts';
import { regionOf } from '../machine.ts';
import { MARKS, tagsOf } from '../tags/marks.ts';
import { acrossRegions } from '../regions.ts';
import { isAt } from './wanted.ts';

/** This is the device in the mark of a root volume. EC2 launches no instance from an existing one. */
export const ROOT = 'root';

export interface KeptVolume {
  id: string;
  zone: string;
  device: string;
  /** These two are absent while no read shows the volume. */
  sizeGb?: number;
  holderIds?: string[];
  /** A read shows it as going with the instance that has it. That may be a read from its launch. */
  seemsToGo?: boolean;
}

/** What the last writes did to a machine's volumes. It outranks a read for as long as reads may lag. */
interface Recent {
  at: number;
  kept: KeptVolume[];
  /** These volumes are deleted, or are no longer kept for the machine. */
  dropped: string[];
}

export const isDeleted = ({ State }: Volume): boolean =>
  State === 'deleting' || State === 'deleted';

export const attachmentsOf = ({ Attachments = [] }: Volume) =>
  Attachments.filter(({ State }) => State !== 'detached');

export class KeptVolumes {
  private readonly api: Ec2Api;

  constructor(api: Ec2Api) {
    this.api = api;
  }

  /** Lists those in the location's region. One may still be attached, to any instance. */
  async of(machine: string, location: string): Promise<KeptVolume[]> {
    const region = this.api.in(location);
    const [shown, recent] = await Promise.all([
      region.volumes.where(`tag:${MARKS.machine}`, machine),
      this.recent(machine),
    ]);
    const known = recent.kept.filter(({ zone }) => regionOf(zone) === region.name);
    const isOutranked = ({ id, device }: KeptVolume) =>
      recent.dropped.includes(id) || known.some((one) => one.id === id || isAt(device)(one));
    const withReading = (one: KeptVolume): KeptVolume => {
      const volume = shown.find(({ VolumeId }) => VolumeId === one.id);
      return volume ? toKept(volume, one.device) : one;
    };

    const marked = shown.flatMap((volume) => {
      const device = tagsOf(volume)[MARKS.device];
      return device && device !== ROOT && !isDeleted(volume) ? toKept(volume, device) : [];
    });
    return [...known.map(withReading), ...marked.filter((one) => !isOutranked(one))].toSorted(
      (one, other) => (one.id < other.id ? -1 : 1),
    );
  }

  /** Lists those in the account's other regions, as far as these can be read. */
  async elsewhere(machine: string, region: string): Promise<KeptVolume[]> {
    const [{ kept }, owners] = await Promise.all([this.recent(machine), this.owners()]);
    const places = [...kept, ...owners.filter(({ name }) => name === machine)];
    const regions = new Set(places.map(({ zone }) => regionOf(zone)));
    regions.delete(region);
    return (await Promise.all([...regions].map((other) => this.of(machine, other)))).flat();
  }

  /** The caller holds the machine's lease, and calls this before a stale read could matter. */
  async remember(machine: string, { kept = [], dropped = [] }: Partial<Recent>): Promise<void> {
    const before = await this.recent(machine);
    const isNews = ({ id, device }: KeptVolume) =>
      dropped.includes(id) || kept.some((one) => one.id === id || isAt(device)(one));
    const recent: Recent = {
      at: Date.now(),
      kept: [...before.kept.filter((one) => !isNews(one)), ...kept],
      dropped: [...new Set([...before.dropped, ...dropped])].filter(
        (id) => !kept.some((one) => one.id === id),
      ),
    };
    if (recent.kept.length + recent.dropped.length === 0) return;
    await this.api.host.records?.put(recordName(machine), recent);
  }

  private async recent(machine: string): Promise<Recent> {
    const { host, connection } = this.api;
    const recent = (await host.records?.get(recordName(machine))) as Recent | undefined;
    const isRecent = recent && ageOf(recent.at) < connection.readLagMs;
    return isRecent ? recent : { at: 0, kept: [], dropped: [] };
  }

  /** The answer may be old by the time that it is used, so it only says where to look. */
  private owners(): Promise<{ name?: string; zone: string }[]> {
    return this.api.host.once('owners of kept volumes', async () => {
      const Filters = filtersOf({ 'tag-key': MARKS.device });
      const { items } = await acrossRegions(this.api, (region) =>
        region.list('DescribeVolumes', { Filters }),
      );
      return items.map((one) => ({
        name: tagsOf(one)[MARKS.machine],
        zone: one.AvailabilityZone ?? '',
      }));
    });
  }
}

const recordName = (machine: string): string => `kept volumes/${machine}`;

function toKept(volume: Volume, device: string): KeptVolume {
  const { VolumeId: id = '', AvailabilityZone: zone = '', Size: sizeGb } = volume;
  const holderIds = attachmentsOf(volume).flatMap(({ InstanceId }) => InstanceId ?? []);
  const seemsToGo = attachmentsOf(volume).some((to) => to.DeleteOnTermination);
  return { id, zone, device, sizeGb, holderIds, seemsToGo };
}
