import { describe, expect, it } from 'vitest';
import { BACKENDS, openSite } from '../support/cli.ts';

const zone = 'europe-west4-a';
const region = 'europe-west4';

/** The most machines that the cloud was creating at one moment. */
function peakInFlight({ instances }) {
  const inFlightAt = (time) =>
    instances.filter(({ requestedAt, runningAt }) => requestedAt <= time && time < runningAt);
  return Math.max(...instances.map(({ requestedAt }) => inFlightAt(requestedAt).length));
}

describe('the question', () => {
  const files = { 'map.yml': 'node: [b, old, a]' };
  const given = { instances: [{ name: 'old', zone, status: 'TERMINATED' }] };
  const plan =
    'The following virtual machines already exist:\n  old\n' +
    'The following virtual machines are set to be created:\n  b\n  a\n\nProceed? [N/y] ';

  it('stays out of JSON, and a yes goes ahead', async () => {
    const site = await openSite({ files, given });
    const { code, json, stderr } = await site.run('-m map.yml --out json', { input: 'Yes\n' });
    expect(code).toBe(0);
    expect(stderr).toContain(`${plan}... proceeding\n`);
    expect(json()).toMatchObject({
      a: { state: 'running' },
      old: { Message: 'Already exists, in state stopped.' },
    });
  });

  it('takes an empty line for a no, and the end of input for an error', async () => {
    const site = await openSite({ files, given });
    expect(await site.run('-m map.yml', { input: '\n' })).toMatchObject({ code: 0, stdout: plan });
    const { code, stderr } = await site.run('-m map.yml');
    expect(code).toBe(1);
    expect(stderr).toContain('Use -y');
    expect(site.instances()).toEqual(['old']);
  });
});

it('creates from a profile unasked, and takes a name that exists calmly', async () => {
  const site = await openSite({ given: { instances: [{ name: 'old', zone }] } });
  const { code, json } = await site.run('-p node old new --map-id shop --out json');
  expect(code).toBe(0);
  expect(json().old).toEqual({ Error: 'old already exists under gce:gce' });
  expect(json().new.extra.labels).toMatchObject({ 'cloudctl-map': 'shop' });
  expect(await site.run('-p nod x')).toMatchObject({ code: 2, stdout: '' });
});

describe('how many machines are made at once', () => {
  const cloud = { timings: { instanceMs: 500 } };
  const map = { 'map.yml': 'node: [a, b, c]' };

  it.each([
    ['one without -P', 'local', '', 1],
    ['all with parallel in the main file', 'local', 'parallel: True', 3],
    ...BACKENDS.map((name) => [`pool_size on ${name}`, name, 'parallel: True\npool_size: 2', 2]),
  ])('%s', async (_title, backend, main, peak) => {
    const site = await openSite({
      backend,
      cloud,
      files: { ...map, cloud: `assume_yes: True\n${main}` },
    });
    expect(await site.run('-m map.yml')).toMatchObject({ code: 0 });
    expect(site.instances()).toEqual(['a', 'b', 'c']);
    expect(peakInFlight(site.cloud.history())).toBe(peak);
  });
});

it.each(BACKENDS)('skips and reports the dependants of a failed machine on %s', async (backend) => {
  const map = `
node:
  - db: {size: n1-standard-3}
  - app: {requires: [db], external_ip: app-door}
  - proxy: {requires: [app]}
  - other
`;
  const site = await openSite({ backend, files: { 'map.yml': map } });
  const { code, json, stderr } = await site.run('-m map.yml -P -y --out json');

  expect(code).toBe(1);
  expect(json()).toMatchObject({
    db: { Error: expect.stringContaining('n1-standard-3') },
    app: { Error: expect.stringContaining('db') },
    proxy: { Error: expect.stringContaining('app') },
    other: { state: 'running' },
  });
  expect(stderr).toContain(`error: db: ${json().db.Error}`);
  expect(stderr).toContain('1 created, 1 failed, 2 skipped');
  expect(site.instances()).toEqual(['other']);
  expect(site.addresses()).toEqual([]);
});

it('uses a reserved IP as written, and fails only the machines that cannot have theirs', async () => {
  const map = `
node:
  - literal: {external_ip: 203.0.113.9}
  - unreserved: {external_ip: 203.0.113.10}
  - latecomer: {external_ip: taken}
`;
  const given = {
    addresses: [
      { name: 'door', region, address: '203.0.113.9' },
      { name: 'taken', region },
    ],
    instances: [{ name: 'holder', zone, address: 'taken' }],
  };
  const site = await openSite({ files: { 'map.yml': map }, given });
  const { code, json } = await site.run('-m map.yml -P -y --out json');

  expect(code).toBe(1);
  expect(json()).toMatchObject({
    literal: { public_ips: ['203.0.113.9'] },
    unreserved: { Error: expect.stringContaining('203.0.113.10') },
    latecomer: { Error: expect.stringContaining('holder') },
  });
  expect(site.instances()).toEqual(['holder', 'literal']);
  expect(site.addresses()).toEqual(['door', 'taken']);
});

it('refuses a deploy that lacks its key file and script, until --no-deploy turns it off', async () => {
  const site = await openSite({
    files: { 'map.yml': 'node:\n  - a: {deploy: True, script: missing}' },
  });
  const refused = await site.run('-m map.yml -y');
  expect(refused).toMatchObject({ code: 2, stdout: '' });
  expect(refused.stderr).toMatch(/google_compute_engine.*"missing".*--no-deploy/s);
  expect(site.instances()).toEqual([]);

  const { code, json } = await site.run('-m map.yml -y --no-deploy --out json');
  expect(code).toBe(0);
  expect(json().a).toMatchObject({ state: 'running' });
  expect(json().a).not.toHaveProperty('deployed');
  expect(json().a).not.toHaveProperty('Error');
});

it('gives a secret to the cloud and to nobody else', async () => {
  const secret = 'correct-horse-battery';
  const files = {
    cloud: 'env: {driver: env}',
    'cloud.profiles.d/vault.conf': 'vault: {extends: node, metadata: {motto: "sdb://env/MOTTO"}}',
  };
  const faults = [{ method: 'instances.insert', name: 'b', status: 400, message: `No: ${secret}` }];
  const site = await openSite({ files, cloud: { faults } });
  const { code, stdout, stderr } = await site.run('-p vault a b -P', { env: { MOTTO: secret } });

  expect(code).toBe(1);
  expect(stderr).toContain('No: [redacted]');
  expect(JSON.stringify(site.cloud.snapshot().instances)).toContain(secret);
  expect(stdout + stderr + JSON.stringify(await site.events())).not.toContain(secret);
});
