import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { explainMissingMode, explainStraySubcommand } from '../../src/cli/salt/stray-subcommand.ts';
import { openSite, runCli } from '../support/cli.ts';
import { scratchDirectory } from '../support/scratch.ts';

it.each([
  ['plna', 'Did you mean "plan"?'],
  ['plna -d web1 -y', 'Did you mean "plan"?'],
  ['Plan -m map.yml', 'Did you mean "plan"?'],
  ['--emulate plan -d web1', 'A subcommand comes first'],
])('refuses "%s", which was meant to change nothing', (line, message) => {
  expect(() => explainStraySubcommand(line.split(' '))).toThrow(message);
});

it.each([
  ['valdiat -p web', 'Did you mean "validate"?'],
  ['tokens create ci --role read', 'Did you mean "token"?'],
  ['-c plans -y aply -p web', 'Did you mean "apply"?'],
  ['--emulate backup -p web', 'A subcommand comes first'],
])('points out the subcommand in "%s"', (line, message) => {
  expect(explainStraySubcommand(line.split(' '))).toContain(message);
});

it.each([
  '-p web server',
  '-yd plan',
  '--prof worker worker',
  '-c logs -m plan',
  'worker1 -p web',
  'web server -p web',
  '-y -- server',
])('leaves the names in "%s" alone', (line) => {
  expect(explainStraySubcommand(line.split(' '))).toBeUndefined();
});

it('guesses more boldly where there is nothing to act on', () => {
  expect(explainMissingMode(['recon'])).toContain('Did you mean "reconcile"?');
  expect(explainMissingMode(['db1'])).toContain('Say what to do');
});

it('suggests the subcommand whose flags were typed', async () => {
  const { code, stderr } = await runCli('tokens create ci --role read');
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('mean "token"') });
});

it('creates a machine whose name comes first and is close to a subcommand', async () => {
  const site = await openSite();
  const { code, stderr } = await site.run('server -p node');
  expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringContaining('mean "serve"') });
  expect(site.instances()).toEqual(['server']);
});

it.each(['profiles/mine.yml', 'cloud.providers'])('writes no sample beside %s', async (file) => {
  const cwd = scratchDirectory({ [file]: 'mine' });
  const { code, stderr } = await runCli('init', { cwd });
  expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining('Nothing was') });
  expect(readdirSync(cwd)).toEqual([file.split('/')[0]]);
  expect(readFileSync(join(cwd, file), 'utf8')).toBe('mine');
});
