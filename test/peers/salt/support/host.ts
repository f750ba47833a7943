/** A host with Salt installed: namespaces of its own for mounts, its name and its processes, on the tests' loopback. */
import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { writeFiles } from '../../../support/scratch.ts';

/** `test/run peers` installs Salt there, if its source lies beside the checkout. */
export const PREFIX = process.env.CLOUDCTL_TEST_SALT ?? '';
const NAMESPACES = ['--mount', '--uts', '--pid', '--fork', '--mount-proc', '--kill-child'];
export const PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin';

export const SALT_PYTHON = join(PREFIX, 'bin/python');
export const hasSalt = PREFIX !== '' && existsSync(join(PREFIX, 'bin/salt-master'));
export const hasHosts = hasSalt && spawnSync('unshare', [...NAMESPACES, 'true']).status === 0;

/** With these, Salt asks nothing of a metadata address or a name server. */
export const NO_LOOKUPS = {
  metadata_server_grains: false,
  enable_fqdns_grains: false,
  enable_gpu_grains: false,
};

/** Boots a host that has `files` (absolute path to content). The caller must `stop()` it. */
export async function bootHost(name, files = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'cloudctl-host-'));
  writeFiles(join(directory, 'files'), {
    '/etc/hosts': `127.0.0.1 localhost ${name}\n`,
    '/etc/nsswitch.conf': 'passwd: files\ngroup: files\nshadow: files\nhosts: files\n',
    '/etc/salt/minion.d/00-tests.conf': JSON.stringify(NO_LOOKUPS),
    '/etc/salt/master.d/00-tests.conf': JSON.stringify(NO_LOOKUPS),
    '/usr/bin/systemctl': readFileSync(join(import.meta.dirname, 'systemctl')),
    ...files,
  });

  const boot = [join(import.meta.dirname, 'boot'), directory, name];
  const outer = spawn('unshare', [...NAMESPACES, ...boot], {
    env: { PATH, SALT_PREFIX: PREFIX },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const ended = once(outer, 'exit');
  await Promise.race([once(outer.stdout, 'data'), ended]);
  if (outer.exitCode !== null) throw new Error(`The host ${name} did not boot.`);
  const pid = readFileSync(`/proc/${outer.pid}/task/${outer.pid}/children`, 'utf8').trim();

  return {
    name,
    ...enterHost(pid),
    async stop() {
      outer.stdin.end();
      await ended;
      rmSync(directory, { recursive: true, force: true });
    },
  };
}

/** Gives the ways into the host whose first process is `pid`. */
export function enterHost(pid) {
  const root = `/proc/${pid}/root`;
  const enter = ['nsenter', '--target', pid, '--mount', '--uts', '--pid'];

  /** Runs a shell line there as root, and resolves to `{code, stdout, stderr, json()}`. */
  function run(line, { env } = {}) {
    const [program, ...args] = [...enter, 'bash', '-c', line];
    const options = {
      env: {
        PATH,
        HOME: '/root',
        METADATA_SERVER_DETECTION: 'none',
        AWS_EC2_METADATA_DISABLED: 'true',
        ...env,
      },
    };
    return new Promise((resolve) =>
      execFile(program, args, options, (error, stdout, stderr) =>
        resolve({ code: error?.code ?? 0, stdout, stderr, json: () => JSON.parse(stdout) }),
      ),
    );
  }

  return {
    run,
    /** The command that runs its arguments there. */
    enter,
    /** Gives the path by which the tests reach one of the host's files. */
    path: (inside) => join(root, inside),
    write: (moreFiles) => writeFiles(root, moreFiles),
  };
}
