import type { Pairing } from '../../contract/drift.ts';
import { regionOf } from '../paths.ts';
import type { GceSettings } from '../settings.ts';
import { compareAttachment, regionOfInstance } from './network.ts';
import type { InstanceView } from './instance-views.ts';
import type { InstanceNic } from './related.ts';

/** The other machines that have the literal `internal_ip`, in the network where it is wanted. */
export async function holdersOfInternalIp(
  project: string,
  { spec, machine }: Pairing<GceSettings>,
  { instance: own, around }: InstanceView,
): Promise<string[]> {
  const { settings, locations } = spec;
  if (!settings.internalIp) return [];
  const isWanted = ({ instance, nic }: InstanceNic) =>
    nic.networkIP === settings.internalIp &&
    locations.map(regionOf).includes(regionOfInstance(instance)) &&
    compareAttachment(project, settings, instance, nic).length === 0;
  if (own.networkInterfaces?.some((nic) => isWanted({ instance: own, nic }))) return [];

  const holders = (await around.interfacesAt(settings.internalIp)).filter(isWanted);
  return holders.map(({ instance }) => instance.name ?? '').filter((name) => name !== machine.name);
}
