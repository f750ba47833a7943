import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { warningsIn } from '../../../src/ansible/inventory/formats.ts';
import { printInventory } from '../../../src/ansible/inventory/print.ts';
import { PYTHON } from '../../support/python.ts';
import { scratchDirectory } from '../../support/scratch.ts';
import { machine, take } from './support.ts';

const PROXY = "ssh -W '[%h]:%p' -i '/keys/jump key' -p 22 -l root -- jump.example";

async function print(format) {
  const named = (name, fields) => machine(name, { profile: 'node', ...fields });
  const { inventory } = await take({
    main: 'inventory: {compose: {ansible_user: labels.user}}',
    profile: {
      ssh_username: 'ops',
      ssh_port: 2222,
      ssh_keyfile: '/keys/my key',
      gateway: { ssh_gateway: 'jump.example', ssh_gateway_key: '/keys/jump key' },
    },
    machines: [
      named('no'),
      named('line', { publicIps: [], privateIps: [], labels: { user: 'x' } }),
      named('user', { labels: { user: 'x\n  LocalCommand id' } }),
      named('jinja', { labels: { user: '{{ 7*7 }}' } }),
      named('{{ 7*7 }}\nHost *'),
    ],
  });
  return printInventory(inventory, format);
}

it('writes an ssh_config that ssh reads, into which no value can add a line', async () => {
  const text = await print('ssh_config');
  const file = join(scratchDirectory({ config: text }), 'config');
  const options = execFileSync('ssh', ['-G', '-F', file, 'no'], {
    encoding: 'utf8',
    stdio: 'pipe',
  });
  expect(options.split('\n')).toEqual(
    expect.arrayContaining([
      'hostname 203.0.113.1',
      'user ops',
      'port 2222',
      'identityfile /keys/my key',
      `proxycommand ${PROXY}`,
    ]),
  );
  expect(text.match(/^Host .*|LocalCommand/gm)).toEqual(['Host no']);
  expect(warningsIn(text, 'ssh_config').at(-2)).toMatch(/cannot hold.* jinja, user\.$/);
});

it('writes a roster that Python reads, with nothing for Jinja to act on', async () => {
  const input = await print('roster');
  const script = 'import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin), sys.stdout)';
  expect(JSON.parse(execFileSync(PYTHON, ['-c', script], { input, encoding: 'utf8' }))).toEqual({
    no: {
      host: '203.0.113.1',
      user: 'ops',
      port: 2222,
      priv: '/keys/my key',
      sudo: true,
      ssh_options: [`ProxyCommand="${PROXY}"`],
    },
  });
  expect(input).not.toMatch(/[{}]/);
});

it('tags no text that newer Ansible would then read as another type', async () => {
  const labels = { version: '1.10', switch: 'true', empty: '', day: '2026-01-02', role: 'db' };
  const { inventory } = await take({ machines: [machine('a', { labels })] });
  const lines = printInventory(inventory, 'yaml')
    .split('\n')
    .map((line) => line.trim());
  expect(lines).toEqual(
    expect.arrayContaining([
      "version: '1.10'",
      "switch: 'true'",
      "empty: ''",
      "day: '2026-01-02'",
      'role: !unsafe db',
    ]),
  );
});
