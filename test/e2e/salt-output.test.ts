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
  it('declines, creates, reruns, queries and destroys with the same output', async () => {
    const site = await openSite({ copyOf, cloud });
    const expectOutput = async (args, file, input) => {
      const { code, stdout, stderr } = await site.run(args, { input });
      expect(code, stderr).toBe(0);
      expect(steady(stdout)).toBe(steady(recorded(file)));
    };

    await expectOutput(MAP, 'map-declined.txt', 'n\n');
    expect(site.instances()).toEqual([]);

    const nodes = (await site.run(`${MAP} -P -y --out json`)).json();
    const recordedNodes = JSON.parse(recorded('map-create.json'));
    expect(Object.keys(nodes)).toEqual(Object.keys(recordedNodes));
    for (const [name, node] of Object.entries(nodes)) {
      const { Error: _noDeploy, ...saltNode } = recordedNodes[name];
      const withoutExtra = (one) => steady(JSON.stringify({ ...one, extra: {} }));
      expect(withoutExtra(node)).toBe(withoutExtra(saltNode));
      expect(Object.keys(node.extra).sort()).toEqual(Object.keys(saltNode.extra).sort());
    }

    await expectOutput(`${MAP} -P`, 'map-rerun.txt');
    await expectOutput('-Q', 'query.txt');
    await expectOutput('-Q --out json', 'query.json');
    await expectOutput('-Q --out yaml', 'query.yaml');
    expect((await site.run('-d relay3 --out yaml', { input: 'n\n' })).stdout).toBe('{}\n');
    await expectOutput('-d relay3', 'destroy-declined.txt', 'n\n');
    await expectOutput('-d relay3 -y', 'destroy.txt');
  });

  it("shows a map's missing machine as Absent", async () => {
    const site = await openSite({ copyOf, cloud });
    await site.run(`${MAP} -P -y relay1 relay2`);
    const { stdout } = await site.run(`${MAP} -Q`);
    // In the recording, relay1 had been stopped.
    const expected = recorded('map-query-one-absent.txt').replace('STOPPED', 'RUNNING');
    expect(steady(stdout)).toBe(steady(expected));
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
