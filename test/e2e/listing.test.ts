import { describe, expect, it } from 'vitest';
import { openSite } from '../support/cli.ts';

const files = { 'map.yml': 'node: [near, far]' };
const given = {
  instances: [
    { name: 'near', zone: 'europe-west4-a' },
    { name: 'far', zone: 'us-central1-a' },
  ],
};

it('never takes a failed listing for an empty one', async () => {
  const faults = [{ method: 'instances.aggregatedList', status: 403, times: 100 }];
  const site = await openSite({ files, given, cloud: { faults } });
  for (const args of ['-Q', '-m map.yml -y', '-d near -y']) {
    const { code, stdout, stderr } = await site.run(args);
    expect(code, args).toBe(1);
    expect(stderr).toMatch(/^error: .*gce/m);
    expect(stdout).not.toContain('No machines were found');
  }
  expect(site.cloud.calls().byMethod).not.toHaveProperty(['instances.insert']);
});

it('prints what a partial listing knows, and calls the rest unknown', async () => {
  const site = await openSite({ files, given, cloud: { unreachableZones: ['us-central1-a'] } });
  const { code, json, stderr } = await site.run('-Q -m map.yml --out json');
  expect(code).toBe(1);
  expect(json().gce.gce).toMatchObject({ near: { state: 'RUNNING' }, far: 'Unknown' });
  expect(stderr).toContain('us-central1-a');

  expect(await site.run('-m map.yml -y')).toMatchObject({ code: 1 });
  expect(site.cloud.calls().byMethod).not.toHaveProperty(['instances.insert']);
});

it('shows and reports two machines of one name', async () => {
  const instances = given.instances.map(({ zone }) => ({ name: 'twin', zone }));
  const site = await openSite({ given: { instances } });
  const { json, stderr } = await site.run('-Q --out json');
  expect(Object.keys(json().gce.gce).sort()).toEqual(['twin@europe-west4-a', 'twin@us-central1-a']);
  expect(stderr).toContain('2 machines are named twin');
});

describe('a result larger than a pipe holds', () => {
  const instances = Array.from({ length: 600 }, (_, n) => ({
    name: `machine-${n}`,
    zone: 'europe-west4-a',
  }));
  const query = async (shell) =>
    (await openSite({ given: { instances } })).run('-Q --out json', { shell });

  it('arrives whole at a slow reader', async () => {
    const { code, json } = await query('"$@" | (read -r first; sleep 0.5; echo "$first"; cat)');
    expect(code).toBe(0);
    expect(Object.keys(json().gce.gce)).toHaveLength(600);
  });

  it('ends quietly when the reader leaves', async () => {
    expect(await query('"$@" | head -1')).toMatchObject({ code: 0, stdout: '{\n', stderr: '' });
  });

  it('is a failure when it cannot be written', async () => {
    const { code, stderr } = await query('"$@" 1<cloud.profiles.d/node.conf');
    expect(code).toBe(1);
    expect(stderr).toContain('Cannot write the output');
  });
});
