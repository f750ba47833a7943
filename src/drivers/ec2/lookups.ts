import { DriverError } from '../contract/errors.ts';
import type { Ec2Api } from './api/ec2-api.ts';
import { hasCode } from './api/failures.ts';
import { filtersOf } from './api/filters.ts';
import type { Image, InstanceTypeInfo } from './api/sdk.ts';
import type { Ec2Settings, Named } from './settings.ts';

export type FoundImage = Pick<
  Image,
  'Name' | 'Architecture' | 'RootDeviceName' | 'RootDeviceType' | 'BlockDeviceMappings'
> & { ImageId: string };

export interface FoundSubnet {
  id: string;
  zone: string;
  vpcId: string;
}

type ImageSettings = Pick<Ec2Settings, 'region' | 'image' | 'imageOwners' | 'size'>;

export const isImageId = (image: string): boolean => /^ami-[\da-f]+$/.test(image);

const describe = ({ id, name }: Named): string => id ?? `named "${name}"`;

/** Finds what the files name, once a run. Each method rejects if EC2 has no such thing. */
export class Lookups {
  private readonly api: Ec2Api;

  constructor(api: Ec2Api) {
    this.api = api;
  }

  /** A name stands for the newest image of the trusted owners that the size can run. */
  async image(settings: ImageSettings): Promise<FoundImage> {
    const { region, image, imageOwners, size } = settings;
    if (isImageId(image))
      return this.once(['image', region, image], () => this.imageById(settings));

    const { ProcessorInfo } = await this.instanceType(region, size);
    const architectures = ProcessorInfo?.SupportedArchitectures ?? [];
    return this.once(['image', region, image, ...imageOwners, ...architectures], async () => {
      // Without owners, EC2 would search the public images of every account.
      const Owners = imageOwners.length > 0 ? imageOwners : ['self'];
      const Filters = [{ Name: 'name', Values: [image] }, ...filtersOf({ state: 'available' })];
      const images = await this.api.in(region).list('DescribeImages', { Owners, Filters });
      const fitting = images.filter((one) => architectures.some((fit) => fit === one.Architecture));
      const age = (one: Image) => `${one.CreationDate} ${one.ImageId}`;
      const [newest] = (fitting.length > 0 ? fitting : images).toSorted((one, other) =>
        age(other).localeCompare(age(one), 'en'),
      );
      if (newest) return foundImage(newest);
      throw new DriverError(
        'not-found',
        `No image of ${Owners.join(' or ')} in ${region} is named "${image}". Anybody can publish an image under any name, so those of other owners are not searched. Give the image's id, or name its owner in "image_owners".`,
      );
    });
  }

  instanceType(region: string, size: string): Promise<InstanceTypeInfo> {
    return this.once(['size', region, size], async () => {
      const input = { InstanceTypes: [size as never] };
      const [type] = await this.api
        .in(region)
        .list('DescribeInstanceTypes', input)
        .catch((error: unknown) => noneIf(error, 'InvalidInstanceType'));
      if (type) return type;
      throw new DriverError('not-found', `${region} has no instance type "${size}".`);
    });
  }

  /** A fault here is one of the files, so it fails the machine and leads to no other location. */
  async subnet(region: string, named: Named, zone?: string): Promise<FoundSubnet> {
    const wanted = filtersOf(
      named.id === undefined ? { 'tag:Name': named.name } : { 'subnet-id': named.id },
    );
    const all = await this.once(['subnet', region, describe(named)], async () => {
      const subnets = await this.api.in(region).list('DescribeSubnets', { Filters: wanted });
      return subnets.map(({ SubnetId = '', AvailabilityZone = '', VpcId = '' }) => ({
        id: SubnetId,
        zone: AvailabilityZone,
        vpcId: VpcId,
      }));
    });
    const [subnet, ...others] = all.filter((one) => zone === undefined || one.zone === zone);
    if (subnet && others.length === 0) return subnet;

    const list = all
      .map((one) => `${one.id} in ${one.zone}`)
      .toSorted()
      .join(', ');
    const message = subnet
      ? `Several subnets are ${describe(named)}: ${list}. Give the id of one.`
      : `${zone ?? region} has no subnet ${describe(named)}.${list && ` There is ${list}.`}`;
    throw new DriverError('invalid', message);
  }

  /** Without `vpcId`, the groups are sought in the region's default VPC. */
  async groupIds(region: string, vpcId: string | undefined, groups: Named[]): Promise<string[]> {
    if (groups.length === 0) return [];
    const vpc = vpcId ?? (await this.defaultVpc(region));
    const ids = groups.map((named) =>
      this.once(['group', region, vpc, describe(named)], () => this.groupId(region, vpc, named)),
    );
    return [...new Set(await Promise.all(ids))];
  }

  async checkZone(region: string, zone: string): Promise<void> {
    const zones = await this.once(['zones', region], async () => {
      const all = await this.api.in(region).list('DescribeAvailabilityZones', {});
      return all.flatMap(({ ZoneName, State }) =>
        State === 'unavailable' ? [] : (ZoneName ?? []),
      );
    });
    if (zones.includes(zone)) return;
    const message = `${region} has no available zone ${zone}. It has ${zones.toSorted().join(', ')}.`;
    throw new DriverError('not-found', message);
  }

  private async imageById({ region, image }: ImageSettings): Promise<FoundImage> {
    const [found] = await this.api
      .in(region)
      .list('DescribeImages', { ImageIds: [image] })
      .catch((error: unknown) => noneIf(error, 'InvalidAMIID.NotFound', 'InvalidAMIID.Malformed'));
    if (found) return foundImage(found);
    const message = `${region} has no image ${image} that this account may use. An image has another id in each region.`;
    throw new DriverError('not-found', message);
  }

  private async groupId(region: string, vpcId: string, named: Named): Promise<string> {
    const key = named.id === undefined ? 'group-name' : 'group-id';
    const Filters = filtersOf({ 'vpc-id': vpcId, [key]: named.id ?? named.name });
    const groups = await this.api.in(region).list('DescribeSecurityGroups', { Filters });
    const [id, ...others] = groups.flatMap(({ GroupId }) => GroupId ?? []);
    if (id && others.length === 0) return id;
    const message = id
      ? `Several security groups of ${vpcId} are ${describe(named)}. Give the id of one.`
      : `The machine's VPC, ${vpcId} in ${region}, has no security group ${describe(named)}.`;
    throw new DriverError('invalid', message);
  }

  private defaultVpc(region: string): Promise<string> {
    return this.once(['default-vpc', region], async () => {
      const Filters = filtersOf({ 'is-default': 'true' });
      const [vpc] = await this.api.in(region).list('DescribeVpcs', { Filters });
      if (vpc?.VpcId) return vpc.VpcId;
      const message = `${region} has no default VPC. Set "subnetid" or "subnetname".`;
      throw new DriverError('invalid', message);
    });
  }

  private once<T>(key: string[], load: () => Promise<T>): Promise<T> {
    return this.api.host.once(key.join('/'), load);
  }
}

function foundImage(image: Image): FoundImage {
  const { ImageId = '', Name, Architecture, RootDeviceName, RootDeviceType } = image;
  const { BlockDeviceMappings } = image;
  return { ImageId, Name, Architecture, RootDeviceName, RootDeviceType, BlockDeviceMappings };
}

function noneIf(error: unknown, ...codes: string[]): never[] {
  if (hasCode(error, ...codes)) return [];
  throw error;
}
