import { expect, it } from 'vitest';
import { reportedFor } from '../../../src/drivers/proxmox/nics.ts';
import { CONTAINER, openCluster, specOf, VM } from '../../drivers/proxmox/cluster.ts';

const vm = (ipconfig0, addressing) => ({ ...VM, parameters: { ipconfig0 }, addressing });
const container = (ips) => ({
  ...CONTAINER,
  parameters: { ...CONTAINER.parameters, net0: `name=eth0,bridge=vmbr0,${ips}` },
});
const IPV4 = expect.stringMatching(/^192\.0\.2\./);
const IPV6 = expect.stringMatching(/^2001:db8:/);

it.each([
  ['SLAAC', vm('ip=dhcp,ip6=auto'), [IPV4]],
  ['DHCPv6', container('ip=dhcp,ip6=dhcp'), [IPV4]],
  ['SLAAC beside ip_address', vm('ip=192.0.2.9/24,ip6=auto', { fixed: '192.0.2.9' }), [IPV4]],
  ['SLAAC alone', vm('ip6=auto'), []],
])('an address from %s is awaited until it comes', async (_, settings, ipv4) => {
  const { create, find, cluster } = await openCluster({
    lxcInterfaces: 'all-addresses',
    timings: { bootMs: 0, ipv6Ms: 600_000 },
  });
  await create(specOf('web1', settings));
  expect(await find('web1')).toMatchObject({
    publicIps: ipv4,
    unknownAddresses: { reason: expect.stringContaining('no IPv6'), mayArrive: true },
  });

  cluster.configure({ timings: { ipv6Ms: 0 } });
  const { publicIps, privateIps, unknownAddresses } = await find('web1');
  expect([publicIps, privateIps, unknownAddresses]).toEqual([[...ipv4, IPV6], [], undefined]);
});

it('does not wait for an IPv6 address that an older server never shows', async () => {
  const options = { lxcInterfaces: 'unforwarded', timings: { bootMs: 0, ipv6Ms: 0 } };
  const { create, find } = await openCluster(options);
  await create(specOf('web1', container('ip=dhcp,ip6=auto')));
  expect(await find('web1')).toMatchObject({
    publicIps: [IPV4],
    unknownAddresses: { mayArrive: false },
  });
});

it('shows once an address that the config and the guest spell differently', async () => {
  const { create, find } = await openCluster({ timings: { bootMs: 0 } });
  await create(specOf('web1', vm('ip=dhcp,ip6=2001:DB8:0:0::05/64')));
  expect((await find('web1')).publicIps).toEqual([IPV4, '2001:db8::5']);
});

const TEMPORARY = '2001:db8::9d3c:11aa:5e01:77b2';
it.each([
  [['2001:db8::be24:11ff:fe00:1/64', `${TEMPORARY}/64`], '2001:db8::be24:11ff:fe00:1'],
  [['2001:db8::77/128', `${TEMPORARY}/64`], '2001:db8::77'],
  [[`${TEMPORARY}/64`, '2001:db8::1:2:3:4/64', 'fe80::1%4/64'], '2001:db8::1:2:3:4'],
])('puts the stable one of %j first', (cidrs, stable) => {
  const mac = 'bc:24:11:00:00:01';
  const listed = cidrs.map((cidr) => cidr.split('/'));
  const entries = listed.map(([ip, prefix]) => ({ 'ip-address': ip, prefix: Number(prefix) }));
  const interfaces = [{ 'hardware-address': mac, 'ip-addresses': entries }];
  expect(reportedFor({ mac, addresses: [] }, interfaces)).toEqual([stable, TEMPORARY]);
});
