import { stripVTControlCharacters } from 'node:util';
import { expect, it } from 'vitest';
import { openSite } from '../support/cli.ts';

const terminal = { columns: 100, rows: 30 };

it('shows live progress on a terminal, then a summary in place of the nodes', async () => {
  const files = { 'map.yml': 'node:\n  - a: {external_ip: door}\n  - b: {size: n1-standard-3}' };
  const site = await openSite({ files, cloud: { timings: { instanceMs: 1000 } } });
  const command = site.spawn('-m map.yml -P', { terminal, input: null });
  await command.waitFor('stdout', /Proceed\?/);
  command.child.stdin.write('y\n');
  const { code, stdout } = await command.finished;

  const screen = stripVTControlCharacters(stdout);
  const [{ address }] = site.cloud.snapshot().addresses;
  expect(code).toBe(1);
  expect(screen).toContain('1 failed, 1 working');
  expect(screen).toMatch(new RegExp(`a +created +europe-west4-a +${address} `));
  expect(screen).toMatch(/error: b: .*n1-standard-3.*\s+1 created, 1 failed in /);
  expect(screen).not.toContain('----------');
});

it('still prints the result on a terminal when a format is asked for', async () => {
  const site = await openSite();
  const { code, stdout } = await site.run('-p node a --out nested', { terminal, input: null });
  expect(code).toBe(0);
  expect(stripVTControlCharacters(stdout)).toMatch(/^a:\s+----------\s+_uuid:/m);
});

it('writes plain lines anywhere else', async () => {
  const site = await openSite();
  const { stderr } = await site.run('-p node a');
  expect(stderr).toMatch(/^(a: [a-z ]+\n)+a: created, [\d.]+\n1 created in \S+\n$/);
});
