/** What an instance is made of, as far as an operator could lose it. */
import type { Machine } from '../contract/driver.ts';
import type { AttachedPart } from '../contract/parts.ts';
import { instanceStoreOf } from './instances/instance-store.ts';
import { deviceOf, privateIpsOf } from './interfaces.ts';
import { deviceIndexOf, shownBy } from './machine.ts';
import { outlivesInstance } from './tags/record.ts';
import type { Ec2Settings } from './settings.ts';
import { attachedTo, isAt, wantedVolumes, type Attached } from './volumes/wanted.ts';

const volumesShownBy = (machine: Machine): Attached[] => attachedTo(shownBy(machine));

export function partsOf(machine: Machine): AttachedPart[] {
  const volumes = volumesShownBy(machine)
    .toSorted(
      (one, other) =>
        Number(other.isRoot) - Number(one.isRoot) || one.device.localeCompare(other.device),
    )
    .map(({ volumeId: id, device, isRoot, isKept }): AttachedPart => {
      const kind = isRoot ? 'boot_disk' : 'volume';
      return { kind, name: id, id, note: device, goesWithMachine: !isKept };
    });
  const stores = instanceStoreOf(machine).map((part) => ({ ...part, goesWithMachine: true }));
  return [...volumes, ...stores, ...interfacePartsOf(machine)];
}

/** The first interface is not worth a word if it came and goes with a machine of cloudctl's. */
function interfacePartsOf(machine: Machine): AttachedPart[] {
  const instance = shownBy(machine);
  return (instance.NetworkInterfaces ?? [])
    .toSorted((one, other) => deviceIndexOf(one) - deviceIndexOf(other))
    .flatMap((nic): AttachedPart[] => {
      const { NetworkInterfaceId: id = '' } = nic;
      const goesWithMachine = !outlivesInstance(instance, nic);
      if (goesWithMachine && machine.managed && deviceIndexOf(nic) === 0) return [];
      const ips = goesWithMachine ? [] : privateIpsOf(nic);
      const note = [deviceOf(deviceIndexOf(nic)), ...ips].join(', ');
      return [{ kind: 'interface', name: id, id, note, goesWithMachine, ips }];
    });
}

/** A half-made machine has only the new volumes of its launch at risk, and those are meant to go with it. */
export function keptDisksAtRisk(machine: Machine, settings: Ec2Settings): string[] {
  if (machine.unfinished) return [];
  const kept = wantedVolumes(settings).filter(({ isKept }) => isKept);
  const { deleteRootVolume } = settings;
  return volumesShownBy(machine)
    .filter(({ device, volumeId, isRoot, isKept }) => {
      if (isKept) return false;
      if (isRoot && deleteRootVolume !== undefined) return !deleteRootVolume;
      return kept.some((wanted) => isAt(device)(wanted) || wanted.volumeId === volumeId);
    })
    .map(({ volumeId, device }) => `${volumeId} (${device})`);
}
