import { execFile } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { beforeAll, expect, it } from 'vitest';
import { EXAMPLE } from '../drivers/plugins/support.ts';
import { ROOT } from '../support/cli.ts';
import { scratchDirectory } from '../support/scratch.ts';

const run = promisify(execFile);
const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));

let tarball;

beforeAll(async () => {
  const directory = mkdtempSync(join(tmpdir(), 'cloudctl-pack-'));
  tarball = await pack(directory);
  return () => rmSync(directory, { recursive: true });
}, 120_000);

/** Packs a copy without scripts: `prepare` would rebuild dist/ under the other tests. */
async function pack(cwd) {
  for (const entry of [...manifest.files, '.gitignore']) {
    cpSync(join(ROOT, entry), join(cwd, entry), { recursive: true });
  }
  writeFileSync(join(cwd, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  const { stdout } = await run('npm', ['pack', '--offline', '--json'], { cwd });
  return join(cwd, JSON.parse(stdout)[0].filename);
}

/** Needs no network, and leaves the package nothing to import but its declared dependencies. */
async function install() {
  const directory = scratchDirectory();
  await run('tar', ['-xzf', tarball, '--strip-components=1', '-C', directory]);
  for (const name of Object.keys(manifest.dependencies)) {
    const link = join(directory, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), link);
  }
  return directory;
}

it('gives a strict TypeScript program its client and the driver contract, with no other types installed', async () => {
  const program = `
    import { Client, DaemonError, type CloudEvent, type Run } from 'cloudctl';
    const client = new Client({ url: 'http://127.0.0.1:8090', token: 'a-token' });
    export const start = (): Promise<Run> => client.startRun({ map_name: 'vpn' });
    export const events = (): AsyncIterable<CloudEvent> => client.events();
    // @ts-expect-error The types are not \`any\`.
    export const misspelt = () => client.startRun({ mapname: 'vpn' });

    import type { ConformanceOptions } from 'cloudctl/conformance';
    import * as contract from 'cloudctl/driver';
    declare const opened: contract.Driver<{ size: string }>;
    const driver = contract.defineDriver({
      dialect: {
        providerKeys: ['url'],
        machineKeys: [],
        readProvider: () => ({ account: 'one', connection: { url: 'somewhere' } }),
        readMachine: () => ({ locations: [], addresses: [], onDestroy: {}, settings: { size: '' } }),
        readDestroyOptions: () => ({}),
      },
      async open({ connection }) {
        // @ts-expect-error The connection has the type that the dialect gave it.
        if (connection.uri) throw new contract.DriverError('credential', connection.url);
        return opened;
      },
    });
    // @ts-expect-error What only the engine needs is no part of the contract.
    export type Hidden = contract.MachineSpec['secrets'];
    export const options: ConformanceOptions = { driver, provider: {}, profile: {} };
    console.log(DaemonError.name, ...Object.keys(contract));
  `;
  const cwd = scratchDirectory({ 'program.mts': program });
  const installed = join(cwd, 'node_modules/cloudctl');
  mkdirSync(installed, { recursive: true });
  await run('tar', ['-xzf', tarball, '--strip-components=1', '-C', installed]);

  const tsc = join(ROOT, 'node_modules/.bin/tsc');
  await run(tsc, ['--strict', '--module', 'nodenext', 'program.mts'], { cwd });
  expect(await run(process.execPath, ['program.mjs'], { cwd })).toMatchObject({
    stdout: 'DaemonError ArgumentError CONTRACT_VERSION DriverError defineDriver\n',
  });
});

it('writes samples from its tarball, on which the commands that it suggests work', async () => {
  const home = scratchDirectory();
  mkdirSync(join(home, 'bin'));
  symlinkSync(join(await install(), manifest.bin.cloudctl), join(home, 'bin/cloudctl'));
  const env = {
    PATH: `${home}/bin:${process.env.PATH}`,
    HOME: home,
    SALT_CONFIG_DIR: home,
    METADATA_SERVER_DETECTION: 'none',
    AWS_EC2_METADATA_DISABLED: 'true',
  };
  const { stdout } = await run('cloudctl', ['init', "Ann's fleet"], { cwd: home, env });
  const script = stdout.match(/^ {2}(cd|cloudctl) .*/gm).join('\n');
  const tried = await run('sh', ['-ec', `${script}\ncloudctl validate -c .`], { cwd: home, env });
  expect(tried.stdout).toMatch(/vpn3:[^]*running[^]*is valid: 3 providers/);
});

it('creates the shipped map and checks a driver from its tarball, outside the checkout', async () => {
  const installed = await install();
  const home = scratchDirectory();
  const map = join(installed, 'maps/vpn.yml');
  const { stdout } = await run(
    join(installed, manifest.bin.cloudctl),
    ['--emulate', '-c', installed, '-m', map, '-P', '-y', '--out', 'json'],
    {
      cwd: home,
      env: {
        PATH: process.env.PATH,
        HOME: home,
        METADATA_SERVER_DETECTION: 'none',
        AWS_EC2_METADATA_DISABLED: 'true',
      },
    },
  );

  const running = { state: 'running', public_ips: [expect.any(String)] };
  expect(JSON.parse(stdout)).toMatchObject({ vpn1: running, vpn2: running, vpn3: running });

  const cwd = scratchDirectory(EXAMPLE);
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(installed, join(cwd, 'node_modules/cloudctl'));
  const report = await run(process.execPath, ['--test-reporter=tap', 'conformance.test.js'], {
    cwd,
  });
  expect(report.stdout).toMatch(/# pass 20\n# fail 0/);
});
