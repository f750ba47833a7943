import type { MachineReading } from '../../../config/model/dialect.ts';
import type { AddressNeed } from '../../../config/model/spec.ts';
import { parseIpv6 } from '../ipv6.ts';
import type { GceSettings } from '../settings.ts';
import { type KeyReader, type NameRule, RESOURCE_NAME } from './reader.ts';

export const IPV6_KEYS = ['external_ipv6', 'internal_ipv6'];

const ROLES = ['external', 'internal'] as const;
const ADDRESS: NameRule = {
  pattern: RESOURCE_NAME.pattern,
  advice: `ephemeral, the IP of a reserved IPv6 address, or a name of ${RESOURCE_NAME.advice}`,
};
/** Valid address names, but whoever writes one hardly wants an address of that name. */
const SOUNDS_LIKE_A_SWITCH = /^(?:null|nil|false|no|off|true|yes|on|auto|dhcp|static)$/i;

/** Returns undefined for a machine without IPv6. `need` is absent for an ephemeral address. */
export function readIpv6(
  keys: KeyReader,
  region: string,
): { role: AddressNeed['role']; need?: AddressNeed } | undefined {
  const [role, other] = ROLES.filter((one) => isWanted(keys.source.raw(`${one}_ipv6`)));
  if (!role) return undefined;
  const key = `${role}_ipv6`;
  if (other) {
    keys.conflict(
      `${other}_ipv6`,
      'A subnetwork has external or internal IPv6, never both. Set "external_ipv6" or "internal_ipv6" to None.',
    );
  }
  if (!keys.has('subnetwork')) {
    keys.error(
      key,
      'Missing key',
      `"${key}" needs "subnetwork", one that is dual stack with ${role} IPv6. Automatic subnetworks have no IPv6.`,
    );
  }

  const value = keys.source.raw(key);
  if (typeof value !== 'string' || SOUNDS_LIKE_A_SWITCH.test(value)) {
    keys.invalid(
      key,
      `"${key}" must be ephemeral, an address's name, the IP of a reserved address, or None.`,
    );
    return { role };
  }
  if (value.toLowerCase() === 'ephemeral') return { role };
  const ip = parseIpv6(value);
  if (ip) return { role, need: { role, family: 'ipv6', region, ip } };
  keys.checkName(key, 'address', value, ADDRESS);
  return { role, need: { role, family: 'ipv6', region, name: value } };
}

function isWanted(value: unknown): boolean {
  if (typeof value === 'string') return value.toLowerCase() !== 'none';
  return value !== undefined && value !== null && value !== false;
}

/** `protocol` may be meant for another driver's machines, so one without IPv6 only warns. */
export function readLogin(
  keys: KeyReader,
  { ipv6 }: GceSettings,
): MachineReading<GceSettings>['login'] {
  if (keys.choice('protocol', ['ipv4', 'ipv6']) !== 'ipv6') return undefined;
  if (ipv6) return { family: 'ipv6' };
  keys.warnNoEffect(
    'protocol',
    '"protocol" is ipv6, but without "external_ipv6" or "internal_ipv6" the machine has only IPv4.',
  );
  return undefined;
}
