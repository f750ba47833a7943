import { markIn, type ProxmoxMark } from './marks.ts';
import type { Technology } from './settings.ts';

export interface GuestRef {
  vmid: number;
  type: Technology;
  node: string;
}

/** Every value as text, since the server's types vary from version to version. */
export type GuestConfig = Record<string, string>;

/** A guest as its config has it. */
export interface Guest extends GuestRef {
  /** The name is absent while a clone is being made, and for a guest that nobody has named. */
  name?: string;
  config: GuestConfig;
  mark?: ProxmoxMark;
  incarnation: string;
}

export const NIC_KEY = /^net\d+$/;
export const DISK_KEY = /^(rootfs|(mp|scsi|virtio|sata|ide|efidisk|tpmstate)\d+)$/;
const MAC = /\b[\da-f]{2}(:[\da-f]{2}){5}\b/i;
/** The locks under which a guest comes into being or goes. */
const PASSAGE_LOCKS = new Set(['clone', 'create', 'destroyed']);

export const pathOf = ({ node, type, vmid }: GuestRef): string => `/nodes/${node}/${type}/${vmid}`;

export const labelOf = ({ vmid, node }: GuestRef): string => `guest ${vmid} on ${node}`;

export const isOn = (flag: unknown): boolean => /^(1|on|yes|true)$/i.test(String(flag));

export const mayVanish = ({ config }: Guest): boolean => PASSAGE_LOCKS.has(config['lock'] ?? '');

export const macOf = (nic: string): string | undefined => MAC.exec(nic)?.[0].toLowerCase();

export const tagsOf = (tags = ''): string[] => tags.split(/[;,\s]+/).filter(Boolean);

/** Reads `a,b=1,c=2`. An item without a key, such as a disk's volume, is kept under `bareKey`. */
export function propertiesOf(list = '', bareKey = ''): Record<string, string> {
  const items = list.split(',').filter(Boolean);
  return Object.fromEntries(
    items.map((item) => {
      const at = item.indexOf('=');
      return at < 0 ? [bareKey, item] : [item.slice(0, at), item.slice(at + 1)];
    }),
  );
}

/** `STORAGE:NAME` or `STORAGE:GIB`, or else a path or `none`. */
export function volumeOf(disk: string): string {
  const { file, volume } = propertiesOf(disk, 'file');
  return file ?? volume ?? '';
}

/** The VMID in a volume's name. */
export function ownerOfVolume(volume: string): number | undefined {
  const [, vmid] = /[:/](?:vm|subvol)-(\d+)-[^/]+$/.exec(volume) ?? [];
  return vmid === undefined ? undefined : Number(vmid);
}

export const storageOf = (volume: string): string | undefined => /^([\w.-]+):/.exec(volume)?.[1];

/** It begins with the VMID, so that one read finds the guest. */
export const incarnationOf = (vmid: number, birthmark: string): string => `${vmid}:${birthmark}`;

export const vmidOf = (incarnation: string): number => Number.parseInt(incarnation, 10);

export const birthmarkIn = (incarnation: string): string => incarnation.replace(/^\d+:/, '');

/** What the server made up for this guest and makes anew for a clone, the steadiest first. */
function birthmarkOf(config: GuestConfig): string {
  const firstNic = Object.keys(config)
    .filter((key) => NIC_KEY.test(key))
    .sort()[0];
  return (
    propertiesOf(config['smbios1'])['uuid'] ??
    config['vmgenid'] ??
    propertiesOf(config['meta'])['ctime'] ??
    macOf(config[firstNic ?? ''] ?? '') ??
    volumeOf(config['rootfs'] ?? 'none')
  );
}

export function toGuest({ vmid, type, node }: GuestRef, reply: object): Guest {
  const config: GuestConfig = {};
  for (const [key, value] of Object.entries(reply)) {
    if (typeof value !== 'object') config[key] = String(value);
  }
  const name = config[type === 'qemu' ? 'name' : 'hostname'];
  const mark = markIn(config['description'] ?? '', vmid, name);
  const incarnation = incarnationOf(vmid, mark?.request ?? birthmarkOf(config));
  return { vmid, type, node, name, config, mark, incarnation };
}
