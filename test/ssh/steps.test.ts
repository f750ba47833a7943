import { chmodSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { afterAll, describe, expect, test, vi } from 'vitest';
import { DeployError } from '../../src/ssh/deploy.ts';
import { generateKeyPair } from '../../src/ssh/minion-keys.ts';
import { scratchDirectory, writeFiles } from '../support/scratch.ts';
import { hasAccounts, hasTerminals, PASSWORD, startSshd } from '../support/sshd.ts';
import { failureOf, keys, machineOn, ownSshd, relayTo } from './support.ts';

const sshd = await startSshd();
afterAll(() => sshd.stop());

/** Stands in for bootstrap-salt, and says so: keeps its arguments and the files that it is given. */
const BOOTSTRAP = `# bootstrap-salt
printf '%s\\n' "$@" | sed "s|^$(dirname "$OUT")/[^/]*/[^/]*|TMP|" > "$OUT/args"
cp -Rp "$2" "$OUT/given"`;
const AWKWARD = `a 'b' "c" $(touch d) \`e\` \\ ; * é\nf`;
const ENDLESS = 'echo started; while sleep 1; do echo; done';
const modeOf = (...path) => statSync(join(...path)).mode & 0o777;

describe('a deploy', () => {
  test('hands the script its keys and configuration over one connection, and leaves nothing', async () => {
    const own = await ownSshd();
    const machine = machineOn(own);
    const minion = { id: 'web1', master: 'salt', texts: ['yes', '010', '1:30', AWKWARD] };
    await machine.deploy(`${BOOTSTRAP}\necho installed`, {
      install: { minion, grains: { role: 'web' } },
    });

    const given = join(machine.out, 'given');
    expect(readdirSync(given).sort()).toEqual([
      'deploy.sh',
      'grains',
      'minion',
      'minion.pem',
      'minion.pub',
      'private',
    ]);
    expect([modeOf(given), modeOf(given, 'minion.pem')]).toEqual([0o700, 0o600]);
    expect(machine.read('given/minion.pem')).toBe(keys.privateKey);
    expect(machine.read('given/minion.pub')).toBe(keys.publicKey);
    expect(load(machine.read('given/minion'))).toEqual(minion);
    expect(machine.read('given/minion')).toMatch(/'yes'\n.*'010'\n.*'1:30'/);
    expect(machine.read('given/grains')).toBe('role: web\n');
    expect(machine.read('args')).toBe('-c\nTMP\n');
    expect(machine.output).toBe('installed\n');
    expect(machine.leftovers()).toEqual([]);
    expect(own.logins()).toBe(1);
  });

  test('makes a master with its minions pre-seeded, and keeps all but secrets with keep_tmp', async () => {
    const machine = machineOn(sshd);
    const masterKeys = await generateKeyPair(2048);
    const masterSignPubFile = join(scratchDirectory({ sign: 'signing key' }), 'sign');
    await machine.deploy(BOOTSTRAP, {
      keepTmp: true,
      script: { args: "-P stable '3007 1'" },
      install: {
        master: { syndic_master: 'top' },
        makeMinion: false,
        forceMinionConfig: true,
        masterSignPubFile,
      },
      request: { masterKeys, preseed: { 'db1.example': keys.publicKey } },
    });

    expect(machine.read('args').replaceAll('\n', '|')).toBe(
      '-c|TMP|-F|-S|-M|-N|-K|-k|TMP/preseed-minion-keys|-P|stable|3007 1|',
    );
    expect(machine.read('given/master.pem')).toBe(masterKeys.privateKey);
    expect(machine.read('given/master')).toBe('syndic_master: top\n');
    expect(machine.read('given/preseed-minion-keys/db1.example')).toBe(keys.publicKey);
    expect(machine.leftovers().join(' ').replaceAll('TMP/', '')).toBe(
      'TMP deploy.sh master master.pub master_sign.pub minion minion.pub preseed-minion-keys preseed-minion-keys/db1.example',
    );
  });

  test('renders a script of your own, and passes script_env unharmed to deploy_command', async () => {
    const machine = machineOn(sshd);
    await machine.deploy(
      `printf %s "$# $1 {{ vm.name }} {{ vm.size }} {{ opts.x }} $VALUE {{ minion }}" > "$OUT/seen"`,
      {
        script: {
          command: 'sh "$CLOUDCTL_DEPLOY_DIR/deploy.sh" first',
          env: { VALUE: AWKWARD },
          variables: { vm: { size: 'small' }, opts: { x: 7 } },
        },
      },
    );
    expect(machine.read('seen')).toBe(`1 first web1 small 7 ${AWKWARD} id: web1\nmaster: salt\n`);
  });

  test('runs its steps in order', async () => {
    const machine = machineOn(sshd);
    writeFileSync(join(sshd.directory, 'bin/salt-call'), '#!/bin/sh\necho "salt-call $*"', {
      mode: 0o755,
    });
    await machine.deploy('echo script', {
      install: {
        preflightCommands: ['echo one', 'echo two'],
        syncAfterInstall: 'all',
        startAction: 'state.apply web',
      },
      inlineScript: ['echo last'],
    });
    expect(machine.output).toBe(
      'one\ntwo\nscript\nsalt-call saltutil.sync_all\nsalt-call state.apply web\nlast\n',
    );
  });

  test.for([true, false])(
    'runs only inline_script with deploy off, and with tty: %s',
    async (tty, { skip }) => {
      skip(tty && !hasTerminals);
      const machine = machineOn(sshd);

      const inlineScript = [
        'test -t 1 && echo true || echo false',
        'read answer || echo nobody >&2',
      ];
      await machine.deploy('echo script', { tty, deploy: false, inlineScript });
      expect(machine.output).toBe(`${tty}\nnobody\n`);
    },
  );

  test('is not held up by a daemon that the script leaves behind', async () => {
    const machine = machineOn(sshd);
    await machine.deploy('sleep 100 & echo $! > "$OUT/pid"', { tty: false });
    expect(process.kill(Number(machine.read('pid')))).toBe(true);
  });

  test.each([
    ['SFTP', {}],
    ['a host without SFTP', { Subsystem: undefined }],
  ])('places file_map, the same when repeated, over %s', async (_, config) => {
    const machine = machineOn(await ownSshd({ config }));
    const local = scratchDirectory({
      tool: 'é'.repeat(100_000),
      "tree/it's/leaf": 'leaf',
      'tree/.empty': '',
    });
    chmodSync(join(local, 'tool'), 0o750);
    const fileMap = Object.entries({
      tool: 'new/$(bin)/renamed',
      tree: 'site',
      'tree/.empty': 'into/',
      absent: 'absent',
    }).map(([from, to]) => ({ local: join(local, from), remote: `${machine.out}/${to}` }));
    await machine.deploy('', { install: { fileMap } });
    await machine.deploy('', { install: { fileMap } });

    expect(readdirSync(machine.out, { recursive: true, encoding: 'utf8' }).sort().join(' ')).toBe(
      "into into/.empty new new/$(bin) new/$(bin)/renamed site site/.empty site/it's site/it's/leaf",
    );
    expect(machine.read('new/$(bin)/renamed')).toBe('é'.repeat(100_000));
    expect(modeOf(machine.out, 'new/$(bin)/renamed')).toBe(0o750);
    expect(machine.output).toContain(`${local}/absent of file_map does not exist`);
  });
});

describe('a failure', () => {
  test('tells the end of the output, takes the keys away despite keep_tmp, and can be retried', async () => {
    const machine = machineOn(sshd);
    const script = `: '{{ vm.priv_key }}'; test -e "$OUT/tried" && exit; touch "$OUT/tried"; seq 500; printf 'no mirror'; exit 3`;
    const error = await failureOf(
      machine.deploy(script, { keepTmp: true, inlineScript: ['echo never'] }),
    );

    expect(error).toBeInstanceOf(DeployError);
    expect(error.message).toMatch(
      /^The deploy script exited with status 3\. .*\n482\n[^]*500\nno mirror$/,
    );
    expect(machine.leftovers()).toEqual(['TMP', 'TMP/minion', 'TMP/minion.pub']);
    await machine.deploy(script);
  });

  test.each([
    [
      'Command 2 of preflight_cmds',
      { install: { preflightCommands: ['true', 'exit 4', 'echo never'] } },
      '',
    ],
    ['Command 1 of inline_script', { inlineScript: ['exit 4', 'echo never'] }, 'script\n'],
  ])('of %s stops the deploy', async (step, settings, output) => {
    const machine = machineOn(sshd);
    const error = await failureOf(machine.deploy('echo script', settings));
    expect(error.message).toBe(`${step} exited with status 4.`);
    expect(machine.output).toBe(output);
    expect(machine.leftovers()).toEqual([]);
  });

  test('comes from a start_action that never ends, which is stopped', async () => {
    const own = await ownSshd();
    const machine = machineOn(own);
    const hang = `#!/bin/sh\necho $$ > ${machine.out}/pid; printf waiting; exec sleep 100`;
    writeFileSync(join(own.directory, 'bin/salt-call'), hang, { mode: 0o755 });
    const error = await failureOf(
      machine.deploy('', { commandTimeout: 3, install: { startAction: 'test.ping' } }),
    );
    expect(error.message).toMatch(/^start_action did not finish within 3 s\. .*\nwaiting$/);
    await vi.waitFor(() => expect(isRunning(machine.read('pid'))).toBe(false), 10_000);
  });

  test('keeps its status and output when they arrive together with the start of the command', async () => {
    const relay = await relayTo(sshd, { burstMs: 80 });
    const machine = machineOn({ ...sshd, port: relay.port });
    const settings = { deploy: false, tty: false, inlineScript: ['echo why >&2; exit 5'] };
    await expect(machine.deploy('', settings)).rejects.toThrow(/status 5\. .*\nwhy$/);
  });

  test('by cancelling has the reason given, and cleans up', async () => {
    const machine = machineOn(sshd);
    const cancel = new AbortController();
    const request = { signal: cancel.signal, onOutput: () => cancel.abort('enough') };
    expect(await failureOf(machine.deploy(ENDLESS, { request }))).toBe('enough');
    expect(machine.leftovers()).toEqual([]);
  });

  test('of the connection is cleaned up over a new one', async () => {
    const relay = await relayTo(sshd);
    const machine = machineOn({ ...sshd, port: relay.port });
    const error = await failureOf(machine.deploy(ENDLESS, { request: { onOutput: relay.cut } }));
    expect(error.message).toMatch(
      /^The connection to .* was lost\. The output ended with:\nstarted$/,
    );
    expect(machine.leftovers()).toEqual([]);
  });

  test.skipIf(!hasTerminals)(
    'that leaves no way back says so, and the machine removes the keys by itself',
    async () => {
      const relay = await relayTo(sshd);
      const machine = machineOn({ ...sshd, port: relay.port });
      const error = await failureOf(machine.deploy(ENDLESS, { request: { onOutput: relay.stop } }));
      expect(error.message).toContain('is left on the machine');
      await vi.waitFor(() => expect(machine.leftovers()).not.toContain('TMP/minion.pem'), 10_000);
    },
  );

  test('shows no key or password, nor does the list of processes', async () => {
    const machine = machineOn(sshd);
    const script = `cd "$CLOUDCTL_DEPLOY_DIR"; ps -ww -o args -s $(ps -o sid= $$) > "$OUT/processes"
      cat minion.pem; sed -n 3p minion.pem; echo "$API_TOKEN"; printf 'from-'; sleep 0.1; echo the-vault; exit 1`;
    const error = await failureOf(
      machine.deploy(script, {
        script: { env: { API_TOKEN: 'tok-12345' } },
        request: { secrets: ['from-the-vault'] },
      }),
    );
    expect(machine.output).toBe('[redacted]\n'.repeat(4));
    expect(error.output).toBe(machine.output.trim());
    expect(machine.read('processes')).toContain('deploy.sh');
    expect(machine.read('processes')).not.toContain('tok-12345');
  });
});

describe.skipIf(!hasAccounts)('sudo (needs root and a mount namespace)', () => {
  test.each([
    { username: 'sudoer', tty: true },
    { username: 'sudoer', tty: false, sudoPassword: PASSWORD },
    { username: 'careful', tty: true, sudoPassword: PASSWORD },
    { username: 'careful', tty: false, sudoPassword: PASSWORD },
  ])('runs everything as root for $username, with tty: $tty', async ({ username, ...settings }) => {
    const machine = machineOn(sshd);
    await machine.deploy('id -un; cat; mkdir -p "$CLOUDCTL_DEPLOY_DIR/roots/own"', {
      ...settings,
      sudo: true,
      login: { username },
      inlineScript: ['true && id -un'],
    });
    expect(machine.output.trim().split(/\n+/)).toEqual(['root', 'root']);
    expect(machine.leftovers()).toEqual([]);
  });

  test.each([
    ['careful', undefined, /a password is required/],
    ['careful', 'wrong horse', /^sudo did not accept sudo_password/],
    ['plain', PASSWORD, /not in the sudoers file/],
  ])('fails plainly for %s with the password %s', async (username, sudoPassword, reason) => {
    const machine = machineOn(sshd);
    const error = await failureOf(
      machine.deploy('', { sudo: true, sudoPassword, login: { username } }),
    );
    expect(error.message).toMatch(reason);
    expect(error.message + machine.output).not.toMatch(/horse|left on the machine/);
  });

  test("puts file_map in root's folders without changing their owner or mode", async () => {
    const machine = machineOn(sshd);
    writeFiles(machine.out, { 'etc/kept': '' });
    const local = scratchDirectory({ motd: 'hello' });
    const fileMap = [
      { local, remote: join(machine.out, 'etc') },
      { local: join(local, 'motd'), remote: '~/notes/motd' },
    ];
    await machine.deploy('', { sudo: true, login: { username: 'sudoer' }, install: { fileMap } });

    expect(machine.read('etc/motd')).toBe('hello');
    expect(modeOf(machine.out, 'etc')).toBe(0o755);
    expect(['etc', 'etc/motd'].map((name) => statSync(join(machine.out, name)).uid)).toEqual([
      0, 0,
    ]);
    const home = join(sshd.directory, 'home/sudoer');
    expect(statSync(join(home, 'notes/motd')).uid).toBe(statSync(home).uid);
  });
});

function isRunning(pid) {
  const stat = `/proc/${pid.trim()}/stat`;
  return existsSync(stat) && !readFileSync(stat, 'utf8').includes(') Z ');
}
