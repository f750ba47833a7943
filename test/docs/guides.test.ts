import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT, runCli } from '../support/cli.ts';
import { scratchDirectory, writeFiles } from '../support/scratch.ts';

/** A block of YAML whose first line names its file. */
const FILE = /^```yaml\n# (\S+)\n([^]*?)^```$/gm;

it.each(['gce', 'proxmox'])(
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
