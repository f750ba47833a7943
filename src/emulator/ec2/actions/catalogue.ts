/** The reads of what a launch refers to. */
import { z } from 'zod';
import {
  findType,
  INSTANCE_TYPES,
  isAmong,
  OPT_IN_REGIONS,
  zoneIdOf,
  zonesOf,
  checkZone,
  type InstanceType,
} from '../model/catalogue.ts';
import { Ec2Error, invalid } from '../model/errors.ts';
import type { Image } from '../model/records.ts';
import type { Region } from '../model/world.ts';
import { action, flag, some, texts, timeOf } from './action.ts';
import { filtered, FILTERED, listed, paged, PAGED, seenByIds } from './listing.ts';
import { tagSetOf } from './tags.ts';

/** Where any region is accepted, those that have been used are enabled too. */
function enabledRegions({ world, account, settings }: Region): string[] {
  const used = settings.acceptAny ? [...world.places.scan({ prefix: `${account}/` })] : [];
  return [...new Set([...settings.regions, ...used.map(([, { region }]) => region)])];
}

const showType = (type: InstanceType) => ({
  instanceType: type.name,
  currentGeneration: true,
  supportedUsageClasses: ['on-demand', 'spot'],
  supportedRootDeviceTypes: ['ebs'],
  supportedVirtualizationTypes: ['hvm'],
  bareMetal: false,
  processorInfo: { supportedArchitectures: [type.architecture] },
  vCpuInfo: { defaultVCpus: type.vcpus },
  memoryInfo: { sizeInMiB: type.memoryMib },
  instanceStorageSupported: type.storeGb !== undefined,
  instanceStorageInfo: type.storeGb && { totalSizeInGB: Math.round(type.storeGb) },
  ebsInfo: { ebsOptimizedSupport: type.ebsOptimized, encryptionSupport: 'supported' },
  networkInfo: {
    maximumNetworkInterfaces: type.maxInterfaces,
    ipv4AddressesPerInterface: type.ipsPerInterface,
  },
  burstablePerformanceSupported: type.isBurstable,
});

const showImage = (image: Image) => ({
  imageId: image.id,
  imageLocation: `${image.ownerAlias ?? image.ownerId}/${image.name}`,
  imageState: 'available',
  imageOwnerId: image.ownerId,
  imageOwnerAlias: image.ownerAlias,
  creationDate: timeOf(image.createdAt),
  isPublic: image.isPublic,
  architecture: image.architecture,
  imageType: 'machine',
  name: image.name,
  description: image.description,
  platformDetails: 'Linux/UNIX',
  rootDeviceType: 'ebs',
  rootDeviceName: image.rootDevice,
  blockDeviceMapping: image.mappings.map(({ device, sizeGb, type, ...ebs }) => ({
    deviceName: device,
    ebs: { ...ebs, volumeSize: sizeGb, volumeType: type, encrypted: false },
  })),
  virtualizationType: 'hvm',
  hypervisor: 'xen',
  enaSupport: true,
  tagSet: tagSetOf(image.tags),
});

export const noKeyPair = (name: string) =>
  new Ec2Error('InvalidKeyPair.NotFound', `The key pair '${name}' does not exist`);

export const CATALOGUE_ACTIONS = {
  DescribeRegions: action(
    some({ ...FILTERED, RegionName: texts, AllRegions: flag }),
    (region, query) => {
      const enabled = enabledRegions(region);
      const known = [...new Set([...enabled, ...OPT_IN_REGIONS])];
      const unknown = query.RegionName?.find((name) => !known.includes(name));
      if (unknown) throw invalid(`Invalid region: [${unknown}]`);
      const all = (query.RegionName ?? (query.AllRegions ? known : enabled)).map((id) => {
        const optedIn = enabled.includes(id) ? 'opted-in' : 'not-opted-in';
        return { id, optInStatus: OPT_IN_REGIONS.includes(id) ? optedIn : 'opt-in-not-required' };
      });
      const found = filtered(all, query, {
        'region-name': ({ id }) => id,
        'opt-in-status': ({ optInStatus }) => optInStatus,
      });
      return {
        regionInfo: found.map(({ id, optInStatus }) => ({
          regionName: id,
          regionEndpoint: `ec2.${id}.amazonaws.com`,
          optInStatus,
        })),
      };
    },
  ),

  DescribeAvailabilityZones: action(
    some({ ...FILTERED, ZoneName: texts, AllAvailabilityZones: flag }),
    (region, query) => {
      for (const zone of query.ZoneName ?? []) checkZone(region, zone);
      const all = (query.ZoneName ?? zonesOf(region)).map((id) => ({
        id,
        state: region.settings.outages.includes(id) ? 'impaired' : 'available',
      }));
      const found = filtered(all, query, {
        'zone-name': ({ id }) => id,
        'zone-id': ({ id }) => zoneIdOf(id),
        'zone-type': () => 'availability-zone',
        'region-name': () => region.name,
        state: ({ state }) => state,
      });
      return {
        availabilityZoneInfo: found.map(({ id, state }) => ({
          zoneName: id,
          zoneId: zoneIdOf(id),
          zoneState: state,
          zoneType: 'availability-zone',
          regionName: region.name,
          networkBorderGroup: region.name,
          optInStatus: 'opt-in-not-required',
          messageSet: [],
        })),
      };
    },
  ),

  DeregisterImage: action(z.strictObject({ ImageId: z.string() }), (region, { ImageId }) => {
    region.images.delete(region.images.need(ImageId).id);
    return { return: true };
  }),

  DescribeAccountAttributes: action(some({ AttributeName: texts }), (region, { AttributeName }) => {
    const { addresses = 100_000, instances = 100_000 } = region.settings.quotas;
    const attributes = {
      'supported-platforms': 'VPC',
      'default-vpc': region.vpcs.all().find(({ isDefault }) => isDefault)?.id ?? 'none',
      'max-instances': instances,
      'max-elastic-ips': addresses,
      'vpc-max-elastic-ips': addresses,
      'vpc-max-security-groups-per-interface': 5,
    };
    return {
      accountAttributeSet: Object.entries(attributes)
        .filter(([name]) => AttributeName?.includes(name) ?? true)
        .map(([attributeName, attributeValue]) => ({
          attributeName,
          attributeValueSet: [{ attributeValue }],
        })),
    };
  }),

  DescribeInstanceTypes: action(
    some({ ...PAGED, InstanceType: texts.max(100) }),
    (region, query) => {
      if ((query.MaxResults ?? 0) > 100)
        throw invalid('The parameter maxResults must be at most 100.');
      const all = (query.InstanceType ?? [...INSTANCE_TYPES.keys()]).map((id) => {
        const type = findType(region, id);
        if (type) return { id, type };
        const message = `The following supplied instance types do not exist: [${id}]`;
        throw new Ec2Error('InvalidInstanceType', message);
      });
      // This listing comes in pages of 100 even to a caller who asks for none.
      const inPages = query.InstanceType ? query : { MaxResults: 100, ...query };
      const { items, nextToken } = paged(region, all, inPages, {
        'instance-type': ({ id }) => id,
        'current-generation': () => true,
        'processor-info.supported-architecture': ({ type }) => type.architecture,
      });
      return { instanceTypeSet: items.map(({ type }) => showType(type)), nextToken };
    },
  ),

  DescribeInstanceTypeOfferings: action(
    some({ ...PAGED, LocationType: z.enum(['region', 'availability-zone']) }),
    (region, { LocationType: locationType = 'region', ...query }) => {
      const all = (locationType === 'region' ? [region.name] : zonesOf(region)).flatMap(
        (location) =>
          [...INSTANCE_TYPES.keys()]
            .filter((type) => !isAmong(region.settings.unsupported, location, type))
            .map((instanceType) => ({ id: `${location}/${instanceType}`, location, instanceType })),
      );
      const { items, nextToken } = paged(region, all, query, {
        'instance-type': ({ instanceType }) => instanceType,
        location: ({ location }) => location,
      });
      const shown = items.map(({ location, instanceType }) => ({
        instanceType,
        locationType,
        location,
      }));
      return { instanceTypeOfferingSet: shown, nextToken };
    },
  ),

  DescribeImages: action(
    some({
      ...PAGED,
      ImageId: texts,
      Owner: texts,
      IncludeDeprecated: flag,
      IncludeDisabled: flag,
    }),
    (region, query) => {
      const owners = query.Owner?.map((owner) => (owner === 'self' ? region.account : owner));
      const stray = owners?.find(
        (owner) => !/^(\d{12}|amazon|aws-marketplace|aws-backup-vault)$/.test(owner),
      );
      if (stray) throw new Ec2Error('InvalidUserID.Malformed', `Invalid user id: "${stray}"`);
      const { items, nextToken } = listed(region, region.images, query.ImageId, query, {
        'image-id': ({ id }) => id,
        name: ({ name }) => name,
        description: ({ description }) => description,
        architecture: ({ architecture }) => architecture,
        'owner-id': ({ ownerId }) => ownerId,
        'owner-alias': ({ ownerAlias }) => ownerAlias,
        'is-public': ({ isPublic }) => isPublic,
        'root-device-name': ({ rootDevice }) => rootDevice,
        'block-device-mapping.snapshot-id': ({ mappings }) => mappings.map((one) => one.snapshotId),
        'root-device-type': () => 'ebs',
        'virtualization-type': () => 'hvm',
        'image-type': () => 'machine',
        state: () => 'available',
      });
      const isOwned = ({ ownerId, ownerAlias }: Image) =>
        owners?.some((owner) => owner === ownerId || owner === ownerAlias) ?? true;
      return { imagesSet: items.filter(isOwned).map(showImage), nextToken };
    },
  ),

  DescribeKeyPairs: action(
    some({ ...FILTERED, KeyName: texts, KeyPairId: texts, IncludePublicKey: flag }),
    (region, { KeyName, KeyPairId, ...query }) => {
      const all = KeyPairId ? seenByIds(region.keyPairs, KeyPairId) : region.keyPairs.allSeen();
      const unknown = KeyName?.find((name) => !all.some((pair) => pair.name === name));
      if (unknown !== undefined) throw noKeyPair(unknown);
      const named = all.filter(({ name }) => KeyName?.includes(name) ?? true);
      const found = filtered(named, query, {
        'key-name': ({ name }) => name,
        'key-pair-id': ({ id }) => id,
        fingerprint: ({ fingerprint }) => fingerprint,
      });
      return {
        keySet: found.map((pair) => ({
          keyPairId: pair.id,
          keyName: pair.name,
          keyFingerprint: pair.fingerprint,
          keyType: pair.type,
          publicKey: query.IncludePublicKey ? pair.publicKey : undefined,
          createTime: timeOf(pair.createdAt),
          tagSet: tagSetOf(pair.tags) ?? [],
        })),
      };
    },
  ),
};
