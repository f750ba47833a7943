import { DriverError } from '../../contract/errors.ts';
import { interfacesOf, type KeptInterface } from '../interfaces.ts';
import { isImageId, type FoundImage, type Lookups } from '../lookups.ts';
import type { Ec2Resources } from '../resources.ts';
import type { Ec2Settings, InterfaceSettings, Placement, Spec } from '../settings.ts';

/**
 * All that a launch takes from the cloud, and none of what the files say, which may be secret. It is
 * stored, so that a resend is the very same request. A token holds only in the zone that it names.
 */
export interface Resolution {
  /** This is absent if EC2 is to choose. */
  zone?: string;
  image: Pick<FoundImage, 'RootDeviceName' | 'RootDeviceType' | 'BlockDeviceMappings'> & {
    ImageId?: string;
    Name?: string;
  };
  /** Each interface has here the ids of the subnet and the groups that the files give by name. */
  interfaces: { subnetId?: string; groupIds: string[] }[];
  /** Volumes that an earlier machine has left go on these devices. */
  reusedDevices: string[];
  keptInterfaces?: KeptInterface[];
}

export function placementAt({ placements }: Ec2Settings, location: string): Placement {
  const placement = placements.find((one) => one.location === location);
  if (placement) return placement;
  throw new DriverError('not-found', `The files no longer put it in ${location}.`);
}

/** Rejects if the location lacks something that the spec names. */
export async function resolve(
  lookups: Lookups,
  resources: Ec2Resources,
  spec: Spec,
  location: string,
): Promise<Resolution> {
  const { settings } = spec;
  const { region } = settings;
  const placement = placementAt(settings, location);
  if (placement.zone) await lookups.checkZone(region, placement.zone);
  const [image, interfaces] = await Promise.all([
    imageFor(lookups, settings),
    resolveInterfaces(lookups, region, interfacesOf(settings, placement), placement.zone),
  ]);
  const prepared = await resources.prepare(spec, interfaces.zone);
  return { ...prepared, image, interfaces: interfaces.ids };
}

async function imageFor(lookups: Lookups, settings: Ec2Settings): Promise<Resolution['image']> {
  const { region, size } = settings;
  const [image, type] = await Promise.all([
    lookups.image(settings),
    lookups.instanceType(region, size),
  ]);
  const { ImageId, Architecture, RootDeviceName, RootDeviceType, BlockDeviceMappings } = image;
  const supported: string[] = type.ProcessorInfo?.SupportedArchitectures ?? [];
  if (Architecture && supported.length > 0 && !supported.includes(Architecture)) {
    const message = `The image ${ImageId} is for ${Architecture}, but ${size} runs only ${supported.join(' and ')}.`;
    throw new DriverError('invalid', message);
  }
  const named = isImageId(settings.image) ? undefined : ImageId;
  const Name = image.Name === settings.image ? undefined : image.Name;
  return { ImageId: named, Name, RootDeviceName, RootDeviceType, BlockDeviceMappings };
}

/** The first subnet decides the zone and the VPC, in which all the other names are sought. */
async function resolveInterfaces(
  lookups: Lookups,
  region: string,
  interfaces: InterfaceSettings[],
  wantedZone: string | undefined,
): Promise<{ zone?: string; ids: Resolution['interfaces'] }> {
  let zone = wantedZone;
  let vpcId: string | undefined;
  const ids: Resolution['interfaces'] = [];
  for (const { subnet: named, securityGroups } of interfaces) {
    const subnet = named && (await lookups.subnet(region, named, zone));
    zone ??= subnet?.zone;
    vpcId = subnet?.vpcId ?? vpcId;
    const groupIds = await lookups.groupIds(region, vpcId, securityGroups);
    ids.push({
      subnetId: named?.id ? undefined : subnet?.id,
      groupIds: groupIds.filter((id) => !securityGroups.some((group) => group.id === id)),
    });
  }
  return { zone, ids };
}
