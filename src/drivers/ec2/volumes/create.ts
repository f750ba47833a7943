import { hexDigestOf } from '../../../base/digest.ts';
import type { Write } from '../../contract/driver.ts';
import { definiteConflict } from '../../contract/errors.ts';
import type { RegionApi } from '../api/region.ts';
import type { CreateVolumeRequest, Instance } from '../api/sdk.ts';
import { zoneOf } from '../machine.ts';
import { MARKS, resourceTags, tagList } from '../tags/marks.ts';
import { isDeleted } from './kept.ts';
import { ebsFields, type WantedVolume } from './wanted.ts';

/** This many volumes of one instance and device may have been deleted while EC2 remembers their tokens. */
const MOST_SPENT_TOKENS = 10;

/**
 * Makes a volume for an instance that exists, and gives its id. The token comes from the instance and
 * the device, so that no later write, from any store, makes a second one.
 */
export async function createVolume(
  region: RegionApi,
  machine: string,
  instance: Instance,
  { device, ebs, isKept }: WantedVolume,
  write: Write,
): Promise<string> {
  const { VolumeSize: Size, ...fields } = ebsFields(ebs);
  for (let spent = 0; spent < MOST_SPENT_TOKENS; spent++) {
    const token = hexDigestOf([instance.InstanceId, machine, device, ebs, isKept, spent], 32);
    const mark = resourceTags({ machine, write: token });
    const Tags = tagList({ ...mark, ...(isKept && { [MARKS.device]: device }) });
    const request: CreateVolumeRequest = {
      ...fields,
      Size,
      AvailabilityZone: zoneOf(instance),
      ClientToken: token,
      TagSpecifications: [{ ResourceType: 'volume', Tags }],
    };
    const made = await region.write('CreateVolume', request, write);
    if (isDeleted(made)) continue;
    const id = made.VolumeId ?? '';
    const shown = await region.watch(() => region.volumes.byId(id), region.readLagMs + 5000);
    if (shown && !isDeleted(shown)) return id;
  }
  const message = `Each new volume for ${device} has been deleted at once.`;
  throw definiteConflict(message);
}
