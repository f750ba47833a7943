/** How a guest's config departs from the API parameters of its spec. */
import { DISK_KEY, type Guest } from '../guest.ts';
import { SCHEMAS } from '../keys/schema.ts';
import { splitTags } from '../keys/values.ts';
import type { ApiParameters, ProxmoxSettings } from '../settings.ts';
import { setting, type ConfigChange } from './change.ts';
import { sizeChanges, volumeChange } from './disks.ts';
import { remedyOf } from './remedies.ts';
import {
  bareKeyOf,
  defaultOf,
  isSameProperty,
  isSameValue,
  readList,
  sshKeysIn,
  withProperty,
} from './values.ts';

/** The server hides the first, takes the second as an order to make one up, and forgets the third. */
const UNREADABLE = ['cipassword', 'vmgenid', 'import-working-storage'];
/** They say how to make a volume, and to rewrite them would not change it. */
const OF_ALLOCATION = /^(file|volume|size|format|import-from|efitype|pre-enrolled-keys|version)$/;

export function parameterChanges(settings: ProxmoxSettings, guest: Guest): ConfigChange[] {
  const { delete: unwanted = '', ...parameters } = asStored(settings.parameters);
  const isReadable = (key: string) =>
    SCHEMAS[guest.type].config.has(key) && !UNREADABLE.includes(key);
  return [
    ...Object.entries(parameters)
      .filter(([key]) => isReadable(key))
      .flatMap(([key, wanted]) => changesOf(guest, key, wanted)),
    ...splitTags(unwanted)
      .filter((key) => isReadable(key) && guest.config[key] !== undefined)
      .map((key) => wholeChange(guest, key, null)),
    ...sizeChanges(settings, guest),
  ];
}

/** The server rewrites these few as it takes them. */
function asStored({ cdrom, ...parameters }: ApiParameters): ApiParameters {
  if (cdrom) parameters['ide2'] = cdrom.includes('media=') ? cdrom : `${cdrom},media=cdrom`;
  if (parameters['boot']?.includes('order=')) delete parameters['bootdisk'];
  return parameters;
}

function changesOf(guest: Guest, key: string, wanted: string): ConfigChange[] {
  const found = foundIn(guest, key);
  if (DISK_KEY.test(key)) {
    if (found === undefined) return [wholeChange(guest, key, wanted)];
    const change = volumeChange(key, wanted, found);
    if (change) return [change];
  }
  if (bareKeyOf(guest.type, key) === undefined) {
    return isSameValue(key, wanted, found ?? '') ? [] : [wholeChange(guest, key, wanted)];
  }
  const changes = propertyChanges(guest, key, wanted, found ?? '');
  return found === undefined && changes.length > 0 ? [wholeChange(guest, key, wanted)] : changes;
}

const foundIn = ({ type, config }: Guest, key: string) => config[key] ?? defaultOf(type, key);

function wholeChange(guest: Guest, key: string, wanted: string | null): ConfigChange {
  const isKeys = key === 'sshkeys';
  const shown = (value?: string | null) => (value && isKeys ? sshKeysIn(value) : (value ?? null));
  const sent = wanted && isKeys ? encodeURIComponent(wanted) : wanted;
  return {
    field: key,
    wanted: shown(wanted),
    found: shown(foundIn(guest, key)),
    remedy: remedyOf(guest, key),
    edit: setting(key, sent || null),
  };
}

/** Properties that the spec leaves out, such as a MAC address, are the server's to fill in. */
function propertyChanges(guest: Guest, key: string, wanted: string, found: string): ConfigChange[] {
  const { type } = guest;
  const present = readList(type, key, found);
  return Object.entries(readList(type, key, wanted))
    .filter(([name]) => !(DISK_KEY.test(key) && OF_ALLOCATION.test(name)))
    .filter(([name, value]) => !isSameProperty(type, name, value, present[name]))
    .map(([name, value]) => ({
      field: name === bareKeyOf(type, key) ? key : `${key}.${name}`,
      wanted: value,
      found: present[name] ?? null,
      remedy: remedyOf(guest, key, name),
      edit: { key, to: (list) => withProperty(type, key, list || found, [name, value]) },
    }));
}
