/** Does what a launch cannot: it attaches what exists already, and lets parts outlive the machine. */
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Write } from '../contract/driver.ts';
import type { Resource } from '../contract/resources.ts';
import { PRIMARY } from './addresses/addresses.ts';
import type { Instance } from './api/sdk.ts';
import { finishInterfaces, interfacesNeedFinishing, interfacesOf } from './interfaces.ts';
import { zoneOf } from './machine.ts';
import type { Ec2Resources } from './resources.ts';
import type { Ec2Settings } from './settings.ts';
import { volumesWithImage, type ImageDevices } from './volumes/wanted.ts';

type Spec = MachineSpec<Ec2Settings>;

export interface Launched {
  spec: Spec;
  /** It is running or stopped. */
  instance: Instance;
  /** This is absent if the image is gone by now. */
  image?: ImageDevices;
  /** There is one for each of the spec's addresses, in that order. */
  addresses: Resource[];
}

export function needsFinishing({ addresses, settings }: Spec, image: ImageDevices): boolean {
  const volumes = volumesWithImage(settings, image);
  return (
    addresses.length > 0 ||
    interfacesNeedFinishing(settings) ||
    volumes.some(({ isKept, tags }) => isKept || Object.keys(tags).length > 0)
  );
}

/**
 * It is safe to repeat, wherever an earlier call ended. The addresses come first: if another has
 * taken one, the machine can still be terminated with nothing left behind.
 */
export async function finish(
  resources: Ec2Resources,
  { spec, instance, image, addresses }: Launched,
  write: Write,
): Promise<void> {
  const { settings } = spec;
  const zone = zoneOf(instance);

  for (const [index, address] of addresses.entries()) {
    const target = settings.addressTargets[index] ?? PRIMARY;
    await resources.addresses.associate(zone, instance, address, target, write);
  }
  await finishInterfaces(resources.api, settings, instance, write);
  // A kept interface comes without the ephemeral address that a new one would have.
  if (interfacesOf(settings)[0]?.hasEphemeralIp && !addresses[0] && !instance.PublicIpAddress) {
    await resources.addresses.setEphemeral(zone, instance, true, write);
  }

  const { RootDeviceName } = instance;
  const root = { RootDeviceName, BlockDeviceMappings: [{ DeviceName: RootDeviceName, Ebs: {} }] };
  const volumes = volumesWithImage(settings, image ?? root);
  await resources.volumes.converge(spec.name, instance, volumes, write, { isLaunch: true });
}
