import { expect, it } from 'vitest';
import { fakeClockCloud, REGION } from '../../emulator/gce/support.ts';

const subnetwork = `${REGION}/subnetworks/outer`;
const ADDRESS = { ipVersion: 'IPV6', ipv6EndpointType: 'VM', subnetwork };
const OUTER = { project: 'demo', region: 'europe-west4', network: 'net', name: 'outer' };

const open = () => fakeClockCloud({ subnetworks: [{ ...OUTER, ipv6AccessType: 'EXTERNAL' }] });

function withIpv6(access, nic = {}) {
  const ipv6AccessConfigs = [{ type: 'DIRECT_IPV6', externalIpv6PrefixLength: 96, ...access }];
  return { networkInterfaces: [{ subnetwork, stackType: 'IPV4_IPV6', ipv6AccessConfigs, ...nic }] };
}

it("reserves a /96 of the subnetwork's range, for one machine at a time", async () => {
  const { reserve, get, insert, done } = open();
  const { address, prefixLength } = await reserve('six', ADDRESS);
  expect([`${address}/64`, prefixLength]).toEqual([(await get(subnetwork)).externalIpv6Prefix, 96]);
  await done(insert('a', withIpv6({ externalIpv6: address })));
  const { body } = await insert('b', withIpv6({ externalIpv6: address }));
  expect(body.error.message).toContain('already in use');
});

it.each([
  [{ subnetwork: undefined }, 'resource.subnetwork'],
  [{ ipv6EndpointType: undefined }, 'needs an endpoint type'],
  [{ networkTier: 'STANDARD' }, 'premium tier'],
  [{ prefixLength: 64 }, 'Must be 96'],
  [{ address: '2001:db8::1' }, 'first address of a /96'],
  [{ ipVersion: 'IPV4', subnetwork: undefined }, 'Only an IPv6 address'],
])('refuses an address with %o', async (changes, message) => {
  const request = { name: 'six', ...ADDRESS, ...changes };
  const { body } = await open().call('POST', `${REGION}/addresses`, request);
  expect(body.error.message).toContain(message);
});

it.each([
  [{}, { stackType: undefined }, 'needs the stack type'],
  [{}, { subnetwork: `${REGION}/subnetworks/default` }, 'no IPv6 range'],
  [{}, { ipv6AccessConfigs: undefined }, 'not INTERNAL'],
  [{ type: 'ONE_TO_ONE_NAT' }, {}, 'DIRECT_IPV6'],
  [{ externalIpv6PrefixLength: undefined }, {}, 'Must be 96'],
  [{ externalIpv6: 'six' }, {}, 'valid IPv6'],
  [{}, {}, 'for a load balancer'],
])('refuses an interface with %o %o', async (access, nic, message) => {
  const { reserve, insert } = open();
  const { address } = await reserve('six', { ...ADDRESS, ipv6EndpointType: 'NETLB' });
  const { body } = await insert('a', withIpv6({ externalIpv6: address, ...access }, nic));
  expect(body.error.message).toContain(message);
});
