/** Decides which existing volumes a new machine is given, and whether any is in its way. */
import type { Ec2Api } from '../api/ec2-api.ts';
import type { RegionApi } from '../api/region.ts';
import { rivalsOf } from '../instances/holders.ts';
import { MARKS } from '../tags/marks.ts';
import type { Spec } from '../settings.ts';
import { attachmentsOf, isDeleted, type KeptVolume } from './kept.ts';
import { isAt, wantedVolumes, type WantedVolume } from './wanted.ts';

export interface ExistingVolume extends KeptVolume {
  wanted: WantedVolume;
}

export interface VolumeSurvey {
  /** These are the volumes that the files name by id, and the kept ones that they ask for. */
  existing: ExistingVolume[];
  /** These were kept for the machine, at devices for which the files ask for no such volume. */
  unused: KeptVolume[];
  obstacle?: string;
}

const HOW_TO_KEEP: Record<WantedVolume['key'], string> = {
  volumes: 'take out "del_all_vols_on_destroy"',
  block_device_mappings: 'set its "Ebs.DeleteOnTermination" to false',
};

const howToLetGo = (id: string): string =>
  `take the tag ${MARKS.device} off ${id}, or delete it with the function delete_volume`;

export async function surveyVolumes(
  api: Ec2Api,
  spec: Spec,
  kept: KeptVolume[],
): Promise<VolumeSurvey> {
  const region = api.in(spec.settings.region);
  const found = await Promise.all(
    wantedVolumes(spec.settings).map(async (wanted) => {
      const volume = wanted.volumeId ? await named(region, wanted) : keptFor(wanted, kept);
      if (typeof volume !== 'object') return volume;
      const rivals = await rivalsOf(api.in(volume.zone), spec.name, volume.holderIds ?? []);
      if (rivals.length === 0) return { ...volume, wanted };
      const remedy = wanted.volumeId ? '' : ` For a new volume, ${howToLetGo(volume.id)}.`;
      return `Its volume ${volume.id} (${wanted.device}) is in use by ${rivals.join(', ')}. Detach it there first.${remedy}`;
    }),
  );
  const existing = found.filter((one) => typeof one === 'object');
  return {
    existing,
    unused: kept.filter(({ id }) => !existing.some((one) => one.id === id)),
    obstacle: found.filter((one) => typeof one === 'string').join(' ') || undefined,
  };
}

/** Gives the volume, or a sentence on why there is none. Instances can share a multi-attach one. */
async function named(region: RegionApi, { volumeId: id = '', device }: WantedVolume) {
  const volume = await region.volumes.byId(id);
  if (!volume || isDeleted(volume)) return `The volume ${id} does not exist in ${region.name}.`;
  const attachments = volume.MultiAttachEnabled ? [] : attachmentsOf(volume);
  const holderIds = attachments.flatMap(({ InstanceId }) => InstanceId ?? []);
  return { id, device, zone: volume.AvailabilityZone ?? '', sizeGb: volume.Size, holderIds };
}

/** Gives the kept volume if there is one, or a sentence on why it cannot be used. */
export function keptFor({ key, device, isKept }: WantedVolume, kept: KeptVolume[]) {
  const [volume, ...twins] = isKept === undefined ? [] : kept.filter(isAt(device));
  if (!volume) return undefined;
  if (twins.length > 0) {
    const ids = [volume, ...twins].map(({ id }) => id).join(', ');
    return `Several volumes are kept as its ${device}: ${ids}. Take the tag ${MARKS.device} off all but one.`;
  }
  if (isKept) return volume;
  if (volume.seemsToGo) return undefined;
  return `The volume ${volume.id} was kept as its ${device}, and would now be deleted with the machine. To attach it and keep it, ${HOW_TO_KEEP[key]}. For a new volume, ${howToLetGo(volume.id)}.`;
}

export function describeStranded({ id, device, zone, wanted }: ExistingVolume, location: string) {
  const remedy = wanted.volumeId ? '' : ` For an empty volume there, ${howToLetGo(id)}.`;
  return `Its volume ${id} (${device}) is in ${zone}, and cannot be attached in ${location}.${remedy}`;
}
