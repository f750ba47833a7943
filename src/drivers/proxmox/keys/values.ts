/** The forms that values take in Proxmox, wherever they are written. */
import type { SettingsReader } from '../../../config/model/dialect.ts';
import { VMIDS } from './schema.ts';

const DNS_LABEL = /^[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?$/i;
const LONGEST_DNS_NAME = 253;

export const TAG = /^[a-z\d_][a-z\d_+.-]*$/;
export const TAG_RULE = 'letters, digits and _ + . -, starting with a letter, a digit or _';

export const isDnsName = (name: string): boolean =>
  name.length <= LONGEST_DNS_NAME && name.split('.').every((label) => DNS_LABEL.test(label));

export const isNodeName = (name: string): boolean => DNS_LABEL.test(name);

export function toVmid(text: string): number | undefined {
  const vmid = /^\d+$/.test(text) ? Number(text) : NaN;
  return vmid >= VMIDS.first && vmid <= VMIDS.last ? vmid : undefined;
}

export const splitTags = (text: string): string[] => [
  ...new Set(text.toLowerCase().match(/[^;,\s]+/g)),
];

/** The API refuses `true`, which is how people write a flag. */
export function asFlagIfOne(text: string): string {
  if (/^true$/i.test(text)) return '1';
  return /^false$/i.test(text) ? '0' : text;
}

/** Salt sent the keys of a new guest as they were written, so files may have them percent-encoded. */
export function plainSshKeys(text: string): string {
  if (/\s/.test(text.trim())) return text;
  try {
    return decodeURIComponent(text.trim());
  } catch {
    return text;
  }
}

/** One option of a list such as `name=eth0,ip=dhcp`. */
export function optionOf(list: string | undefined, name: string): string | undefined {
  const items = list?.split(',').map((item) => item.trim());
  return items?.find((item) => item.startsWith(`${name}=`))?.slice(name.length + 1);
}

/** Whether the key has a value other than null. */
export const has = (reader: SettingsReader, key: string): boolean =>
  (reader.raw(key) ?? undefined) !== undefined;

/** A list, or one item on its own. */
export function readItems(reader: SettingsReader, key: string): string[] | undefined {
  if (Array.isArray(reader.raw(key)) || reader.isLiteral(key)) return reader.stringList(key);
  const item = reader.string(key);
  return item === undefined ? undefined : [item];
}

export function invalid(reader: SettingsReader, key: string, detail: string): undefined {
  reader.error(key, 'Invalid value', detail);
  return undefined;
}

export function missing(reader: SettingsReader, key: string, detail: string): undefined {
  reader.error(key, 'Missing key', detail);
  return undefined;
}

export function noEffect(reader: SettingsReader, key: string, detail: string): void {
  reader.warn(key, 'Key has no effect', detail);
}
