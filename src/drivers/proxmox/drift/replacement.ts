import type { Replacement } from '../../drift.ts';
import { isFailure } from '../../errors.ts';
import { OF_ONE_NODE, type Cluster } from '../cluster.ts';
import { DISK_KEY, isOn, macOf, pathOf, volumeOf, type Guest } from '../guest.ts';
import { nicsOf } from '../nics.ts';
import { checkMayDelete } from '../removal.ts';
import type { ProxmoxSettings } from '../settings.ts';
import { holdsData } from './disks.ts';

export async function replacementOf(
  cluster: Cluster,
  settings: ProxmoxSettings,
  guest: Guest,
): Promise<Replacement> {
  const [obstacle, losses] = await Promise.all([
    obstacleTo(cluster, settings, guest),
    lossesOf(cluster, settings, guest),
  ]);
  return obstacle ? { obstacle, losses } : { losses };
}

const disksOf = ({ config }: Guest) =>
  Object.entries(config).filter(
    ([key, disk]) => (DISK_KEY.test(key) || /^unused\d+$/.test(key)) && holdsData(disk),
  );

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
  const needed = disksOf(guest)
    .map(([, disk]) => volumeOf(disk))
    .find((volume) => items.has(volume) && volume.includes(`-${guest.vmid}-`));
  if (needed) return `The new guest needs the volume ${needed}, which goes with the old one.`;

  const absent = await diskNotToBeHad(cluster, settings);
  if (absent) return `The new guest would have no disk ${absent} to resize.`;

  if (vmid !== undefined && vmid !== guest.vmid && !(await cluster.isFree(vmid))) {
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
  // The template of a rehearsal is made up, and its clones have any disk that is resized.
  if (disks.length === 0 || cluster.api.host.rehearsal) return undefined;
  if (!clone) return disks[0];
  const source = await cluster.guest(clone.vmid);
  return source && disks.find((disk) => !holdsData(source.config[disk] ?? ''));
}

async function lossesOf(
  cluster: Cluster,
  { parameters }: ProxmoxSettings,
  guest: Guest,
): Promise<string[]> {
  const path = `${pathOf(guest)}/snapshot`;
  const listed = await cluster.api.list<{ name: string }>(path, {}, OF_ONE_NODE);
  const snapshots = listed.map(({ name }) => name).filter((name) => name !== 'current');
  const disks = disksOf(guest).map(([key]) => key);

  const losses: string[] = [];
  if (disks.length > 0) losses.push(`Its disks are deleted: ${disks.sort().join(', ')}.`);
  if (snapshots.length > 0) losses.push(`Its snapshots are deleted: ${snapshots.join(', ')}.`);
  if ((await cluster.lastRowOf(guest.vmid))?.isHighlyAvailable && !isOn(parameters['ha-managed'])) {
    losses.push('It is taken out of HA, and the new guest is not put in.');
  }
  const keptMacs = Object.values(parameters).map(macOf);
  const mayMove = nicsOf(guest, 'ipv4').some(
    ({ mac, leased, isUnset }) => (leased.length > 0 || isUnset) && !keptMacs.includes(mac),
  );
  if (mayMove) losses.push('It gets a new MAC address, so an address from DHCP may change.');
  return losses;
}
