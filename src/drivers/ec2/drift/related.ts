/** Reads what a description of an instance lacks. Machines share these calls wherever EC2 lets them. */
import { ageOf } from '../../../base/clock.ts';
import { hexDigestOf } from '../../../base/digest.ts';
import { isFailure } from '../../contract/errors.ts';
import type { Output } from '../api/actions.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { unlessMissing } from '../api/failures.ts';
import { filtersOf } from '../api/filters.ts';
import { Finder } from '../api/finder.ts';
import type { Instance, SpotInstanceRequest } from '../api/sdk.ts';
import { nameOf, zoneOf } from '../machine.ts';
import { NAME_TAG, tagsOf } from '../tags/marks.ts';

type Attribute = 'userData' | 'disableApiTermination' | 'disableApiStop';

/** This is a stored format. It has a digest of what an update last gave each field. */
interface Updated {
  instanceId?: string;
  fields: Record<string, { at: number; digest: string }>;
}

export const digestOfValue = (value: unknown): string => hexDigestOf(value, 16);

export class Related {
  private readonly api: Ec2Api;
  private readonly spotFinders = new Map<
    string,
    Finder<SpotInstanceRequest, 'spot-instance-request-id'>
  >();

  constructor(api: Ec2Api) {
    this.api = api;
  }

  /** EC2 gives these for one instance in a call. */
  async attribute(instance: Instance, Attribute: Attribute) {
    const region = this.api.in(zoneOf(instance));
    const input = { InstanceId: instance.InstanceId, Attribute };
    const look = () => region.read('DescribeInstanceAttribute', input).catch(unlessMissing);
    const what = `the ${Attribute} of ${instance.InstanceId}`;
    return region.until<Output<'DescribeInstanceAttribute'>>(what, look, region.readLagMs);
  }

  async hasStopProtection(instance: Instance): Promise<boolean> {
    const attribute = await this.attribute(instance, 'disableApiStop').catch(unlessDenied);
    return attribute?.DisableApiStop?.Value === true;
  }

  spotRequest(instance: Instance): Promise<SpotInstanceRequest | undefined> | undefined {
    if (!instance.SpotInstanceRequestId) return undefined;
    const region = this.api.in(zoneOf(instance));
    const finder =
      this.spotFinders.get(region.name) ??
      new Finder({
        list: (Filters) => region.list('DescribeSpotInstanceRequests', { Filters }),
        idFilter: 'spot-instance-request-id',
        fields: {
          'spot-instance-request-id': (one: SpotInstanceRequest) => one.SpotInstanceRequestId,
        },
      });
    this.spotFinders.set(region.name, finder);
    return finder.byId(instance.SpotInstanceRequestId);
  }

  /** Resolves to null for an image that has been deregistered, or is no longer shared. */
  image(location: string, id = '') {
    const region = this.api.in(location);
    return this.api.host.once(`image in use/${region.name}/${id}`, async () => {
      const images = await region.list('DescribeImages', { ImageIds: [id] }).catch(unlessMissing);
      const image = images?.find(({ State }) => State !== 'deregistered' && State !== 'disabled');
      if (!image) return null;
      const { Name, RootDeviceName, BlockDeviceMappings } = image;
      return { ImageId: id, Name, RootDeviceName, BlockDeviceMappings };
    });
  }

  subnet(location: string, id = '') {
    const region = this.api.in(location);
    return this.api.host.once(`subnet in use/${region.name}/${id}`, async () => {
      const Filters = filtersOf({ 'subnet-id': id });
      const [subnet] = await region.list('DescribeSubnets', { Filters });
      return {
        name: tagsOf(subnet)[NAME_TAG],
        isDefault: subnet?.DefaultForAz === true,
        givesPublicIp: subnet?.MapPublicIpOnLaunch === true,
      };
    });
  }

  /** Takes the type to be offered if the credential may not ask. */
  async isOffered(zone: string, size: string): Promise<boolean> {
    return this.api.host.once(`offered/${zone}/${size}`, async () => {
      const Filters = filtersOf({ location: zone, 'instance-type': size });
      const offerings = await this.api
        .in(zone)
        .list('DescribeInstanceTypeOfferings', { LocationType: 'availability-zone', Filters })
        .catch(unlessDenied);
      return offerings?.length !== 0;
    });
  }

  /** Takes the region not to if the credential may not ask. */
  encryptsByDefault(region: string): Promise<boolean> {
    return this.api.host.once(`encrypts by default/${region}`, async () => {
      const read = this.api.in(region).read('GetEbsEncryptionByDefault', {});
      return (await read.catch(unlessDenied))?.EbsEncryptionByDefault === true;
    });
  }

  /** Gives, by field, the digests of the updates that a read may still miss. */
  async latelyUpdated(instance: Instance): Promise<Updated['fields']> {
    const { host, connection } = this.api;
    const updated = (await host.records?.get(recordName(instance))) as Updated | undefined;
    if (!updated || updated.instanceId !== instance.InstanceId) return {};
    const isRecent = ({ at }: { at: number }) => ageOf(at) < connection.readLagMs;
    return Object.fromEntries(Object.entries(updated.fields).filter(([, one]) => isRecent(one)));
  }

  async noteUpdated(instance: Instance, values: [field: string, value: unknown][]): Promise<void> {
    if (values.length === 0) return;
    const fields = await this.latelyUpdated(instance);
    for (const [field, value] of values) {
      fields[field] = { at: Date.now(), digest: digestOfValue(value) };
    }
    const updated: Updated = { instanceId: instance.InstanceId, fields };
    await this.api.host.records?.put(recordName(instance), updated);
  }
}

const recordName = (instance: Instance): string => `updated/${nameOf(instance)}`;

function unlessDenied(error: unknown): undefined {
  if (!isFailure(error, 'denied')) throw error;
}
