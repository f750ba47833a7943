import { expect, test } from 'vitest';
import { sleep } from '../simulation/clock.ts';
import { inStory, ZONE } from './support.ts';

const AT_INSERT = { killAt: 'instances.insert' };

test('a resumed create does not announce a stopped machine as created', () =>
  inStory(async (site) => {
    await site.create({ web: {} }, AT_INSERT);
    await sleep(10_000);
    await site.cloud.handle({
      method: 'POST',
      url: `/compute/v1/projects/demo/zones/${ZONE}/instances/web/stop`,
      headers: { authorization: 'Bearer emulator' },
      body: '',
    });

    const run = await site.create({ web: {} });
    expect(run.machines[0].failure.message).toBe(`It was created in ${ZONE}, but it is stopped.`);
  }));

test('part of a map does not rely on a machine that the cloud is still creating', () =>
  inStory(async (site) => {
    const map = { db: {}, web: { requires: ['db'], location: 'europe-west4-b' } };
    site.cloud.configure({ outOfStock: [ZONE] });
    await site.create(map, AT_INSERT);

    const run = await site.create(map, { names: ['web'] });
    expect(run.machines[0].failure.message).toMatch(/requires db, which is still starting/);
    expect(site.instances()).not.toContain('web');
  }));

test('a disk that could not be released stays on record through later attempts', () =>
  inStory(async (site) => {
    site.cloud.configure({
      outOfStock: [ZONE],
      stockOutLeavesDisk: true,
      unconfirmed: { existingDisk: 'refuse' },
      faults: [{ method: 'disks.delete', status: 403, times: Infinity }],
    });
    await site.create({ web: {} });
    await site.create({ web: {} });
    expect(await site.orphans()).toMatchObject([{ standing: 'leftover' }]);

    site.cloud.configure({ outOfStock: [], faults: [] });
    const run = await site.create({ web: {} });
    expect(run.status).toBe('succeeded');
  }));
