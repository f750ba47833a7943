import { describe, expect, it } from 'vitest';
import { withFunctions, ZONE } from '../../app/functions/support.ts';

const AT = 'region=europe-west4';
const EXTERNAL = { subnetwork: 'outer', external_ipv6: 'web-6' };
const INTERNAL = { subnetwork: 'inner', internal_ipv6: 'web-6' };

/** A project with a subnetwork of each kind: `outer`, `inner` and the IPv4-only `plain`. */
const withSubnetworks = (story) =>
  withFunctions(async (operator) => {
    const { f } = operator;
    await f('create_network name=net mode=custom internal_ipv6=true');
    await f(`create_subnetwork name=outer ${AT} network=net cidr=10.1.0.0/24 ipv6=external`);
    await f(`create_subnetwork name=inner ${AT} network=net cidr=10.2.0.0/24 ipv6=internal`);
    await f(`create_subnetwork name=plain ${AT} network=net cidr=10.3.0.0/24`);
    const createWeb = async (keys) => (await operator.create({ web: keys })).machines[0];
    return story({ ...operator, createWeb });
  });

const IPV4 = expect.stringMatching(/^[\d.]+$/);
const GLOBAL = expect.stringMatching(/^2001:db8:.*::$/);
const ULA = expect.stringMatching(/^fd20:.*::$/);

describe('a dual-stack machine', () => {
  it.each([
    [{ ...EXTERNAL, external_ipv6: 'ephemeral' }, [IPV4, GLOBAL], [IPV4], []],
    [{ ...INTERNAL, internal_ipv6: 'ephemeral' }, [IPV4], [IPV4, ULA], []],
    [{ ...EXTERNAL, external_ip: 'None' }, [GLOBAL], [IPV4], ['web-6']],
    [{ ...INTERNAL, internal_ip: 'web-4' }, [IPV4], [IPV4, ULA], ['web-4', 'web-6']],
  ])('with %j has both families, IPv4 first', (keys, publicIps, privateIps, reserved) =>
    withSubnetworks(async ({ createWeb, cloud }) => {
      expect((await createWeb(keys)).machine).toMatchObject({ publicIps, privateIps });
      const held = cloud.snapshot().addresses.map(({ name, status }) => `${name} ${status}`);
      expect(held.sort()).toEqual(reserved.map((name) => `${name} IN_USE`));
    }),
  );

  it('keeps its IPv4 tier apart from that of IPv6', () =>
    withSubnetworks(async ({ createWeb }) => {
      const web = await createWeb({ ...EXTERNAL, network_tier: 'STANDARD' });
      expect(web).toMatchObject({ status: 'created', warnings: [] });
    }));

  it('is not made of a spec without IPv6, even in such a subnetwork', () =>
    withSubnetworks(async ({ createWeb }) => {
      const { machine } = await createWeb({ subnetwork: 'outer' });
      expect(machine).toMatchObject({ publicIps: [IPV4], privateIps: [IPV4] });
    }));
});

describe.each([EXTERNAL, INTERNAL])('the static address of %j', (keys) => {
  const ipv6Of = ({ machine }) =>
    [...machine.publicIps, ...machine.privateIps].find((ip) => ip.includes(':'));

  it('survives a change of zone and a destroy, and goes only when asked', () =>
    withSubnetworks(async ({ createWeb, cloud, destroy, orphans, addresses }) => {
      cloud.configure({ outOfStock: [ZONE] });
      const moving = { ...keys, fallback_locations: ['europe-west4-b'] };
      const ip = ipv6Of(await createWeb(moving));
      await destroy(['web']);
      expect(await orphans()).toMatchObject([
        { standing: 'kept', resource: { name: 'web-6', ip, mark: { machine: 'web' } } },
      ]);

      expect(ipv6Of(await createWeb(moving))).toBe(ip);
      await destroy(['web'], { releaseAddresses: true });
      expect(addresses()).toEqual([]);
      expect(cloud.history().addresses).toHaveLength(1);
    }));

  it('is released after a definite failure', () =>
    withSubnetworks(async ({ createWeb, cloud, addresses }) => {
      cloud.configure({ outOfStock: [ZONE] });
      expect((await createWeb(keys)).failure.kind).toBe('no-capacity');
      expect([cloud.history().addresses.length, addresses()]).toEqual([1, []]);
    }));

  it('is found by its IP as Google writes it, and claimed once however it is spelled', () =>
    withSubnetworks(async ({ createWeb, cloud, destroy, select }) => {
      const ip = ipv6Of(await createWeb(keys));
      await destroy(['web']);
      const [{ address }] = cloud.snapshot().addresses;
      expect(address).toMatch(/:0:0$/);
      const byIp = (written) => ({ ...keys, [Object.keys(keys)[1]]: written });
      expect(ipv6Of(await createWeb(byIp(address)))).toBe(ip);
      expect(select({ a: byIp(address), b: byIp(ip) }).diagnostics).toMatchObject([
        { summary: 'Address claimed twice' },
      ]);
    }));
});

it.each([
  [{ ...EXTERNAL, subnetwork: 'plain' }, '"plain" in europe-west4 is IPV4_ONLY'],
  [{ ...EXTERNAL, subnetwork: 'inner' }, 'Use "internal_ipv6" in place of "external_ipv6"'],
  [{ ...INTERNAL, subnetwork: 'outer' }, 'Use "external_ipv6" in place of "internal_ipv6"'],
  [{ ...EXTERNAL, external_ipv6: 'four' }, 'europe-west4/four is IPv4, not IPv6'],
  [{ ...EXTERNAL, external_ip: 'six' }, 'europe-west4/six is IPv6, not IPv4'],
  [{ ...INTERNAL, internal_ipv6: 'six' }, 'is external, not internal'],
  [{ ...EXTERNAL, external_ipv6: '2001:db8::' }, 'has the IP 2001:db8::'],
])('reserves nothing for %j', (keys, message) =>
  withSubnetworks(async ({ createWeb, f, callsOf }) => {
    await f(`create_address name=four ${AT}`);
    await f(`create_address name=six ${AT} ip_version=ipv6 subnetwork=outer`);
    expect((await createWeb({ external_ip: 'new', ...keys })).failure.message).toContain(message);
    expect([callsOf('addresses.insert').length, callsOf('instances.insert')]).toEqual([2, []]);
  }),
);

it('counts IPv6 ranges against their own quota, and gives back the IPv4 address', () =>
  withSubnetworks(async ({ createWeb, cloud, addresses }) => {
    cloud.configure({ quotas: { STATIC_ADDRESSES: 1, STATIC_EXTERNAL_IPV6_ADDRESS_RANGES: 0 } });
    const { failure } = await createWeb({ ...EXTERNAL, external_ip: 'web-4' });
    expect(failure.message).toContain('STATIC_EXTERNAL_IPV6_ADDRESS_RANGES');
    expect([cloud.history().addresses.length, addresses()]).toEqual([1, []]);
  }));

describe('functions', () => {
  /** Bad arguments reject, and the cloud's refusal is a result. */
  const refusalOf = (call) =>
    call.then(
      ({ failure }) => failure?.message,
      ({ message }) => message,
    );

  it('keep the ephemeral IPv6 address of a machine', () =>
    withSubnetworks(async ({ createWeb, f }) => {
      const { machine } = await createWeb({ ...EXTERNAL, external_ipv6: 'ephemeral' });
      const [, address] = machine.publicIps;
      const line = `create_address name=kept ${AT} ip_version=ipv6 subnetwork=outer`;
      const kept = { address, extra: { status: 'IN_USE' } };
      expect((await f(`${line} address=${address}`)).result).toMatchObject(kept);
      expect((await f(line)).result).toMatchObject(kept);
      expect(await refusalOf(f(`create_address name=kept ${AT}`))).toContain('is IPv6, not IPv4');
    }));

  it('open a firewall to an IPv6 range', () =>
    withSubnetworks(async ({ f }) => {
      const { result } = await f('create_fwrule name=ssh allow=tcp:22 src_range=2001:db8::/32');
      expect(result.source_ranges).toEqual(['2001:db8::/32']);
    }));

  it('refuse what cannot work', () =>
    withSubnetworks(async ({ f }) => {
      await f('create_network name=bare mode=custom');
      const refusals = {
        [`create_address name=a ${AT} ip_version=ipv6`]: 'needs "subnetwork"',
        [`create_address name=a ${AT} subnetwork=outer`]: 'Only an address with ip_version=ipv6',
        [`create_address name=a ${AT} address=2001:db8::`]: 'needs ip_version=ipv6',
        [`create_address name=a ${AT} ip_version=ipv6 subnetwork=plain`]: 'no IPv6 range',
        [`create_address name=a ${AT} ip_version=ipv6 subnetwork=inner`]: 'not EXTERNAL',
        [`create_subnetwork name=a ${AT} network=bare cidr=10.0.0.0/24 ipv6=internal`]: 'no ULA',
        'create_network name=a mode=auto internal_ipv6=true': 'mode=custom',
        'create_fwrule name=a allow=tcp src_range=::/0,0.0.0.0/0': 'not both',
      };
      for (const [line, message] of Object.entries(refusals)) {
        expect(await refusalOf(f(line))).toContain(message);
      }
    }));
});
