/** Reads the keys that ask for a public address: `external_ip`, and those of each interface. */
import { isIP } from 'node:net';
import type { AddressNeed } from '../../../config/model/spec.ts';
import type { AddressTarget, Ec2Settings } from '../settings.ts';
import { ADDRESS_FIELDS, INTERFACES, type InterfaceEntry } from './interfaces.ts';
import type { KeyReader } from './reader.ts';

export const EXTERNAL_IP = 'external_ip';
/** These could be names, but whoever writes one hardly wants a public address of that name. */
const SOUNDS_LIKE_NONE = /^(?:none|null|nil|false|no|off|)$/i;
const ALLOCATION_ID = /^eipalloc-[\w-]+$/;
const ADDRESS_NAME = /^(?![\d.]+$)[^\p{Cc}]{1,255}$/u;

interface Wanted {
  need: AddressNeed;
  target: AddressTarget;
}

export interface AddressReading extends Pick<Ec2Settings, 'externalIp' | 'addressTargets'> {
  addresses: AddressNeed[];
}

export function readAddresses(
  keys: KeyReader,
  machine: { name: string; region: string },
  interfaces: InterfaceEntry[],
): AddressReading {
  const external = readExternalIp(keys);
  const wanted = interfaces.flatMap((entry) => readElasticIps(entry, machine));
  const isFirstTaken = wanted.some(({ target }) => target.deviceIndex === 0);
  checkAgainstInterfaces(keys, external, interfaces, isFirstTaken);
  if (typeof external === 'object') {
    wanted.unshift({
      need: needOf(external.text, machine.region),
      target: { key: EXTERNAL_IP, deviceIndex: 0, privateIpIndex: 0 },
    });
  }

  const labels = wanted.map(({ need }) => need.name ?? need.ip ?? need.id);
  const twice = labels.find((label, index) => labels.indexOf(label) < index);
  if (twice) keys.conflict(INTERFACES, `The address "${twice}" is asked for twice.`);
  function withInterface({ need, target }: Wanted): AddressNeed {
    const given = interfaces.find(({ settings }) => settings.deviceIndex === target.deviceIndex);
    return given?.settings.id ? { ...need, interfaceId: given.settings.id } : need;
  }
  return {
    externalIp: typeof external === 'object' ? 'static' : external,
    addresses: wanted.map(withInterface),
    addressTargets: wanted.map(({ target }) => target),
  };
}

type ExternalIp = 'subnet' | 'none' | 'ephemeral' | { text: string };

function readExternalIp(keys: KeyReader): ExternalIp {
  const value = keys.source.raw(EXTERNAL_IP);
  if (value === undefined) return 'subnet';
  if (value === 'None' || value === false) return 'none';
  if (value === null) {
    keys.source.warn(
      EXTERNAL_IP,
      'No public address',
      '"external_ip" is null, so the machine gets no public address. Write None to say so.',
    );
    return 'none';
  }
  const text = typeof value === 'string' ? value : '';
  if (text.toLowerCase() === 'ephemeral') return 'ephemeral';
  const isName = ADDRESS_NAME.test(text) && !SOUNDS_LIKE_NONE.test(text) && !isIP(text);
  if (isName || isIP(text) === 4) return { text };
  keys.invalid(
    EXTERNAL_IP,
    '"external_ip" must be None (with a capital) for no public address, ephemeral, ' +
      'or the name, the allocation id or the IPv4 address of an Elastic IP.',
  );
  return 'subnet';
}

function checkAgainstInterfaces(
  keys: KeyReader,
  external: ExternalIp,
  interfaces: InterfaceEntry[],
  isFirstTaken: boolean,
): void {
  const first = interfaces[0]?.settings;
  if (external === 'subnet' || !first) return;
  const isContradicted =
    typeof external === 'string' && first.hasEphemeralIp === (external === 'none');
  if (isFirstTaken || isContradicted) {
    keys.conflict(
      EXTERNAL_IP,
      `The first of "${INTERFACES}" says what public address it has, and so does "external_ip". Remove one.`,
    );
  } else if (external === 'ephemeral' && (first.id || interfaces.length > 1)) {
    keys.conflict(
      EXTERNAL_IP,
      'EC2 gives an ephemeral address only to a machine whose one interface is new. Give "external_ip" a name, for an Elastic IP.',
    );
  }
}

function needOf(text: string, region: string): AddressNeed {
  const common = { role: 'external', region } as const;
  if (ALLOCATION_ID.test(text)) return { ...common, id: text };
  return isIP(text) ? { ...common, ip: text } : { ...common, name: text };
}

function readElasticIps(
  { keys, settings }: InterfaceEntry,
  { name, region }: { name: string; region: string },
): Wanted[] {
  const isSet = (key: string) =>
    key === 'associate_eip' ? keys.source.raw(key) !== false && keys.text(key) : keys.boolean(key);
  const [key, ...outranked] = ADDRESS_FIELDS.filter(isSet);
  if (key === undefined) return [];
  for (const other of outranked) keys.warnNoEffect(other, `"${key}" wins. Remove "${other}".`);
  const beside = ['NetworkInterfaceId', 'AssociatePublicIpAddress'].find((one) => keys.has(one));
  if (beside) {
    const remedy = 'Remove it if the machine should have no Elastic IP.';
    keys.warnNowHonoured(key, `"${key}" beside "${beside}"`, remedy);
  }

  const { deviceIndex, privateIps, secondaryIpCount = 0 } = settings;
  const wanted = (text: string, privateIpIndex = 0): Wanted => ({
    need: needOf(text, region),
    target: { key: `${INTERFACES}.${key}`, deviceIndex, privateIpIndex },
  });
  if (key === 'associate_eip') {
    const text = keys.text(key) ?? '';
    if (ALLOCATION_ID.test(text) || isIP(text) === 4) return [wanted(text)];
    keys.invalid(key, `"${key}" must be an Elastic IP's allocation id, or its IPv4 address.`);
    return [];
  }
  if (key === 'allocate_new_eips' && settings.id) {
    const detail = `The files do not show how many addresses ${settings.id} has. Use "allocate_new_eip".`;
    keys.conflict(key, detail);
  }
  const count = key === 'allocate_new_eip' ? 1 : (privateIps.length || 1) + secondaryIpCount;
  // A later machine of this name finds its addresses by these names, so they can never change.
  const stem = `${name}-eth${deviceIndex}`;
  return Array.from({ length: count }, (_, at) => wanted(at ? `${stem}-${at}` : stem, at));
}
