/** Lists and deletes what is kept. No read is trusted here unless a probe has shown it to be fresh. */
import type { Write } from '../../contract/driver.ts';
import { DriverError, isFailure } from '../../contract/errors.ts';
import type { Kept } from '../../contract/way-back.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { hasCode, unlessMissing } from '../api/failures.ts';
import { filtersOf } from '../api/filters.ts';
import { watchLag } from '../api/lag.ts';
import type { Instance, Tag } from '../api/sdk.ts';
import { terminate } from '../destroy.ts';
import type { DriverParts } from '../drift/check.ts';
import { holderOf } from '../instances/holders.ts';
import { isDoomed, nameOf, refOf, zoneOf } from '../machine.ts';
import { MARKS, tagsOf } from '../tags/marks.ts';
import { presentVolume } from '../instances/probe.ts';
import { acrossRegions } from '../regions.ts';
import { attachmentsOf, isDeleted } from '../volumes/kept.ts';
import { dropSpare } from './carrier.ts';

/** Instances come first, since a carrier may have a kept volume. */
export async function listKept(api: Ec2Api): Promise<Kept[]> {
  const Filters = filtersOf({ 'tag-key': MARKS.keptFor });
  const { items, unreachable } = await acrossRegions(api, async (region): Promise<Kept[]> => {
    const [instances, volumes] = await Promise.all([
      region.list('DescribeInstances', { Filters }),
      region.list('DescribeVolumes', { Filters }),
    ]);
    return [
      ...instances
        .filter((one) => !isDoomed(one))
        .map((one): Kept => {
          const id = one.InstanceId ?? '';
          return { kind: 'machine', id, name: nameOf(one), location: zoneOf(one), ...ownerOf(one) };
        }),
      ...volumes
        .filter((one) => !isDeleted(one))
        .map((one): Kept => {
          const { VolumeId: id = '', AvailabilityZone: location = '' } = one;
          const kind = tagsOf(one)[MARKS.keptAs] === 'boot_disk' ? 'boot_disk' : 'volume';
          return { kind, id, name: id, location, ...ownerOf(one) };
        }),
    ];
  });
  if (unreachable.length === 0) return items;
  throw new DriverError('transient', `No answer came from ${unreachable.join(', ')}.`);
}

function ownerOf(resource: { Tags?: Tag[] }): Pick<Kept, 'machine' | 'mapId'> {
  const { [MARKS.keptFor]: machine = '', [MARKS.map]: mapId } = tagsOf(resource);
  return { machine, ...(mapId && { mapId }) };
}

const howToKeep = `take the tag ${MARKS.keptFor} off it`;

/** A stale read shows an instance as kept for a while after it has been put back in service. */
export async function discardInstance(parts: DriverParts, kept: Kept, write: Write): Promise<void> {
  const { api, instances, resources } = parts;
  const seen = await instances.read(kept.location, kept.id);
  if (seen && isDoomed(seen)) return;
  const instance = await resources.prober.present(kept, write).catch(unlessMissing);
  if (!instance || tagsOf(instance)[MARKS.keptFor] !== kept.machine) return;

  // A carrier that has yet to be given the old tags has run nothing of the machine's.
  const isBare = MARKS.carrierOf in tagsOf(instance) && !(MARKS.leaving in tagsOf(instance));
  if (!isBare && !(await isStopped(api, instance, write))) {
    // An earlier attempt may have terminated it, which that read did not show yet.
    const region = api.in(kept.location);
    const isEnded = async () =>
      isDoomed((await instances.read(kept.location, kept.id)) ?? instance);
    if (await region.watch(isEnded, region.readLagMs)) return;
    const message = `Someone has started ${kept.id}. Stop it to let it go, or ${howToKeep} to keep it.`;
    throw new DriverError('invalid', message, { definite: true });
  }
  const spare = tagsOf(instance)[MARKS.spareVolume];
  if (spare) await dropSpare(parts, instance, spare, write);
  await terminate(api, instances, instance, write);
}

/** No read of the state is sure to be fresh, but EC2 takes this empty change only from a stopped instance. */
async function isStopped(api: Ec2Api, instance: Instance, write: Write): Promise<boolean> {
  const { InstanceId, EbsOptimized: Value = false, State } = instance;
  try {
    await api
      .in(zoneOf(instance))
      .write('ModifyInstanceAttribute', { InstanceId, EbsOptimized: { Value } }, write);
    return true;
  } catch (error) {
    if (hasCode(error, 'IncorrectInstanceState')) return false;
    if (!isFailure(error, 'invalid', 'denied')) throw error;
    return State?.Name === 'stopped';
  }
}

export async function discardVolume(parts: DriverParts, kept: Kept, write: Write): Promise<void> {
  const { api, resources } = parts;
  const region = api.in(kept.location);
  // A putting back that was cut short may have launched a carrier since the plan was made.
  for (const one of await region.instances.where(`tag:${MARKS.keptFor}`, kept.machine)) {
    if (!(MARKS.carrierOf in tagsOf(one))) continue;
    await discardInstance(parts, { ...kept, ...refOf(one), kind: 'machine' }, write);
  }
  const isPastLag = watchLag(region.readLagMs);
  const isFree = await region.until(`${kept.id} as detached`, async () => {
    const volume = await presentVolume(region, kept.id, write);
    if (!volume || isDeleted(volume) || tagsOf(volume)[MARKS.keptFor] !== kept.machine) return 'no';
    const [{ InstanceId } = {}] = attachmentsOf(volume);
    if (!InstanceId) return 'yes';
    const { name, isGone } = await holderOf(region, InstanceId);
    // The read may be older than the end of its machine.
    if (isGone || !isPastLag()) return undefined;
    const message = `It is in use by ${name}. Detach it to let it go, or ${howToKeep} to keep it.`;
    throw new DriverError('invalid', message, { definite: true });
  });
  if (isFree === 'yes') await resources.volumes.delete(kept.location, kept.id, write);
}
