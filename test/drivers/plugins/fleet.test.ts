/** Plugins in real processes: the command, the daemon and workers. */
import { execFile } from 'node:child_process';
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it, vi } from 'vitest';
import { openSite, ROOT } from '../../support/cli.ts';
import { startDaemon, startWorker } from '../../support/daemon.ts';
import { scratchDirectory, writeFiles } from '../../support/scratch.ts';
import {
  EXAMPLE,
  FOLDER_DRIVER,
  install,
  installExample,
  installVariant,
  labOf,
  manifestOf,
  tripwire,
} from './support.ts';

const PATIENCE = { timeout: 60_000, interval: 100 };

function npm(args, cwd) {
  const env = { PATH: process.env.PATH, HOME: scratchDirectory() };
  const flags = ['--offline', '--no-audit', '--no-update-notifier', '--json'];
  return promisify(execFile)('npm', [...args, ...flags], { cwd, env });
}

/** The manual's example behind an entry that needs a dependency, and its own copy of cloudctl/driver. */
async function installFromTarballs(directory) {
  const { exports } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const cloudctl = scratchDirectory({ 'package.json': manifestOf('cloudctl', { exports }) });
  for (const file of ['index', 'contract/errors', 'contract/functions']) {
    cpSync(join(ROOT, `dist/drivers/${file}.js`), join(cloudctl, `dist/drivers/${file}.js`));
  }
  const witness = scratchDirectory({
    'package.json': manifestOf('witness', { type: 'commonjs', cloudctl: undefined }),
    'index.js': 'module.exports = () => ({ pid: process.pid });',
  });
  const manifest = { exports: './main.js', dependencies: { witness: '1.0.0' } };
  const driver = scratchDirectory({
    ...EXAMPLE,
    'package.json': JSON.stringify({ ...JSON.parse(EXAMPLE['package.json']), ...manifest }),
    'main.js': `
      import witness from 'witness';
      import example from './index.js';
      export default {
        ...example,
        async open(provider, host) {
          const base = await example.open(provider, host);
          const create = async (...args) => ({ ...(await base.create(...args)), extra: witness() });
          return { ...base, create };
        },
      };`,
  });

  const shelf = scratchDirectory();
  const packed = JSON.parse((await npm(['pack', cloudctl, witness, driver], shelf)).stdout);
  writeFiles(directory, { 'package.json': '{}' });
  await npm(['install', ...packed.map(({ filename }) => join(shelf, filename))], directory);
}

it('runs a package from its tarball on a BullMQ worker, and one that lacks it says so', async () => {
  const lab = labOf(FOLDER_DRIVER);
  const map = 'lab:\n  - web1\nnode:\n  - db1:\n      requires: [web1]\n';
  const site = await openSite({ backend: 'redis', files: { ...lab.files, 'map.yml': map } });
  const elsewhere = scratchDirectory();
  cpSync(site.directory, elsewhere, { recursive: true });
  await installFromTarballs(site.directory);

  const lacking = await startWorker(site, { args: ['-c', elsewhere] });
  const missing = await site.run('-p lab web1');
  expect(missing.code).toBe(1);
  expect(missing.stdout + missing.stderr).toContain(`"${FOLDER_DRIVER}" is not installed`);

  const newer = manifestOf(FOLDER_DRIVER, { cloudctl: { contract: 2 } });
  install(elsewhere, FOLDER_DRIVER, { 'package.json': newer });
  await lacking.waitFor('stderr', /Reloaded the configuration/);
  const mismatched = await site.run('-p lab web1');
  expect(mismatched.code).toBe(1);
  expect(mismatched.stdout + mismatched.stderr).toMatch(/folder" .* version 2 .* has version 1/);
  expect(lab.machines()).toEqual([]);
  lacking.child.kill('SIGTERM');
  await lacking.finished;

  const worker = await startWorker(site);
  const result = await site.run('-m map.yml -P -y --out json');
  expect(result.code, result.stderr).toBe(0);
  expect(result.json().web1).toMatchObject({ size: 'large', extra: { pid: worker.child.pid } });
  expect([lab.machines(), site.instances()]).toEqual([['web1'], ['db1']]);
});

it('takes a package into a running daemon, where no request can choose code', async () => {
  const lab = labOf(FOLDER_DRIVER);
  const site = await openSite({ files: lab.files });
  const trap = tripwire('trap-driver');
  install(site.directory, 'trap-driver', trap.files);
  const daemon = await startDaemon(site);
  const post = (body, path = '/v1/runs') => daemon.request('POST', path, { body });

  const refused = await post({ map: 'lab: [web1]' });
  expect(refused.text).toContain(`${FOLDER_DRIVER}\\" is not installed`);

  installExample(site.directory);
  await daemon.waitFor('stderr', /Reloaded the configuration/);
  const { body } = await post({ map: 'lab: [web1]' });
  await vi.waitFor(async () => {
    const run = await daemon.request('GET', `/v1/runs/${body.id}`);
    expect(run.body.status).toBe('succeeded');
  }, PATIENCE);

  const driver = 'trap-driver';
  const create = { client: 'runner', fun: 'cloud.create', instances: 'web2' };
  for (const request of [
    [{ map: { lab: [{ web2: { driver } }] } }],
    [{ map: { lab: [{ web2: { provider: `lab:${driver}` } }] } }],
    [{ map: { providers: { own: { driver } }, own: ['web2'] } }],
    [{ profile: 'lab', names: ['web2'], overrides: { driver } }],
    [{ ...create, provider: 'lab', driver }, '/run'],
    [{ ...create, provider: `lab:${driver}` }, '/run'],
    [{ client: 'runner', fun: 'cloud.list_sizes', provider: driver }, '/run'],
  ]) {
    const { status, text } = await post(...request);
    expect([400, 404, 422], text).toContain(status);
  }
  expect(existsSync(trap.trace)).toBe(false);
  expect(lab.machines()).toEqual(['web1']);
});

it('calls the machines of a missing package unknown, and still lists the others', async () => {
  const site = await openSite({ files: labOf(FOLDER_DRIVER).files });
  expect((await site.run('-p node db1')).code).toBe(0);
  const [query, validation, doctor] = await Promise.all(
    ['-Q --out json', 'validate', 'doctor'].map((args) => site.run(args)),
  );
  expect([query.code, validation.code, doctor.code]).toEqual([1, 2, 1]);
  expect(query.stderr).toMatch(/"lab" could not be listed: .*driver-folder" is not installed/);
  expect(query.json().gce.gce).toHaveProperty('db1');
  expect(validation.stderr).toMatch(/providers\/lab.yml:2:\d+: error: Plugin cannot/);
  expect(doctor.stdout).toContain(`"${FOLDER_DRIVER}" is not installed`);
});

it('ends the command when a write hangs, although the package keeps the process busy', async () => {
  const timeouts = 'request_timeout: 1\noperation_timeout: 1\n';
  const site = await openSite({ files: { ...labOf('stuck-driver').files, cloud: timeouts } });
  installExample(site.directory);
  installVariant(site.directory, 'stuck-driver', {
    driver: 'create: () => new Promise(() => setInterval(() => {}, 1000))',
  });
  const { code, stdout, stderr } = await site.spawn('-p lab web1').finished;
  expect(code).toBe(1);
  expect(stdout + stderr).toMatch(/gave no answer in create[^]*may still carry the request out/);
});
