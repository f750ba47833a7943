import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { nested } from '../../src/cli/render/outputters/nested.ts';
import { noPaint } from '../../src/cli/render/paint.ts';
import { openSite, ROOT } from '../support/cli.ts';
import { hasSharedData, sharedPath } from '../support/shared.ts';

const MAP = '-m cloud.maps.d/relay.conf';
const copyOf = join(ROOT, 'test/cases/new-named-addresses-in-three-zones');
const cloud = {
  images: [{ project: 'debian-cloud', name: 'debian-9-stretch-v20200420', family: 'debian-9' }],
};
const recorded = (name) => readFileSync(sharedPath('salt-output', name), 'utf8');

/** Without what the cloud chooses: ids, IPs, times, fingerprints and its default account. */
const steady = (text) =>
  text
    .replaceAll(/\d+-compute@developer\.gserviceaccount\.com/g, 'default')
    .replaceAll(/\d{12,}/g, 'ID')
    .replaceAll(/\d+(\.\d+){3}/g, 'IP')
    .replaceAll(/\d{4}-\d\d-\d\dT\S+/g, 'TIME')
    .replaceAll(/\S{11}=$/gm, 'FINGERPRINT');

/** The keys of a full node that docs/reference/salt-cloud.md lists: only salt-cloud's, and in both but unlike. */
const DIFFERENCES = {
  'map-create.txt': { gone: ['Error'], changed: ['labels', 'zone'] },
  'map-create.json': { gone: ['Error'], changed: ['labels', 'zone'] },
  'full-query.json': { gone: ['boot_disk'], changed: ['labels', 'zone'] },
  'show-instance.txt': { gone: [], changed: ['labels'] },
};

const blockOf = (key) => new RegExp(`^( +)${key}:\\n(\\1 .*\\n)*`, 'gm');
const replaceBlocks = (text, keys, by) =>
  keys.reduce((rest, key) => rest.replaceAll(blockOf(key), by(key)), text);

const STAKES = /^What is lost, and what is kept:\n(?: .*\n)+/m;
const KEYS_MARK = /^ +\|_\n +-+\n +key:\n +cloudctl-keys\n +value:\n(?: {22,}\S.*\n)?/gm;

function expectSameOutput(file, output) {
  const actual = output.replace(STAKES, '');
  const expected = recorded(file);
  const { gone, changed } = DIFFERENCES[file] ?? {};
  if (!changed) {
    expect.soft(steady(actual), file).toBe(steady(expected));
    return;
  }
  // The nested layout sorts keys, whose order inside `extra` is the API's.
  const asNested = (text) =>
    file.endsWith('.json') ? nested.render(JSON.parse(text), noPaint) : text;
  const comparable = (text) =>
    steady(replaceBlocks(text.replaceAll(KEYS_MARK, ''), changed, (key) => `${key}\n`));
  const wanted = replaceBlocks(asNested(expected), gone, () => '');
  expect.soft(comparable(asNested(actual)), file).toBe(comparable(wanted));
  expect
    .soft(asNested(actual), file)
    .toMatch(/labels:.*cloudctl-managed.*zone:.*name:\s+europe-west4-a/s);
}

/** Each machine's own events in order: how those of different machines interleave varies. */
const historyOf = (events, name) =>
  events.filter(({ tag, data }) => tag.startsWith('salt/') && data.name === name);

function expectSameStory(events, recordedEvents, name) {
  const stamp = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}$/);
  const expected = historyOf(recordedEvents, name).map(({ tag, data }) => ({
    tag,
    data: { ...data, _stamp: stamp, run: expect.any(String) },
  }));
  expect(historyOf(events, name)).toMatchObject(expected);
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
      expectSameOutput(file, stdout);
      expect(STAKES.test(stdout), file).toBe(stdout.includes('set to be destroyed'));
      if (file === 'map-create.json') {
        const { Error: _noDeploy, ...saltNode } = JSON.parse(recorded(file)).relay1;
        expect(Object.keys(JSON.parse(stdout).relay1)).toEqual(Object.keys(saltNode));
      }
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
