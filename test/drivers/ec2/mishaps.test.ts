/** Creates that meet several mishaps at once. Each command is a process of its own. */
import { expect, test } from 'vitest';
import { recordChange } from '../../../src/engine/cloud/lag/driver.ts';
import { lagOf, sleep, withFleet, ZONE } from './support.ts';

const outcomesOf = ({ machines }) => machines.map((one) => one.failure?.message ?? one.status);

test('a machine stays finished when a process that had stalled tells of it as half made', () =>
  withFleet({ web: { external_ip: 'front' } }, async ({ apply, engine, plan }) => {
    await apply();
    const [{ target, found }] = (await plan()).actions;
    const driver = await engine.openClouds().driverFor(target);
    await recordChange(driver, { ...found, unfinished: true });
    expect(outcomesOf(await apply())).toEqual(['existing']);
  }));

test('the time in which a launch gets on is no part of an outage', () => {
  const network_interfaces = [0, 1].map((DeviceIndex) => ({ DeviceIndex, allocate_new_eip: true }));
  const faults = [
    { method: 'RunInstances', loseReply: true },
    { method: 'AssociateAddress', name: 'web-eth1', code: 'InternalError', times: 2 },
  ];
  return withFleet(
    { web: { availability_zone: ZONE, network_interfaces } },
    async ({ apply }) => expect(outcomesOf(await apply())).toEqual(['created']),
    { faults, lag: lagOf(50_000) },
  );
});

test('no late request takes off the address that a new machine finds on its interface', () =>
  withFleet(
    { web: {} },
    async ({ apply, cloud, destroy, instance, seed, writeMap }) => {
      const [NetworkInterfaceId] = seed({ interfaces: [{ zone: ZONE }] }).interfaces;
      const network_interfaces = [{ DeviceIndex: 0, NetworkInterfaceId, allocate_new_eip: true }];
      writeMap({ web: { availability_zone: ZONE, network_interfaces } });
      await apply();
      await destroy(['web']);
      cloud.configure({ faults: [{ method: 'DisassociateAddress', arrivesAfterMs: 10_000 }] });
      expect(outcomesOf(await apply())).toEqual(['created']);
      await sleep(10_000);
      expect(cloud.snapshot().addresses).toMatchObject([{ instanceId: instance('web').id }]);
    },
    // With this seed, the address is first read as on an interface with no instance.
    { seed: 4, lag: lagOf(4000, false) },
  ));

test('a create that fails releases the unused address which a killed destroy was to release', () =>
  withFleet(
    { web: { availability_zone: ZONE, external_ip: 'front' } },
    async ({ apply, cloud, command, read }) => {
      await apply({}, { killAt: 'RunInstances' });
      await sleep(60_000);
      const destroying = (engine) => engine.planner().destroy(read(), { releaseAddresses: true });
      await command(destroying, { killAt: 'CreateTags' });
      expect(cloud.snapshot().addresses).toHaveLength(1);
      await apply();
      expect(cloud.snapshot().addresses).toEqual([]);
    },
    { outOfStock: [ZONE] },
  ));

test('an instance that was renamed on destroy holds no address, whatever state a read shows', () =>
  withFleet(
    { web: { external_ip: 'front' } },
    async ({ apply, destroy }) => {
      await apply();
      await sleep(60_000);
      await destroy(['web']);
      await sleep(2000);
      expect(outcomesOf(await apply())).toEqual(['created']);
    },
    // With this seed, a read has the new name and the old state.
    {
      seed: 8,
      lag: { ...lagOf(60_000, false), tagsMs: 1000 },
      provider: { rename_on_destroy: true },
    },
  ));
