import { expect, it } from 'vitest';
import { openSite } from '../support/cli.ts';

const zone = 'europe-west4-a';
const machines = (...names) => ({ instances: names.map((name) => ({ name, zone })) });

it('destroys what a hard map lacks, after saying so', async () => {
  const files = { cloud: 'enable_hard_maps: True', 'map.yml': 'node: [kept, new]' };
  const site = await openSite({ files, given: machines('kept', 'stray') });
  const { code, json, stderr } = await site.run('-m map.yml -H -P --out json', { input: 'y\n' });

  expect(code).toBe(0);
  expect(stderr).toContain("are set to be destroyed:\n  ('gce', 'gce', 'stray')\n");
  expect(stderr).toMatch(
    /Loses: machine stray, boot disk stray, .*\n +Keeps: nothing\n\nProceed\?/,
  );
  expect(json().stray).toEqual({ gce: { gce: { stray: true } } });
  expect(site.instances()).toEqual(['kept', 'new']);
});

it.each([
  ['a misspelt profile', { 'map.yml': 'node: [a]\nnod: [b]' }],
  ['a provider that cannot be listed', { 'cloud.providers.d/aws.conf': 'aws: {driver: linode}' }],
])('refuses a hard map beside %s', async (_title, trouble) => {
  const files = { cloud: 'enable_hard_maps: True', 'map.yml': 'node: [a]', ...trouble };
  const site = await openSite({ files, given: machines('b') });
  expect(await site.run('-m map.yml -H -y')).toMatchObject({ code: 2, stdout: '' });
  expect(site.instances()).toEqual(['b']);
});

it('says so when no name matches', async () => {
  const site = await openSite();
  const message = 'No machines were found to be destroyed\n';
  expect(await site.run('-d ghost')).toMatchObject({ code: 0, stdout: message });
  expect(await site.run('-d ghost --out json')).toMatchObject({
    stdout: '{}\n',
    stderr: `warning: No machine is named ghost.\n${message}`,
  });
});

it('reports a machine that would not go, and destroys the others', async () => {
  const instances = [
    { name: 'a', zone },
    { name: 'guarded', zone, deletionProtection: true },
  ];
  const site = await openSite({ given: { instances } });
  const { code, json } = await site.run('-d a guarded ghost -y --out json');

  expect(code).toBe(1);
  expect(json().gce.gce).toEqual({
    a: true,
    guarded: { Error: expect.stringMatching(/protect/i) },
  });
  expect(site.instances()).toEqual(['guarded']);
});

it('releases addresses only when asked to', async () => {
  const site = await openSite({
    given: {
      addresses: ['a', 'b'].map((name) => ({ name, region: 'europe-west4' })),
      instances: ['a', 'b'].map((name) => ({ name, zone, address: name })),
    },
  });
  expect(await site.run('-d a -y')).toMatchObject({ code: 0 });
  expect(await site.run('-d b -y --release-addresses')).toMatchObject({ code: 0 });
  expect(site.instances()).toEqual([]);
  expect(site.addresses()).toEqual(['a']);
});
