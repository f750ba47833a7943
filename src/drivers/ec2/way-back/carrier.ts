/**
 * Puts kept volumes back in a new instance, their carrier. EC2 launches only from an image, so the
 * carrier is launched out of sight, stopped, and given the old root volume in place of its own.
 */
import { hexDigestOf } from '../../../base/digest.ts';
import type { Write } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import { hasCode } from '../api/failures.ts';
import type { RegionApi } from '../api/region.ts';
import type { Instance } from '../api/sdk.ts';
import { sending, type DriverParts } from '../drift/check.ts';
import type { Related } from '../drift/related.ts';
import { interfaceAt } from '../interfaces.ts';
import { isChanging, isDoomed, refOf, zoneOf } from '../machine.ts';
import { MARKS, NAME_TAG, resourceTags, tagList, tagsOf } from '../marks.ts';
import { presentVolume } from '../probe.ts';
import { isUnknownId, writeTags } from '../tags.ts';
import { isDeleted } from '../volumes/kept.ts';
import { attachedTo } from '../volumes/wanted.ts';
import type { Blueprint, Launch } from './blueprint.ts';

/** A terminated successor lets go of its interfaces within this time. */
const FREEING_MS = 60_000;
const MOST_LAUNCHES = 20;

export const keptNameOf = (name: string, instanceId: string): string => `${name}-old-${instanceId}`;

/** The engine is told of no reading, since one with stale tags would pass for a machine in service. */
export async function stopHidden(
  { api, instances }: DriverParts,
  instance: Instance,
  write: Write,
): Promise<Instance> {
  const ref = refOf(instance);
  const retryIf = (error: DriverError) =>
    isUnknownId(error) || hasCode(error, 'IncorrectInstanceState');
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

    const launched = await this.launch(blueprint, takesAnyAddress, write);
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
    if (blueprint.wasSpot) write.warn('It was a spot instance, and is now billed in full.');
    // Its reading shows the root volume that has been deleted.
    return { ...carrier, BlockDeviceMappings: [], Tags: tagList({ ...tagsOf(carrier), ...tags }) };
  }

  /** The tokens follow from the old instance's id, so that no later write launches a second carrier. */
  private async launch(
    blueprint: Blueprint,
    takesAnyAddress: boolean,
    write: Write,
  ): Promise<Instance> {
    const { api, instances } = this.parts;
    const region = api.in(blueprint.zone);
    const marked = await region.instances.where(`tag:${MARKS.carrierOf}`, blueprint.instanceId);
    let known = marked.find((one) => !isDoomed(one));

    for (let round = 0; round < MOST_LAUNCHES; round++) {
      known ??= await this.send(region, blueprint, round, takesAnyAddress, write);
      if (!known) continue;
      const isSettled = (one: Instance) => isDoomed(one) || !isChanging(one);
      const settled = await instances.poll(refOf(known), isSettled, 'launched');
      if (!isDoomed(settled)) return settled;
      const isNew = known.State?.Name === 'pending';
      if (isNew) {
        const message = `The instance for its volumes ended at once: ${settled.StateReason?.Message ?? 'EC2 gives no reason.'}`;
        throw new DriverError('no-capacity', message, { definite: true });
      }
      known = undefined;
    }
    const message = `${MOST_LAUNCHES} instances for its volumes have been terminated.`;
    throw new DriverError('not-found', message, { definite: true });
  }

  /** Resolves to undefined if the token stands for an instance that has been terminated. */
  private async send(
    region: RegionApi,
    blueprint: Blueprint,
    round: number,
    takesAnyAddress: boolean,
    write: Write,
  ) {
    const request = await this.requestOf(blueprint);
    const run = (launch: Launch, variant: string) => {
      const ClientToken = hexDigestOf([blueprint.instanceId, round, variant], 32);
      return region.write(
        'RunInstances',
        { ...launch, ClientToken, MinCount: 1, MaxCount: 1 },
        write,
      );
    };
    let refusal: unknown;
    const isInUse = (error: unknown) =>
      hasCode(error, 'InvalidIPAddress.InUse', 'InvalidNetworkInterface.InUse');
    const runOnceFree = () =>
      run(request, 'same').catch((error: unknown) => {
        if (!isInUse(error)) throw error;
        refusal = error;
        return undefined;
      });
    try {
      let reply = await region.watch(runOnceFree, takesAnyAddress ? 0 : FREEING_MS);
      if (!reply && !takesAnyAddress) throw refusal;
      reply ??= await run(withAnyAddresses(request), 'any');
      return reply.Instances?.[0];
    } catch (error) {
      if (hasCode(error, 'IdempotentInstanceTerminated')) return undefined;
      throw error;
    }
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

function withAnyAddresses(launch: Launch): Launch {
  const NetworkInterfaces = launch.NetworkInterfaces?.map(
    ({ PrivateIpAddresses = [], Ipv6Addresses, ...nic }) => ({
      ...nic,
      SecondaryPrivateIpAddressCount:
        PrivateIpAddresses.length > 1 ? PrivateIpAddresses.length - 1 : undefined,
      Ipv6AddressCount: Ipv6Addresses?.length,
    }),
  );
  return { ...launch, NetworkInterfaces };
}
