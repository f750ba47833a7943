import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { load, YAML11_SCHEMA } from 'js-yaml';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ROOT, spawnCli } from '../support/cli.ts';
import { freePort, startRedis } from '../support/redis.ts';
import { scratchDirectory, writeFiles } from '../support/scratch.ts';

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const { services } = load(read('docker-compose.yml'), { schema: YAML11_SCHEMA });

describe('docker-compose.yml', () => {
  it('publishes only the daemons, and those on loopback', () => {
    const published = Object.entries(services).flatMap(([name, { ports = [] }]) =>
      ports.map((port) => `${name} ${port}`),
    );
    expect(published).toEqual([
      'daemon 127.0.0.1:8090:8090',
      'emulated-daemon 127.0.0.1:8091:8090',
    ]);
  });

  it('runs the real services as it does the emulated ones, on a store of their own', () => {
    for (const name of ['daemon', 'worker']) {
      const [real, emulated] = [services[name], services[`emulated-${name}`]];
      expect(real.command).toBe(emulated.command);
      expect(real.environment.CLOUDCTL_REDIS_URL).not.toBe(emulated.environment.CLOUDCTL_REDIS_URL);
    }
    expect(services.daemon.environment).toMatchObject(services.worker.environment);
    expect(services.daemon.volumes).toEqual(services.worker.volumes);
  });

  it('creates the shipped map with no account, when its services run as plain processes', async () => {
    const { start, hosts } = await standInForDocker();
    await start('emulator').waitFor('stdout', /listening/);
    const daemon = start('emulated-daemon');
    const { replicas } = services['emulated-worker'].deploy;
    const workers = Array.from({ length: replicas }, () => start('emulated-worker'));
    await daemon.waitFor('stdout', /listening/);
    const made = await start('emulated-daemon', 'token create me --role admin').finished;
    const token = made.stdout.trim();
    await Promise.all(workers.map((worker) => worker.waitFor('stderr', /is ready/)));

    const post = async (body) => {
      const response = await fetch(`http://${hosts.daemon}/v1/runs`, {
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
        method: 'POST',
        body: JSON.stringify(body),
      });
      return response.json();
    };
    // The secret is sealed by the daemon, so the workers must have its key.
    const map = `${read('maps/vpn.yml')}      metadata: {password: sealed-in-the-store}\n`;
    const created = { status: 'created' };
    expect(await post({ map, wait: true })).toMatchObject({
      status: 'succeeded',
      machines: { vpn1: created, vpn2: created, vpn3: created },
    });
    const { actions } = await post({ map, dry_run: true });
    expect(actions.map(({ action }) => action)).toEqual(['keep', 'keep', 'keep']);

    const hybrid = await post({ map: read('maps/hybrid.yml'), wait: true });
    expect(hybrid).toMatchObject({
      status: 'succeeded',
      machines: { app1: created, edge1: created },
    });

    const refusal = await post({ map: `${map}      script: ./run.sh\n` });
    expect(refusal).toMatchObject({
      status: 422,
      diagnostics: [{ summary: 'Not allowed in a request' }],
    });

    const [, , ...probe] = services['emulated-daemon'].healthcheck.test;
    const here = probe.map((arg) => arg.replace('127.0.0.1:8090', hosts.daemon));
    expect(spawnSync(process.execPath, here, { env: {} }).status).toBe(0);

    for (const { child, finished } of [daemon, ...workers]) {
      child.kill('SIGTERM');
      const { code, stdout, stderr } = await finished;
      expect(stdout).not.toContain('cloudctl_');
      expect(code, stderr).toBe(0);
      expect(stderr).not.toMatch(/appendonly|noeviction/);
    }
  });
});

/**
 * Starts Redis as the file does, and gives a way to start its other services. A container becomes a
 * folder, and a service's name and port become a free port on loopback.
 */
async function standInForDocker() {
  const [, ...redisFlags] = services.redis.command.replace('/data', scratchDirectory()).split(' ');
  // The helper's own default must not stand in for the file's.
  const redis = await startRedis({ args: ['--appendonly', 'no', ...redisFlags] });
  onTestFinished(() => redis.stop());
  const ports = { emulator: await freePort(), daemon: await freePort() };
  const hosts = { emulator: `127.0.0.1:${ports.emulator}`, daemon: `127.0.0.1:${ports.daemon}` };
  const namedVolumes = scratchDirectory();

  const localise = (text) =>
    text
      .replace('redis:6379', `127.0.0.1:${redis.port}`)
      .replace('emulator:8089', hosts.emulator)
      .replace('--host 0.0.0.0', '--host 127.0.0.1')
      .replace('--port 8089', `--port ${ports.emulator}`)
      .replace('--port 8090', `--port ${ports.daemon}`);

  function mount(root, volume) {
    const [source, target] = volume.split(':');
    if (source.startsWith('.')) {
      const names = readdirSync(join(ROOT, source));
      const files = names.filter((name) => statSync(join(ROOT, source, name)).isFile());
      const copies = files.map((name) => [name, localise(read(source, name))]);
      writeFiles(join(root, target), Object.fromEntries(copies));
      return;
    }
    mkdirSync(join(namedVolumes, source), { recursive: true });
    mkdirSync(dirname(join(root, target)), { recursive: true });
    symlinkSync(join(namedVolumes, source), join(root, target));
  }

  function start(name, command = services[name].command) {
    const { environment = {}, volumes = [] } = services[name];
    const root = scratchDirectory();
    for (const volume of volumes) mount(root, volume);
    const variables = Object.entries(environment).map(([variable, value]) => [
      variable,
      value.startsWith('/') ? join(root, value) : localise(value),
    ]);
    return spawnCli(localise(command), { env: Object.fromEntries(variables) });
  }

  return { start, hosts };
}
