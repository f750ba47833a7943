import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { openSite, ROOT } from '../support/cli.ts';
import { hasSharedData, sharedPath } from '../support/shared.ts';

const MAP = '-m cloud.maps.d/relay.conf';
const copyOf = join(ROOT, 'test/cases/new-named-addresses-in-three-zones');
const cloud = {
  images: [{ project: 'debian-cloud', name: 'debian-9-stretch-v20200420', family: 'debian-9' }],
};
const recorded = (name) => readFileSync(sharedPath('salt-output', name), 'utf8');

/** Ids and IPs are the cloud's choice. */
const steady = (text) => text.replaceAll(/\d{12,}/g, 'ID').replaceAll(/\d+(\.\d+){3}/g, 'IP');

const comparable = (file, text) => steady(text);
const DIFFERENCES = {};

/** Each machine's own events in order: how those of different machines interleave varies. */
const storyOf = (events, name) =>
  events.filter(({ tag, data }) => tag.startsWith('salt/') && data.name === name);

function expectSameStory(events, recordedEvents, name) {
  const stamp = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}$/);
  const expected = storyOf(recordedEvents, name).map(({ tag, data }) => ({
    tag,
    data: { ...data, _stamp: stamp, run: expect.any(String) },
  }));
  expect(storyOf(events, name)).toMatchObject(expected);
}

describe.skipIf(!hasSharedData)('the recorded salt-cloud session', () => {
  it('gives the same output for every command', { timeout: 180_000 }, async () => {
    const files = { cloud: 'query.selection: [id, state, public_ips]' };
    const site = await openSite({ copyOf, cloud, files });
    for (const { stdout: file, args, stdin: input, exit } of JSON.parse(
      recorded('commands.json'),
    )) {
      // That one recording began from an empty cloud again.
      const where = file === 'map-create.json' ? await openSite({ copyOf, cloud }) : site;
      const { code, stdout, stderr } = await where.run(args, { input });
      expect(code, stderr).toBe(exit);
      const expected = DIFFERENCES[file]?.(recorded(file)) ?? recorded(file);
      expect.soft(comparable(file, stdout), file).toEqual(comparable(file, expected));
    }
  });

  it('asks before an action, and keeps a question out of a parsed result', async () => {
    const given = { instances: [{ name: 'relay1', zone: 'europe-west4-a' }] };
    const site = await openSite({ copyOf, cloud, given });
    expect(await site.run('-a stop relay1', { input: 'n\n' })).toMatchObject({
      code: 0,
      stdout:
        'The following virtual machines are set to be actioned with "stop":\n  relay1\n\nProceed? [N/y] ',
    });
    expect((await site.run('-d relay1 --out yaml', { input: 'n\n' })).stdout).toBe('{}\n');
    expect(site.cloud.snapshot().instances).toMatchObject([{ status: 'RUNNING' }]);
  });

  it('fires the same events, in the same order', async () => {
    const site = await openSite({ copyOf, cloud });
    await site.run(`${MAP} -P -y`);
    const creation = await site.events();
    for (const name of ['relay1', 'relay2', 'relay3']) {
      expectSameStory(creation, JSON.parse(recorded('events-create.json')), name);
    }

    await site.run('-d relay3 -y');
    // salt-cloud also announces the deletion of a disk that had gone with its machine.
    const ofMachine = JSON.parse(recorded('events-destroy.json')).slice(0, 2);
    expectSameStory(await site.events('--from', creation.at(-1).id), ofMachine, 'relay3');
  });
});
