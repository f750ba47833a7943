import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { CLI, ROOT, runCli } from '../support/cli.ts';
import { scratchDirectory } from '../support/scratch.ts';

/** A block of commands, and the lines of their output if the page shows any. */
const STEP = /^```sh\n([^]*?)^```\n(?:\n```text\n([^]*?)^```)?/gm;

it('runs every command of the tour, and prints what the page shows', async () => {
  const [cwd, home, bin] = [scratchDirectory(), scratchDirectory(), scratchDirectory()];
  symlinkSync(CLI, join(bin, 'cloudctl'));
  const env = { HOME: home, PATH: `${bin}:${process.env.PATH}`, SALT_CONFIG_DIR: cwd };
  const steps = [...readFileSync(join(ROOT, 'docs/tour.md'), 'utf8').matchAll(STEP)];
  expect(steps.length).toBeGreaterThan(5);

  for (const [, commands, shown] of steps) {
    const { code, stdout } = await runCli([], {
      cwd,
      env,
      shell: `set -e; exec 2>&1\n${commands}`,
    });
    expect(code, `${commands}\n${stdout}`).toBe(0);
    for (const line of shown?.trimEnd().split('\n') ?? []) {
      expect(stdout.split('\n')).toContain(line);
    }
  }
}, 120_000);
