import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT, runCli } from '../support/cli.ts';
import { scratchDirectory, writeFiles } from '../support/scratch.ts';

/** A block of YAML whose first line names its file. */
const FILE = /^```yaml\n# (\S+)\n([^]*?)^```$/gm;

it.each(['gce', 'ec2', 'proxmox'])(
  'creates and destroys the first machine of the %s guide on the emulator',
  async (cloud) => {
    const guide = readFileSync(join(ROOT, `docs/guides/${cloud}.md`), 'utf8');
    const [cwd, home] = [scratchDirectory(), scratchDirectory()];
    writeFiles(cwd, Object.fromEntries([...guide.matchAll(FILE)].map((match) => match.slice(1))));
    const env = { HOME: home, SALT_CONFIG_DIR: cwd, PVE_TOKEN: 'cli=secret' };
    // `doctor` takes no `--emulate`, since it checks the real credential.
    const commands = guide.match(/(?<=^cloudctl )(?!doctor)[^#\n]*[^#\s]/gm);
    expect(commands).toHaveLength(3);

    for (const command of commands) {
      const args = `${command} --emulate`;
      const { code, stdout, stderr } = await runCli(args, { cwd, env, input: 'y\n' });
      expect(code, `${command}\n${stderr}`).toBe(0);
      expect(stdout).toContain('web1');
      expect(stderr).not.toContain('warning');
    }
  },
  120_000,
);

it('saves and applies the plan of the CI guide, in two checkouts', async () => {
  const guide = readFileSync(join(ROOT, 'docs/guides/ci.md'), 'utf8');
  const files = Object.fromEntries([...guide.matchAll(FILE)].map((match) => match.slice(1)));
  const [plan, apply, ...others] = guide.match(/(?<=^cloudctl ).*/gm);
  expect(others).toEqual([]);
  // The emulated cloud lies in the home directory, which the two jobs therefore share.
  const env = { HOME: scratchDirectory() };
  const [first, second] = [scratchDirectory(files), scratchDirectory(files)];

  const planned = await runCli(plan.replace(/> .*/, '--emulate'), { cwd: first, env });
  expect(planned.stdout, planned.stderr).toMatch(/^\*\*Plan: 2 to create/);
  writeFiles(second, { 'plan.json': readFileSync(join(first, 'plan.json'), 'utf8') });

  writeFiles(second, { 'profiles/web.yml': files['profiles/web.yml'].replace('small', 'medium') });
  const refused = await runCli(`${apply} --emulate`, { cwd: second, env });
  expect(refused.code).toBe(2);
  expect(refused.stderr).toContain(/^```text\n([^`]*)/m.exec(guide)[1]);

  writeFiles(second, files);
  const applied = await runCli(`${apply} --emulate`, { cwd: second, env });
  expect(applied).toMatchObject({ code: 0, stderr: expect.stringContaining('2 created') });
}, 120_000);

it('rolls the image of the roll guide forward and back', async () => {
  const read = (name) => readFileSync(join(ROOT, `docs/guides/${name}.md`), 'utf8');
  const filesOf = (guide) => [...guide.matchAll(FILE)].map((match) => match.slice(1));
  const guide = read('roll');
  const providers = filesOf(read('ci')).filter(([name]) => name.startsWith('providers/'));
  const files = Object.fromEntries([...providers, ...filesOf(guide)]);
  // The emulated cloud takes seconds for each batch.
  files['maps/web.yml'] = files['maps/web.yml'].replace(/, web3.*\]/, ']');
  const options = { cwd: scratchDirectory(files), env: { HOME: scratchDirectory() }, input: 'y\n' };

  const outputs = [];
  for (const [, command, from, to] of guide.matchAll(/^cloudctl (.*)|^- (.*)\n\+ (.*)/gm)) {
    if (!command) {
      files['profiles/web.yml'] = files['profiles/web.yml'].replace(from, to);
      writeFiles(options.cwd, files);
      continue;
    }
    const { code, stdout, stderr } = await runCli(`${command} --emulate`, options);
    expect(code, `${command}\n${stderr}`).toBe(0);
    outputs.push(stdout + stderr);
  }
  // An emulation probes nothing, so its bad image reaches every machine. test/e2e/roll.test.ts has a real one.
  const told = [
    '\n2 created in',
    '2 to replace',
    'The canary leaves 1 machine',
    '\n1 replaced, 1 existing in',
    '\n2 replaced in',
    'web1',
    '\n2 replaced in',
  ];
  expect(outputs).toEqual(told.map((text) => expect.stringContaining(text)));
}, 120_000);
