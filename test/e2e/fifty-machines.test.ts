import { expect, it } from 'vitest';
import { BACKENDS } from '../support/cli.ts';
import {
  callsOf,
  CREATE,
  describeConcurrently,
  exits,
  expectAnnouncedOnce,
  expectExactly,
  kill,
  openFleet,
  readJson,
  until,
  ZONE,
} from './fleet.ts';

const ZONES = [ZONE, 'europe-west4-b', 'europe-west4-c'];
const zoneOf = (name) => ZONES[(Number(name.slice(-2)) - 1) % ZONES.length];

describeConcurrently('fifty machines', () => {
  it.each(BACKENDS)('are finished by the same command after kill -9 on %s', async (backend) => {
    const site = await openFleet(50, { backend });
    const unanswered = [
      { method: 'instances.insert', takesEffect: true },
      { method: 'instances.insert', takesEffect: false },
      { method: 'addresses.insert', takesEffect: true },
      { method: 'addresses.insert', takesEffect: false },
    ];
    const faults = site.names
      .slice(26)
      .map((name, index) => ({ name, hang: true, ...unanswered[index % unanswered.length] }));
    site.cloud.configure({ faults });

    const first = site.spawn(CREATE);
    await until(() => expect(callsOf(site, 'instances.insert')).toHaveLength(38));
    await kill(first);
    expect(site.instances()).toHaveLength(32);

    const { json } = await exits(0, site.run(CREATE));
    expect(Object.keys(json()).sort()).toEqual(site.names);
    expectExactly(site, site.names);
    const requestIds = callsOf(site, 'instances.insert').map(({ requestId }) => requestId);
    expect(new Set(requestIds).size).toBe(50);
    expect(await readJson(site, 'runs')).toMatchObject([
      { status: 'succeeded', abandoned: false },
      { status: 'running', abandoned: true },
    ]);
  });

  it.each(BACKENDS)(
    'are made and destroyed with one call in twenty failing on %s',
    async (backend) => {
      const share = 0.05 / 3;
      const faultRates = { errorBefore: share, errorAfter: share, resetAfter: share };
      // Which calls chance picks depends on their order, so two lost replies are certain.
      const faults = ['addresses.insert', 'instances.insert'].map((method) => ({
        method,
        loseReply: true,
      }));
      const site = await openFleet(50, { backend, cloud: { faultRates, faults } });

      await exits(0, site.run(CREATE));
      expect(site.cloud.calls().byStatus.reset).toBeGreaterThanOrEqual(2);
      expectExactly(site, site.names);
      await expectAnnouncedOnce(site, site.names);

      await exits(0, site.run('-d -m map.yml -P -y --release-addresses'));
      expect(site.cloud.snapshot()).toMatchObject({ instances: [], addresses: [], disks: [] });
    },
  );

  const stockOut = { outOfStock: [ZONE], stockOutLeavesDisk: true };

  it.each(BACKENDS)('leave nothing behind in a zone out of stock on %s', async (backend) => {
    const keysOf = (name) => ({ location: zoneOf(name) });
    const site = await openFleet(50, { backend, cloud: stockOut, keysOf });

    const { json, stderr } = await exits(1, site.run(CREATE));
    expect(stderr).toContain('33 created, 17 failed');
    expect(json()['vm-01']).toEqual({ Error: expect.stringContaining(ZONE) });
    expectExactly(
      site,
      site.names.filter((name) => zoneOf(name) !== ZONE),
    );
    expect(await site.events('--tag', 'salt/cloud/*/failed')).toHaveLength(17);
  });

  it.each(BACKENDS)('move to fallback_locations with their addresses on %s', async (backend) => {
    const keysOf = (name) => ({
      location: zoneOf(name),
      fallback_locations: ZONES.filter((zone) => zone !== zoneOf(name)),
    });
    const site = await openFleet(50, { backend, cloud: stockOut, keysOf });

    await exits(0, site.run(CREATE));
    expectExactly(site, site.names);
    expect(site.cloud.history().addresses).toHaveLength(50);

    site.cloud.configure({ outOfStock: [] });
    site.cloud.clearCalls();
    await exits(0, site.run(CREATE));
    expect(callsOf(site, 'instances.insert')).toEqual([]);
  });
});
