/** Decides when two values of a config mean the same. */
import { isIPv6 } from 'node:net';
import { canonicalIp } from '../../../base/ips.ts';
import { DISK_KEY, macOf, NIC_KEY, propertiesOf } from '../guest.ts';
import { plainSshKeys } from '../keys/values.ts';
import { MERGE_NIC, qemuNic } from '../parameters.ts';
import type { Technology } from '../settings.ts';

/** What a guest has for a key that its config lacks. */
const DEFAULTS: Record<Technology, Record<string, string>> = {
  qemu: propertiesOf(
    'acpi=1,agent=0,autostart=0,bios=seabios,ciupgrade=1,cores=1,cpu=kvm64,cpulimit=0,freeze=0,' +
      'hotplug=1,keephugepages=0,kvm=1,machine=pc,memory=512,numa=0,onboot=0,ostype=other,' +
      'protection=0,reboot=1,scsihw=lsi,shares=1000,sockets=1,tablet=1,tdf=0,vga=std',
  ),
  lxc: propertiesOf(
    'arch=amd64,cmode=tty,console=1,cpulimit=0,debug=0,memory=512,onboot=0,protection=0,swap=512,' +
      'tty=2,unprivileged=0',
  ),
};

/** What a list has for a property that it lacks. Any other flag is off. */
const PROPERTY_DEFAULTS: Record<Technology, Record<string, string>> = {
  qemu: propertiesOf(
    'backup=1,cache=none,discard=ignore,freeze-fs-on-backup=1,media=disk,replicate=1,' +
      'rombar=1,type=virtio',
  ),
  lxc: propertiesOf('replicate=1,type=veth'),
};

/** The keys that hold a list of properties, each with the property that may go without its name. */
const LISTS = new Map(
  Object.entries(
    propertiesOf(
      'agent=enabled,amd-sev=type,audio=,cicustom=,cpu=cputype,dev=path,features=,hostpci=host,' +
        'ivshmem=,machine=type,memory=current,rng=source,smbios=,spice_enhancements=,' +
        'startup=order,usb=host,vga=type,virtiofs=dirid,watchdog=model',
    ),
  ),
);

/** Under cgroup v2, the server stores any more as this. */
const MOST_CPU_UNITS = 10_000;

export const defaultOf = (type: Technology, key: string): string | undefined => DEFAULTS[type][key];

/** Returns undefined for a key that holds no list. */
export function bareKeyOf(type: Technology, key: string): string | undefined {
  if (DISK_KEY.test(key)) return type === 'qemu' ? 'file' : 'volume';
  return NIC_KEY.test(key) ? '' : LISTS.get(key.replace(/\d+$/, ''));
}

export function readList(type: Technology, key: string, list: string): Record<string, string> {
  const isCard = type === 'qemu' && NIC_KEY.test(key);
  return isCard ? qemuNic(list) : propertiesOf(list, bareKeyOf(type, key));
}

/** The list with one property set. The others stay, and so a card keeps its MAC address. */
export function withProperty(
  type: Technology,
  key: string,
  list: string,
  [name, value]: [string, string],
): string {
  if (type === 'qemu' && NIC_KEY.test(key)) return MERGE_NIC.qemu(list, `${name}=${value}`);
  const properties = { ...readList(type, key, list), [name]: value };
  // A gateway belongs to a static address.
  if (/^ip6?$/.test(name) && !value.includes('/')) delete properties[name.replace('ip', 'gw')];

  const { [bareKeyOf(type, key) ?? '']: bare, ...named } = properties;
  const items = Object.entries(named).map((pair) => pair.join('='));
  return [bare, ...items].filter(Boolean).join(',');
}

/** One spelling for each flag, number, MAC address and IPv6 address. */
function canonical(text: string): string {
  const value = text.trim();
  if (/^(on|yes|true)$/i.test(value)) return '1';
  if (/^(off|no|false)$/i.test(value)) return '0';
  if (/^\d+(\.\d+)?$/.test(value)) return String(Number(value));
  if (macOf(value) === value.toLowerCase()) return value.toLowerCase();
  return value.replace(/^[^/]+/, (address) => (isIPv6(address) ? canonicalIp(address) : address));
}

export function isSameProperty(
  type: Technology,
  name: string,
  wanted: string,
  found = PROPERTY_DEFAULTS[type][name] ?? '0',
): boolean {
  // The server pins the version of a Windows guest's machine type.
  const unpinned = found.replace(/^pc-i440fx-[\d.]+.*/, 'pc').replace(/^pc-q35-[\d.]+.*/, 'q35');
  return [found, unpinned].some((one) => canonical(one) === canonical(wanted));
}

export const sshKeysIn = (text: string): string[] =>
  plainSshKeys(text)
    .split('\n')
    .map((line) => line.trim())
    .filter(Boolean);

function meaningOf(key: string, value: string): string[] {
  if (key === 'sshkeys') return sshKeysIn(value).sort();
  if (key === 'nameserver' || key === 'searchdomain') {
    return (value.match(/[^;,\s]+/g) ?? []).map(canonical);
  }
  if (key === 'cpuunits') return [String(Math.min(Number(value), MOST_CPU_UNITS))];
  if (key === 'hotplug') return hotplugOf(value).sort();
  if (!/^(ipconfig|numa)\d+$/.test(key)) return [canonical(value)];
  return Object.entries(propertiesOf(value))
    .map(([name, one]) => `${name}=${canonical(one)}`)
    .sort();
}

export const isSameValue = (key: string, wanted: string, found: string): boolean =>
  meaningOf(key, wanted).join('\n') === meaningOf(key, found).join('\n');

/** The kinds of device that a running VM can take. */
export const hotplugOf = (hotplug = '1'): string[] =>
  (hotplug === '1' ? 'network,disk,usb' : hotplug).split(',');
