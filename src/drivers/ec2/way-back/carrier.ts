/**
 * Puts kept volumes back in a new instance, their carrier. EC2 launches only from an image, so the
 * carrier is launched out of sight, stopped, and given the old root volume in place of its own.
 */
import type { Write } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import { hasCode, isMissing } from '../api/failures.ts';
import type { Instance } from '../api/sdk.ts';
import { sending, type DriverParts } from '../drift/check.ts';
import type { Related } from '../drift/related.ts';
import { interfaceAt } from '../interfaces.ts';
import { isDoomed, refOf, zoneOf } from '../machine.ts';
import { MARKS, NAME_TAG, resourceTags, tagList, tagsOf } from '../tags/marks.ts';
import { presentVolume } from '../instances/probe.ts';
import { writeTags } from '../tags/write.ts';
import { isDeleted } from '../volumes/kept.ts';
import { attachedTo } from '../volumes/wanted.ts';
import type { Blueprint, Launch } from './blueprint.ts';
import { launchCarrier, shortfallsOf } from './carrier-launch.ts';

export const keptNameOf = (name: string, instanceId: string): string => `${name}-old-${instanceId}`;

/** The engine is told of no reading, since one with stale tags would pass for a machine in service. */
export async function stopHidden(
  { api, instances }: DriverParts,
  instance: Instance,
  write: Write,
): Promise<Instance> {
  const ref = refOf(instance);
  const retryIf = (error: DriverError) =>
    isMissing(error) || hasCode(error, 'IncorrectInstanceState');
  await api.in(ref.location).write('StopInstances', { InstanceIds: [ref.id] }, write, { retryIf });
  return instances.poll(ref, (one) => one.State?.Name === 'stopped' || isDoomed(one), 'stopped');
}

export class Carriers {
  private readonly parts: DriverParts;
  private readonly related: Related;

  constructor(parts: DriverParts, related: Related) {
    this.parts = parts;
    this.related = related;
  }

  /** Resolves to a stopped instance that has the old root volume and tags, and is still marked as kept. */
  async build(blueprint: Blueprint, takesAnyAddress: boolean, write: Write): Promise<Instance> {
    const { api, resources } = this.parts;
    const { zone, rootVolumeId } = blueprint;
    const region = api.in(zone);
    const [root] = await resources.volumes.read(zone, [rootVolumeId]);
    if (!root || isDeleted(root)) {
      throw new DriverError('not-found', `Someone has deleted its root volume ${rootVolumeId}.`, {
        definite: true,
      });
    }

    const launch = await this.requestOf(blueprint);
    const launched = await launchCarrier(this.parts, { blueprint, launch, takesAnyAddress }, write);
    const { Tags } = await resources.prober.present(refOf(launched), write);
    // An earlier attempt has put it back in service.
    if (!tagsOf({ Tags })[MARKS.keptFor]) return { ...launched, Tags };
    const carrier = { ...(await stopHidden(this.parts, launched, write)), Tags };
    await this.swapRoot(carrier, blueprint, write);

    for (const deviceIndex of blueprint.forwarding) {
      const { NetworkInterfaceId } = interfaceAt(carrier, deviceIndex) ?? {};
      const input = { NetworkInterfaceId, SourceDestCheck: { Value: false } };
      await sending({ region }, 'ModifyNetworkInterfaceAttribute', input)({ write });
    }
    const { [NAME_TAG]: _name, ...tags } = blueprint.tags;
    await writeTags(api, zone, [refOf(carrier).id], tags, write);
    for (const shortfall of shortfallsOf(carrier, blueprint)) write.warn(shortfall);
    // Its reading shows the root volume that has been deleted.
    return { ...carrier, BlockDeviceMappings: [], Tags: tagList({ ...tagsOf(carrier), ...tags }) };
  }

  private async requestOf({ instanceId, zone, launch, tags }: Blueprint): Promise<Launch> {
    const image = await this.related.image(zone, launch.ImageId);
    const name = tags[NAME_TAG] ?? '';
    const made = resourceTags({ machine: name, write: instanceId });
    const hidden = {
      [NAME_TAG]: keptNameOf(name, instanceId),
      [MARKS.managed]: 'true',
      [MARKS.keptFor]: name,
      [MARKS.carrierOf]: instanceId,
      ...(tags[MARKS.map] && { [MARKS.map]: tags[MARKS.map] }),
    };
    const makesInterfaces = launch.NetworkInterfaces?.some(({ SubnetId }) => SubnetId);
    return {
      ...launch,
      BlockDeviceMappings: image?.BlockDeviceMappings?.filter(({ Ebs }) => Ebs).map(
        ({ DeviceName }) =>
          DeviceName === image.RootDeviceName
            ? { DeviceName, Ebs: { DeleteOnTermination: true } }
            : { DeviceName, NoDevice: '' },
      ),
      TagSpecifications: [
        { ResourceType: 'instance', Tags: tagList(hidden) },
        { ResourceType: 'volume', Tags: tagList(made) },
        ...(makesInterfaces
          ? [{ ResourceType: 'network-interface' as const, Tags: tagList(made) }]
          : []),
      ],
    };
  }

  /** The carrier names its own root volume before that comes off, so that a repeat still deletes it. */
  private async swapRoot(
    carrier: Instance,
    { zone, rootVolumeId }: Blueprint,
    write: Write,
  ): Promise<void> {
    const { api, resources } = this.parts;
    const { [MARKS.spareVolume]: noted, [MARKS.leaving]: isSwapped } = tagsOf(carrier);
    if (isSwapped) return;
    const rootOf = (shown: Instance) => attachedTo(shown).find(({ isRoot }) => isRoot)?.volumeId;
    const shown = noted
      ? undefined
      : await this.parts.instances.poll(
          refOf(carrier),
          (one) => rootOf(one) !== undefined,
          'having a root volume',
        );
    const spare = noted ?? (shown && rootOf(shown));
    const device = carrier.RootDeviceName ?? '';
    if (spare && spare !== rootVolumeId) {
      await writeTags(api, zone, [refOf(carrier).id], { [MARKS.spareVolume]: spare }, write);
      await dropSpare(this.parts, carrier, spare, write);
    }
    await resources.volumes.attach(zone, carrier, { device, volumeId: rootVolumeId }, write);
  }
}

/** The probe tells at once of a volume that an earlier attempt has deleted. */
export async function dropSpare(
  { api, resources }: DriverParts,
  carrier: Instance,
  volumeId: string,
  write: Write,
) {
  const zone = zoneOf(carrier);
  const volume = await presentVolume(api.in(zone), volumeId, write);
  if (!volume || isDeleted(volume)) return;
  await resources.volumes.detach(
    zone,
    carrier,
    { device: carrier.RootDeviceName ?? '', volumeId },
    write,
  );
  await resources.volumes.delete(zone, volumeId, write);
}
