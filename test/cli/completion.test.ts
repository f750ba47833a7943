import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { complete } from '../../src/cli/commands/completion/complete.ts';
import { fromBash } from '../../src/cli/commands/completion/line.ts';
import { SCRIPTS } from '../../src/cli/commands/completion/scripts.ts';
import { SUBCOMMANDS } from '../../src/cli/commands/index.ts';
import { CLI, runCli } from '../support/cli.ts';
import { onTestFinished } from '../support/concurrent.ts';
import { PYTHON } from '../support/python.ts';
import { scratchDirectory } from '../support/scratch.ts';

const SITE = {
  'my site/providers/gce.yml': 'lab: {driver: gce, project: demo}',
  'my site/profiles/all.yml': 'web-large: {provider: lab}\ndatabase: {provider: lab}',
  'my site/maps/prod.yml': 'database: [db1]',
  'fleet.map': '',
};

/** The candidates at the end of the line, in which SITE stands for a configuration directory. */
async function offered(line) {
  const site = join(scratchDirectory(SITE), 'my site');
  const { candidates } = await complete(line.split(' ').map((word) => word.replace('SITE', site)));
  return candidates.map(({ word }) => word.replace(site, 'SITE'));
}

it.each([
  ['', SUBCOMMANDS.map(({ name }) => name)],
  ['--ass', ['--assume-yes']],
  ['serve --tls', ['--tls-cert', '--tls-key']],
  ['token ', ['create', 'list', 'revoke']],
  ['token create ci --role p', ['provision']],
  ['events --out=m', ['msgpack']],
  ['--out y', ['yaml']],
  ['--log-level w', ['warning']],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['-c SITE -p ', ['web-large', 'database']],
  ['--config-dir=SITE -Pyp w', ['web-large']],
  ['-cSITE --prof=d', ['database']],
  ['-c SITE -p database ', []],
  ['-c SITE/nowhere -p ', []],
  ['validate -c SITE -m ', ['SITE/maps/prod.yml']],
  ['-c SITE --list-sizes ', ['lab']],
  ['-f create_fw', ['create_fwrule']],
  ['-c SITE -f show_disk ', ['lab']],
  ['-f create_address lab name=a ', expect.arrayContaining(['region='])],
  ['-f create_address lab name=a na', []],
  ['-a reb', ['reboot']],
])('completes "%s"', async (line, expected) => {
  expect(await offered(line)).toEqual(expected);
});

it('puts together what bash has cut up', () => {
  expect(fromBash(['--config-dir', '=', '"my site"', '--out', '='])).toEqual([
    '--config-dir=my site',
    '--out=',
  ]);
});

it('prints the script of a shell that it knows', async () => {
  expect(await runCli('completion zsh')).toMatchObject({ code: 0, stdout: SCRIPTS.zsh });
  expect(await runCli('completion csh')).toMatchObject({ code: 2, stdout: '' });
});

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
