import type { MachineSpec } from '../../../config/model/spec.ts';
import type { Replacement } from '../../contract/drift.ts';
import { isFailure } from '../../contract/errors.ts';
import type { PartName } from '../../contract/parts.ts';
import type { Cluster } from '../cluster.ts';
import { isOn, macOf, propertiesOf, volumeOf, type Guest } from '../guest.ts';
import { nicsOf, usable } from '../nics.ts';
import { disksOf, haResourceOf } from '../parts.ts';
import { checkMayDelete } from '../removal.ts';
import type { ProxmoxSettings } from '../settings.ts';
import { holdsData } from './disks.ts';
import { imposedDefaults } from './left-out.ts';
import { unmetByNewGuest } from './prerequisites.ts';

export async function replacementOf(
  cluster: Cluster,
  spec: MachineSpec<ProxmoxSettings>,
  guest: Guest,
): Promise<Replacement> {
  const { settings } = spec;
  const obstacle =
    (await obstacleTo(cluster, settings, guest)) ??
    [
      ...(await unmetByNewGuest(cluster, spec)),
      ...(await imposedDefaults(cluster, settings, guest)),
    ].join(' ');
  const replacement = {
    inherited: inheritedBy(settings, guest),
    losses: lossesOf(settings, guest),
  };
  return obstacle ? { ...replacement, obstacle } : replacement;
}

async function obstacleTo(
  cluster: Cluster,
  settings: ProxmoxSettings,
  guest: Guest,
): Promise<string | undefined> {
  const { vmid, clone, parameters } = settings;
  const subject = `Guest ${guest.vmid}`;
  if (isOn(guest.config['protection'])) return `${subject} has protection on.`;
  if (clone?.vmid === guest.vmid) return `${subject} is the source of its own replacement.`;

  const items = new Set(Object.values(parameters).flatMap((value) => value.split(/[,=]/)));
  const needed = disksOf(guest.config)
    .map(([, disk]) => volumeOf(disk))
    .find((volume) => items.has(volume) && volume.includes(`-${guest.vmid}-`));
  if (needed) return `The new guest needs the volume ${needed}, which goes with the old one.`;

  const absent = await diskNotToBeHad(cluster, settings);
  if (absent) return `The new guest would have no disk ${absent} to resize.`;

  if (guest.config['lock'] === 'suspended') return `${subject} is hibernated. Start it first.`;
  if (vmid === guest.vmid) {
    return `${subject} is kept until the new guest is deployed, so both cannot have that VMID. Give the new one another, or none. To keep the VMID and do without a way back, destroy it with -d first.`;
  }
  if (vmid !== undefined && !(await cluster.isFree(vmid))) {
    return `Another guest has the VMID ${vmid}.`;
  }
  try {
    await checkMayDelete(cluster, guest);
    return undefined;
  } catch (error) {
    if (isFailure(error, 'denied')) return `The login lacks VM.Allocate on /vms/${guest.vmid}.`;
    throw error;
  }
}

/** One that `resize` names, and that neither the parameters nor the source would give a new guest. */
async function diskNotToBeHad(
  cluster: Cluster,
  { clone, parameters, resize }: ProxmoxSettings,
): Promise<string | undefined> {
  const disks = Object.keys(resize).filter((disk) => !(disk in parameters) && disk !== 'rootfs');
  // The template of an emulation is made up, and its clones have any disk that is resized.
  if (disks.length === 0 || cluster.api.host.rehearsal) return undefined;
  if (!clone) return disks[0];
  const source = await cluster.guest(clone.vmid);
  return source && disks.find((disk) => !holdsData(source.config[disk] ?? ''));
}

/** What the files give the new guest again: its static addresses, and a place in HA. */
function inheritedBy({ parameters, addressing }: ProxmoxSettings, guest: Guest): PartName[] {
  const written = Object.values(parameters).flatMap((value) => {
    const { ip, ip6 } = propertiesOf(value);
    return [ip, ip6];
  });
  const addresses = usable([addressing.fixed, ...written]).map((name): PartName => ({
    kind: 'address',
    name,
  }));
  return isOn(parameters['ha-managed'])
    ? [...addresses, { kind: 'ha_resource', name: haResourceOf(guest) }]
    : addresses;
}

function lossesOf({ parameters }: ProxmoxSettings, guest: Guest): string[] {
  const keptMacs = Object.values(parameters).map(macOf);
  const mayMove = nicsOf(guest, 'ipv4').some(
    ({ mac, leased, isUnset }) => (leased.length > 0 || isUnset) && !keptMacs.includes(mac),
  );
  return mayMove ? ['It gets a new MAC address, so an address from DHCP may change.'] : [];
}
