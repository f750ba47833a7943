/** The bodies of the calls that make and shape a guest. */
import type { Params } from './api/endpoints.ts';
import { DISK_KEY, macOf, NIC_KEY, propertiesOf, tagsOf, volumeOf, type Guest } from './guest.ts';
import type { ApiParameters, ProxmoxSettings } from './settings.ts';

const UNITS = ['', 'K', 'M', 'G', 'T'];
/** The server rounds a fraction of a GiB down. */
const ROUNDING_BYTES = 1024 ** 2;
const NEW_VOLUME = /:(\d+(\.\d+)?|cloudinit)$/;

/** `protection` waits for the last call of a create, so that a failed one can be undone. */
function encoded({ protection: _last, sshkeys, ...others }: ApiParameters): Params {
  // The server decodes the keys once more than it does anything else.
  return { ...others, sshkeys: sshkeys && encodeURIComponent(sshkeys) };
}

/** As in salt-cloud, a new container without `net0` gets one that has the address. */
export function withAddress(settings: ProxmoxSettings, fixed: string): ProxmoxSettings {
  const { technology, clone, parameters, addressing } = settings;
  const route = addressing.gateway ? `,gw=${addressing.gateway}` : '';
  const net0 = `name=eth0,bridge=vmbr0,type=veth,ip=${fixed}/24${route}`;
  return {
    ...settings,
    parameters: technology === 'lxc' && !clone ? { net0, ...parameters } : parameters,
    addressing: { ...addressing, fixed },
  };
}

export function createParams(settings: ProxmoxSettings): Params {
  const { parameters, pool } = settings;
  return { ...encoded(parameters), tags: tagsOfNew(settings)?.join(';') || undefined, pool };
}

/** Returns undefined if the guest keeps the tags that it has from its source. */
function tagsOfNew({ tags, inheritedTags = [] }: ProxmoxSettings, ofSource?: string) {
  if (inheritedTags.length === 0) return tags;
  return [...new Set([...(tags ?? tagsOf(ofSource)), ...inheritedTags])];
}

/**
 * What a clone's config needs, if anything. `isRepeat`: a disk that is there already is the one that
 * an earlier call allocated, and not the source's.
 */
export function cloneConfig(
  settings: ProxmoxSettings,
  { config, type }: Guest,
  isRepeat: boolean,
): Params | undefined {
  const wanted: ApiParameters = {};
  for (const [key, value] of Object.entries(settings.parameters)) {
    const present = config[key];
    if (present && DISK_KEY.test(key) && NEW_VOLUME.test(volumeOf(value))) {
      const hasCloudInitDrive = [present, value].every((disk) => disk.includes('cloudinit'));
      if (isRepeat || hasCloudInitDrive) continue;
    }
    wanted[key] = present && NIC_KEY.test(key) ? MERGE_NIC[type](present, value) : value;
  }

  const tags = tagsOfNew(settings, config['tags']);
  if (tags?.length) wanted['tags'] = tags.join(';');
  else if (tags && config['tags']) {
    wanted['delete'] = [wanted['delete'], 'tags'].filter(Boolean).join(',');
  }
  const params = encoded(wanted);
  return Object.values(params).some((value) => value !== undefined) ? params : undefined;
}

const listOf = (properties: object) => Object.entries(properties).map((pair) => pair.join('='));

/** A card is written as `virtio=MAC`, `virtio` or `model=virtio,macaddr=MAC`. */
export function qemuNic(nic: string): Record<string, string> {
  const properties: Record<string, string> = {};
  for (const [key, value] of Object.entries(propertiesOf(nic, 'model'))) {
    const isModel = key !== 'macaddr' && macOf(value);
    Object.assign(properties, isModel ? { model: key, macaddr: value } : { [key]: value });
  }
  return properties;
}

export const MERGE_NIC = {
  lxc: (present: string, wanted: string) =>
    listOf({ ...propertiesOf(present), ...propertiesOf(wanted) }).join(','),
  qemu(present: string, wanted: string) {
    const { model, macaddr, ...others } = { ...qemuNic(present), ...qemuNic(wanted) };
    return [macaddr ? `${model}=${macaddr}` : model, ...listOf(others)].join(',');
  },
};

function bytesOf(size = ''): number {
  const [, amount, unit = ''] = /^([\d.]+)([KMGT]?)$/i.exec(size) ?? [];
  return Number(amount) * 1024 ** UNITS.indexOf(unit.toUpperCase());
}

/** A size that is asked for is a minimum, since no disk can shrink. */
export function isLargeEnough(disk: string | undefined, size: string): boolean {
  return bytesOf(propertiesOf(disk)['size']) > bytesOf(size) - ROUNDING_BYTES;
}
