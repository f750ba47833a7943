import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load, YAML11_SCHEMA } from 'js-yaml';
import { expect, it } from 'vitest';
import { ROOT } from '../support/cli.ts';

const read = (...path) => readFileSync(join(ROOT, ...path), 'utf8');
const { services } = load(read('docker-compose.yml'), { schema: YAML11_SCHEMA });

function run([program, ...args]) {
  const env = { PATH: process.env.PATH, HOME: process.env.HOME };
  return spawnSync(program, args, { cwd: ROOT, env, encoding: 'utf8' });
}

const compose = [['docker', 'compose'], ['docker-compose']].find(
  (command) => run([...command, 'version']).status === 0,
);
const hasSystemd = run(['systemd-analyze', '--version']).status === 0;

it.skipIf(!compose)('docker-compose.yml is valid, and has the emulator only on request', () => {
  const servicesWith = (...flags) => {
    const { status, stdout, stderr } = run([...compose, ...flags, 'config', '--services']);
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    return stdout.trim().split('\n').sort();
  };
  expect(servicesWith()).toEqual(['daemon', 'redis', 'worker']);
  expect(servicesWith('--profile', 'emulator')).toEqual(Object.keys(services).sort());
});

it.skipIf(!hasSystemd)('the systemd unit is valid', () => {
  const { status, stderr } = run(['systemd-analyze', 'verify', 'docs/cloudctl.service']);
  expect(stderr).not.toContain('cloudctl');
  expect(status, stderr).toBe(0);
});
