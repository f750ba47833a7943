/** Which changes a running guest takes. Proxmox leaves any other pending until the next start. */
import type { Difference } from '../../contract/drift.ts';
import { DISK_KEY, NIC_KEY, propertiesOf, type Guest } from '../guest.ts';
import { hotplugOf } from './values.ts';

const LIVE = {
  qemu: /^(cpulimit|cpuunits|hookscript|migrate_(downtime|speed)|onboot|protection|shares|startup|vmstatestorage)$/,
  lxc: /^(cores|cpulimit|cpuunits|hookscript|memory|net\d+|onboot|protection|startup|swap)$/,
};
/** These belong to the node's end of a VM's card, which only a bridged one has. */
const LIVE_OF_CARD = /^(bridge|firewall|link_down|rate|tag|trunks)$/;
/** These are limits, or concern only the node's jobs. */
const LIVE_OF_DISK = /^(backup|replicate|(mbps|iops)(_rd|_wr)?(_max)?)$/;

/** The guest reads them from a drive that is written when it starts. */
export const isCloudInit = ({ type }: Guest, key: string): boolean =>
  type === 'qemu' && /^(ci[a-z]+|ipconfig\d+|nameserver|searchdomain|sshkeys)$/.test(key);

/** `property` is set when only that of an existing key changes. */
export function remedyOf(guest: Guest, key: string, property?: string): Difference['remedy'] {
  const isLive =
    LIVE[guest.type].test(key) ||
    (property !== undefined && isLiveProperty(guest, key, property)) ||
    (guest.config[key] === undefined && canPlugIn(guest, key));
  return isLive ? 'in-place' : 'restart';
}

function isLiveProperty({ type, config }: Guest, key: string, property: string): boolean {
  if (type === 'lxc') return false;
  if (NIC_KEY.test(key))
    return LIVE_OF_CARD.test(property) && 'bridge' in propertiesOf(config[key]);
  return DISK_KEY.test(key) && LIVE_OF_DISK.test(property);
}

function canPlugIn({ type, config }: Guest, key: string): boolean {
  if (type === 'lxc') return /^mp\d+$/.test(key);
  const kinds = hotplugOf(config['hotplug']);
  if (NIC_KEY.test(key)) return kinds.includes('network');
  return /^(scsi|virtio)\d+$/.test(key) && kinds.includes('disk');
}
