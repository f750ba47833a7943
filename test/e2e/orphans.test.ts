import { describe, expect, it } from 'vitest';
import { BACKENDS } from '../support/cli.ts';
import { callsOf, CREATE, exits, openFleet, readJson, REGION, until, ZONE } from './fleet.ts';

const refusal = (method, name) => ({ method, name, status: 403, reason: 'forbidden' });
const disksOf = (site) => site.cloud.snapshot().disks.map(({ name }) => name);

/** The address vm-01 is kept, vm-02 is a leftover, vm-03 is in use, and `foreign` is not ours. */
async function siteWithOrphans(backend) {
  const faults = [refusal('instances.insert', 'vm-02'), refusal('addresses.delete', 'vm-02')];
  const given = { addresses: [{ name: 'foreign', region: REGION }] };
  const site = await openFleet(3, { backend, given, cloud: { faults } });
  const { stderr } = await exits(1, site.run(CREATE));
  expect(stderr).toContain(
    `The address ${REGION}/vm-02 is reserved and unused, and may be billed.`,
  );
  await exits(0, site.run('-d vm-01 -y'));
  return site;
}

describe('what outlives a machine', () => {
  it.each(BACKENDS)('is listed, and deleted unnamed only if a leftover on %s', async (backend) => {
    const site = await siteWithOrphans(backend);
    const address = { kind: 'address', scope: REGION, provider: 'gce', ip: expect.any(String) };
    expect(await readJson(site, 'orphans')).toEqual([
      { ...address, name: 'vm-01', machine: 'vm-01', standing: 'kept' },
      { ...address, name: 'vm-02', machine: 'vm-02', standing: 'leftover' },
    ]);

    const { json, stderr } = await exits(
      0,
      site.run('orphans --delete --out json', { input: 'y\n' }),
    );
    expect(stderr).toMatch(/deleted:\n {2}address europe-west4\/vm-02 \(.*leftover\)\n\nProceed\?/);
    expect(stderr).toContain('Left 1 kept orphan');
    expect(json()).toMatchObject([{ name: 'vm-02', deleted: true, error: null }]);
    expect(site.addresses()).toEqual(['foreign', 'vm-01', 'vm-03']);

    const { stdout } = await exits(0, site.run('orphans --delete -y vm-01'));
    expect(stdout).toBe(`Deleted the address ${REGION}/vm-01.\n`);
    expect(site.addresses()).toEqual(['foreign', 'vm-03']);
  });

  it('stays after a no, a wrong name, a refusal or a failed listing', async () => {
    const site = await siteWithOrphans('local');
    await exits(0, site.run('orphans --delete', { input: 'n\n' }));
    for (const name of ['foreign', 'vm-03']) {
      const { stderr } = await exits(2, site.run(`orphans --delete -y vm-02 ${name}`));
      expect(stderr).toContain(`No orphan is named "${name}"`);
    }

    site.cloud.configure({ faults: [refusal('addresses.delete', 'vm-01')] });
    const { json } = await exits(1, site.run('orphans --delete -y vm-01 --out json'));
    expect(json()).toMatchObject([{ deleted: false, error: expect.stringContaining('vm-01') }]);
    expect((await readJson(site, 'orphans vm-01'))[0].standing).toBe('kept');

    site.cloud.configure({ faults: [refusal('addresses.aggregatedList')] });
    const failed = await exits(1, site.run('orphans'));
    expect(failed.stderr).not.toContain('no orphans');
    expect(site.addresses()).toEqual(['foreign', 'vm-01', 'vm-02', 'vm-03']);
  });

  it('needs its scope when two have one name, and a whole listing', async () => {
    const site = await openFleet(1, { keysOf: () => ({ ex_disk_auto_delete: false }) });
    await exits(0, site.run(CREATE));
    await exits(0, site.run('-d vm-01 -y'));

    site.cloud.configure({ unreachableZones: [ZONE] });
    const partial = await exits(1, site.run('orphans'));
    expect(partial.stdout).toMatch(/^KIND .*\naddress +europe-west4\/vm-01 .* gce +vm-01 +kept\n$/);
    expect(partial.stderr).toContain(ZONE);
    await exits(1, site.run('orphans --delete -y vm-01'));

    site.cloud.configure({ unreachableZones: [] });
    const { stderr } = await exits(2, site.run('orphans --delete -y vm-01'));
    expect(stderr).toContain(`gce/${ZONE}/vm-01 or gce/${REGION}/vm-01`);
    await exits(0, site.run(`orphans --delete -y ${ZONE}/vm-01`));
    expect(disksOf(site)).toEqual([]);
    expect(site.addresses()).toEqual(['vm-01']);
  });

  it.each(BACKENDS)('is no orphan while a live run holds it on %s', async (backend) => {
    const cloud = { faults: [{ method: 'instances.insert', hang: true }] };
    const site = await openFleet(1, { backend, cloud, files: { cloud: 'request_timeout: 600' } });
    site.spawn(CREATE);
    await until(() => expect(callsOf(site, 'instances.insert')).toHaveLength(1));
    expect(site.addresses()).toEqual(['vm-01']);
    expect(await readJson(site, 'orphans')).toEqual([]);
  });

  it('goes with it under delete_address and delete_boot_pd', async () => {
    const choices = { 'vm-01': { delete_address: true }, 'vm-02': { delete_boot_pd: true } };
    const keysOf = (name) => ({ ex_disk_auto_delete: false, ...choices[name] });
    const site = await openFleet(2, { keysOf });
    await exits(0, site.run(CREATE));

    const { stdout } = await exits(0, site.run('-d vm-01 vm-02 -P', { input: 'y\n' }));
    expect(stdout).toMatch(/Loses: machine vm-01, address vm-01 .*\n +Keeps: boot disk vm-01\n/);
    expect(stdout).toMatch(/Loses: machine vm-02, boot disk vm-02, .*\n +Keeps: address vm-02 /);
    expect(site.addresses()).toEqual(['vm-02']);
    expect(disksOf(site)).toEqual(['vm-01']);
  });
});
