import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { SCRIPTS } from '../../src/cli/commands/completion/scripts.ts';
import { SITE } from '../cli/completion-site.ts';
import { CLI } from '../support/cli.ts';
import { onTestFinished } from '../support/concurrent.ts';
import { PYTHON } from '../support/python.ts';
import { scratchDirectory } from '../support/scratch.ts';

const SHELLS = {
  bash: { args: ['--norc', '-i'], setup: 'source ./script' },
  zsh: {
    args: ['-f', '-i'],
    setup: 'autoload compinit; compinit -uD; bindkey -e; source ./script',
  },
  fish: {
    args: ['--no-config', '-i'],
    setup: 'set fish_autosuggestion_enabled 0; source ./script',
  },
};

/** Resolves to a function that types a line with a tab in it, and gives the words that it became. */
async function openShell(shell) {
  const { args, setup } = SHELLS[shell];
  const home = scratchDirectory({ ...SITE, script: SCRIPTS[shell] });
  const bin = scratchDirectory();
  symlinkSync(CLI, join(bin, 'cloudctl'));
  const terminal = join(import.meta.dirname, '../support/terminal.py');
  const child = spawn(PYTHON, [terminal, '200', '50', shell, ...args], {
    cwd: home,
    env: {
      PATH: [bin, dirname(process.execPath), process.env.PATH].join(':'),
      HOME: home,
      TERM: 'xterm',
      SALT_CONFIG_DIR: home,
      METADATA_SERVER_DETECTION: 'none',
      AWS_EC2_METADATA_DISABLED: 'true',
    },
  });
  const closed = once(child, 'close');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await closed;
  });
  let screen = '';
  child.stdout.on('data', (chunk) => (screen += chunk));

  async function type(keys) {
    screen = '';
    // Ctrl-A goes to the start of the line, so that its words are printed and not run.
    child.stdin.write(`${keys}\x01printf '<%s>' \x05 end\r`);
    await expect.poll(() => screen, { timeout: 60_000 }).toContain('<end>');
    return /<(?:cloudctl|salt-cloud)>.*(?=<end>)/.exec(screen)?.[0];
  }
  child.stdin.write(`${setup}; alias salt-cloud=cloudctl; printf '<%s>' ready\r`);
  await expect.poll(() => screen, { timeout: 60_000 }).toContain('<ready>');
  return type;
}

describe.each(Object.keys(SHELLS))('at the prompt of %s', (shell) => {
  it('completes profiles under the alias, files, and the value after a flag', async () => {
    const type = await openShell(shell);
    expect(await type('salt-cloud -c "my site" -p w\t')).toBe(
      '<salt-cloud><-c><my site><-p><web-large>',
    );
    expect(await type('cloudctl validate -m fl\t')).toBe('<cloudctl><validate><-m><fleet.map>');
    expect(await type('cloudctl -c my\\ site -m my\\ site/maps/p\t')).toMatch(
      /<my site.maps.prod.yml>$/,
    );
    expect(await type('cloudctl --out=ya\t')).toBe('<cloudctl><--out=yaml>');
    expect(await type('cloudctl -f show_disk lab disk_n\tdb')).toBe(
      '<cloudctl><-f><show_disk><lab><disk_name=db>',
    );
  });
});
