import { expect, it } from 'vitest';
import { readKeys, specOf } from '../../drivers/gce/read-keys.ts';

const subnetwork = 'nodes';
const need = { family: 'ipv6', region: 'europe-west4' };

it.each([
  [{ external_ipv6: 'Ephemeral' }, 'external', []],
  [{ internal_ipv6: 'db6' }, 'internal', [{ ...need, role: 'internal', name: 'db6' }]],
  [
    { external_ipv6: '2001:DB8:0:1:0:0:0:0/96' },
    'external',
    [{ ...need, role: 'external', ip: '2001:db8:0:1::' }],
  ],
  [{ external_ipv6: 'None', internal_ipv6: 'ephemeral' }, 'internal', []],
  [{ external_ipv6: false, internal_ipv6: null }, undefined, []],
])('reads %j', (keys, role, addresses) => {
  const spec = specOf({ subnetwork, ...keys });
  expect([spec.settings.ipv6, spec.addresses]).toEqual([role, addresses]);
});

it.each([
  [{ external_ipv6: 'a', internal_ipv6: 'b' }, 'never both'],
  [{ external_ipv6: 'a', subnetwork: undefined }, 'needs "subnetwork"'],
  [{ external_ipv6: true }, 'must be ephemeral'],
  [{ external_ipv6: 'auto' }, 'must be ephemeral'],
  [{ external_ipv6: '203.0.113.7' }, 'reserved IPv6 address'],
  [{ external_ipv6: '2001:db8::/64' }, 'reserved IPv6 address'],
  [{ external_ip: '2001:db8::1' }, 'goes in "external_ipv6"'],
  [{ external_ip: 'a', external_ipv6: 'a' }, '"external_ip" and "external_ipv6" name the same'],
  [{ internal_ipv6: 'a', fallback_locations: ['us-central1-a'] }, '"internal_ipv6"'],
  [{ protocol: 'both' }, 'ipv4 or ipv6'],
])('refuses %j', (keys, message) => {
  expect(readKeys({ subnetwork, ...keys }).errors).toEqual([expect.stringContaining(message)]);
});

it('logs in over IPv6 only where that is asked for and there is some', () => {
  const dual = { deploy: true, subnetwork, external_ipv6: 'ephemeral' };
  expect(specOf(dual).deployment.family).toBeUndefined();
  expect(specOf({ ...dual, protocol: 'ipv6' }).deployment.family).toBe('ipv6');
  const { spec, warnings } = readKeys({ deploy: true, protocol: 'ipv6' });
  expect(spec.deployment.family).toBeUndefined();
  expect(warnings).toContainEqual(expect.stringContaining('has only IPv4'));
});
