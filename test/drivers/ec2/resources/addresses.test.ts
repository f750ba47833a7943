import { describe, expect, it } from 'vitest';
import { failureOf, inAccount, newWrite, REGION, sleep } from '../support.ts';
import { LAG, withLaggingFleet } from './support.ts';

const FRONT = { web: { external_ip: 'front' } };

describe('a named Elastic IP', () => {
  it('outlives its machine, serves the next, and goes with delete_address', () =>
    withLaggingFleet(FRONT, async ({ apply, destroy, truth, instance, writeMap, orphans }) => {
      expect(await apply()).toEqual({ web: 'created' });
      const [{ id, ip }] = truth().addresses;
      expect(instance('web').publicIp).toBe(ip);
      expect(await orphans()).toEqual([]);
      await destroy(['web']);
      expect(await orphans()).toMatchObject([{ resource: { name: 'front' }, standing: 'kept' }]);

      writeMap({ web: { external_ip: 'front', delete_address: true } });
      expect(await apply()).toEqual({ web: 'created' });
      expect(truth().addresses).toMatchObject([{ id, instanceId: instance('web').id }]);
      expect(await destroy(['web'])).toEqual({ web: 'destroyed' });
      expect(truth().addresses).toEqual([]);
      // Reads still show the released one.
      expect(await apply()).toEqual({ web: 'created' });
      expect(truth().addresses).toMatchObject([{ name: 'front', instanceId: instance('web').id }]);
    }));

  it.each([
    ['whose reply is lost', { loseReply: true }],
    ['that arrives late', { arrivesAfterMs: 12_000 }],
    ['that never arrives', { loseReply: true, takesEffect: false }],
    ['whose sender is killed', { arrivesAfterMs: 12_000 }, { killAt: 'AllocateAddress' }],
  ])('is made once by a request %s', (_, fault, fate) =>
    withLaggingFleet(
      FRONT,
      async ({ apply, truth, instance }) => {
        if (fate) await apply({}, fate);
        expect(await apply()).toEqual({ web: 'created' });
        await sleep(20_000);
        expect(truth().addresses).toMatchObject([{ instanceId: instance('web').id }]);
      },
      { faults: [{ method: 'AllocateAddress', ...fault }] },
    ),
  );

  it('is not doubled when a read hides that somebody has just made it', () =>
    withLaggingFleet(
      FRONT,
      async ({ apply, act, truth, instance }) => {
        const Tag = [{ Key: 'Name', Value: 'front' }];
        const TagSpecification = [{ ResourceType: 'elastic-ip', Tag }];
        const { allocationId } = act('AllocateAddress', { TagSpecification }, { lags: true });
        expect(await apply()).toEqual({ web: 'created' });
        expect(truth().addresses).toMatchObject([
          { id: allocationId, instanceId: instance('web').id },
        ]);
      },
      { lag: { ...LAG, isMonotonic: true } },
    ));

  it('is an error among namesakes, of which an IP or an id picks one', () =>
    withLaggingFleet(FRONT, async ({ apply, seed, truth, writeMap, instance }) => {
      seed({ addresses: [{ name: 'front' }, { name: 'front' }] });
      expect((await apply()).web).toMatch(/2 addresses in eu-west-1 are named front/);
      const [one, other] = truth().addresses;
      writeMap({ web: { external_ip: one.ip }, api: { external_ip: other.id } });
      expect(await apply()).toEqual({ web: 'created', api: 'created' });
      expect([instance('web').publicIp, instance('api').publicIp]).toEqual([one.ip, other.ip]);
    }));

  it('stops at the quota, of which the plan warns', () =>
    withLaggingFleet(
      { a: { external_ip: 'a' }, b: { external_ip: 'b' }, c: {} },
      async ({ apply, plan, truth }) => {
        expect((await plan()).warnings.join()).toMatch(/Quota ELASTIC_IPS .* falls short by 1/);
        expect(Object.values(await apply()).filter((outcome) => outcome !== 'created')).toEqual([
          expect.stringMatching(/AddressLimitExceeded.*Release an Elastic IP/),
        ]);
        expect(truth().instances).toHaveLength(2);
      },
      { quotas: { addresses: 1 } },
    ));
});

describe('an address that another holds', () => {
  it('is not taken from a bare interface, even while reads show it as free', () =>
    withLaggingFleet(
      FRONT,
      async ({ apply, seed, act, truth }) => {
        const { addresses, interfaces } = seed({
          addresses: [{ name: 'front' }],
          interfaces: [{}],
        });
        const association = { AllocationId: addresses[0], NetworkInterfaceId: interfaces[0] };
        act('AssociateAddress', association, { lags: true });
        expect((await apply()).web).toContain(`is held by ${interfaces[0]}`);
        expect(truth().addresses).toMatchObject([{ association: { interfaceId: interfaces[0] } }]);
      },
      { lag: { ...LAG, isMonotonic: true } },
    ));

  it.each([
    ['somebody else', { ...LAG, tagsMs: 4000 }],
    ['a run of another store', { ...LAG, tagsMs: 0 }],
  ])('is not released just after %s has associated it', (who, lag) =>
    inAccount(
      async ({ driver, open, seed, act, cloud }) => {
        const { addresses, instances } = seed({ addresses: [{}], instances: [{ name: 'vpn' }] });
        const [[id], [InstanceId]] = [addresses, instances];
        const ref = { kind: 'address', scope: REGION, name: id, id };
        let associating;
        if (who === 'somebody else') {
          act('AssociateAddress', { AllocationId: id, InstanceId }, { lags: true });
        } else {
          const { driver: other } = open();
          const machine = await other.find({ name: 'vpn', location: REGION });
          const address = await other.resources.find(ref);
          associating = other.addressing.floating.attach(machine, address, newWrite());
          await sleep(1000);
        }
        expect(await driver.resources.find(ref)).toMatchObject({ users: [] });
        const failure = await failureOf(driver.resources.release(ref, newWrite()));
        expect(failure.message).toMatch(/is held by vpn/);
        expect(cloud.snapshot().addresses).toMatchObject([{ instanceId: InstanceId }]);
        await associating;
      },
      { lag: { ...lag, isMonotonic: true } },
    ),
  );
});

describe('network interfaces', () => {
  it('get their Elastic IPs, and only those that the files keep outlive the machine', () =>
    withLaggingFleet({}, async ({ apply, destroy, seed, truth, writeMap }) => {
      const { interfaces } = seed({ interfaces: [{ subnet: 'main-a' }] });
      const network_interfaces = [
        {
          DeviceIndex: 0,
          subnetname: 'main-a',
          SecondaryPrivateIpAddressCount: 1,
          allocate_new_eips: true,
        },
        { DeviceIndex: 1, NetworkInterfaceId: interfaces[0], allocate_new_eip: true },
        {
          DeviceIndex: 2,
          Name: 'back',
          SourceDestCheck: false,
          delete_interface_on_terminate: false,
        },
      ];
      writeMap({ web: { size: 't3.large', network_interfaces } });
      const holders = () =>
        truth()
          .addresses.map(({ name, instanceId }) => instanceId && name)
          .toSorted();

      expect(await apply()).toEqual({ web: 'created' });
      expect(holders()).toEqual(['web-eth0', 'web-eth0-1', 'web-eth1']);
      await destroy(['web']);
      const left = truth().interfaces.toSorted((one) => (one.name ? 1 : -1));
      expect(left).toMatchObject([{ id: interfaces[0] }, { name: 'back', sourceDestCheck: false }]);

      await sleep(5000);
      expect(await apply()).toEqual({ web: 'created' });
      expect(holders()).toEqual(['web-eth0', 'web-eth0-1', 'web-eth1']);
      await destroy(['web']);

      // The address is still on the interface that the files named.
      writeMap({ api: { external_ip: 'web-eth1' } });
      await sleep(5000);
      expect(await apply()).toEqual({ api: 'created' });
      await destroy(['api'], { releaseAddresses: true });
      expect(new Set(truth().interfaces.map(({ id }) => id))).toEqual(
        new Set(left.map(({ id }) => id)),
      );
      expect(truth().addresses).toHaveLength(2);
    }));

  it('keep a fixed IP from the machines for which its own waits', () =>
    withLaggingFleet(
      { first: {}, fixed: { internal_ip: '127.32.0.4', requires: ['first'] } },
      async ({ apply, instance, truth }) => {
        expect(await apply()).toEqual({ first: 'created', fixed: 'created' });
        expect(instance('fixed').privateIp).toBe('127.32.0.4');
        expect(truth().interfaces).toHaveLength(2);
      },
      { profile: { subnetname: 'main-a' } },
    ));
});
