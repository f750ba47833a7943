import { generateKeyPairSync } from 'node:crypto';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startEmulator } from '../../src/emulator/server.ts';
import { onTestFinished } from './concurrent.ts';
import { startFresh, startWarm } from './processes.ts';
import { PYTHON } from './python.ts';
import { startRedis } from './redis.ts';
import { scratchDirectory, writeFiles } from './scratch.ts';

export const ROOT = join(import.meta.dirname, '../..');
export const CLI = join(ROOT, 'dist/cli/main.js');
export const BACKENDS = ['local', 'redis'];

const EMAIL = 'tests@demo.iam.gserviceaccount.com';
const PROFILES = `
node:
  provider: gce
  image: debian-12
  size: e2-micro
  location: europe-west4-a
  deploy: False
`;

/** Node or a library reads these once, so they would not reach a process that is warm already. */
const READ_AT_START = /^(NODE_(?!OPTIONS)|UV_|npm_|TZ$)/;
const ALWAYS_FRESH = Boolean(process.env.CLOUDCTL_TEST_FRESH);

let privateKey;

function serviceAccountKey(origin) {
  privateKey ??= generateKeyPairSync('rsa', { modulusLength: 2048 }).privateKey;
  return JSON.stringify({
    type: 'service_account',
    client_email: EMAIL,
    private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
    token_uri: `${origin}/token`,
  });
}

/**
 * Starts the built CLI with nothing of the caller's environment. It is killed when the test ends.
 *
 * - `args`: a list, or a string to split at spaces.
 * - `input`: all of standard input. With null it stays open, as `child.stdin`.
 * - `terminal`: `{columns, rows}` runs it on a pseudo-terminal, whose output is `stdout`.
 * - `shell`: a bash line in which `"$@"` is the command, as in `"$@" | head -1`.
 * - `fresh`: with false it may run in a warm process, which costs a fraction of a new one.
 */
export function spawnCli(args, { cwd, env = {}, input = '', terminal, shell, fresh = true } = {}) {
  const home = env.HOME ?? scratchDirectory();
  let command = [process.execPath, CLI, ...(Array.isArray(args) ? args : args.split(' '))];
  // Without it a command may fall back to /etc/salt, and so to the socket of the host's Salt master.
  if ('SALT_CONFIG_DIR' in env && !env.SALT_CONFIG_DIR && !command.includes('--emulate')) {
    throw new Error('Only a rehearsal may run without SALT_CONFIG_DIR.');
  }
  if (shell) command = ['bash', '-o', 'pipefail', '-c', shell, 'bash', ...command];
  if (terminal) {
    const size = [`${terminal.columns}`, `${terminal.rows}`];
    command = [PYTHON, join(import.meta.dirname, 'terminal.py'), ...size, ...command];
  }
  const variables = {
    PATH: process.env.PATH,
    HOME: home,
    TERM: 'xterm',
    // Not the host's /etc/salt.
    SALT_CONFIG_DIR: cwd ?? home,
    METADATA_SERVER_DETECTION: 'none',
    AWS_EC2_METADATA_DISABLED: 'true',
    ...env,
  };
  const needsFresh =
    shell ||
    terminal ||
    input === null ||
    Object.keys(env).some((name) => READ_AT_START.test(name));
  const start = fresh || needsFresh || ALWAYS_FRESH ? startFresh : startWarm;
  const { child, ended, end, ...streams } = start(command, {
    cwd: cwd ?? home,
    env: variables,
    input,
  });

  const chunks = { stdout: [], stderr: [] };
  const text = (stream) => Buffer.concat(chunks[stream]).toString();
  for (const stream of ['stdout', 'stderr']) {
    streams[stream].on('data', (chunk) => chunks[stream].push(chunk));
  }

  const finished = ended.then((code) => ({
    code,
    stdout: text('stdout'),
    stderr: text('stderr'),
    bytes: Buffer.concat(chunks.stdout),
    json: () => JSON.parse(text('stdout')),
  }));
  onTestFinished(async () => {
    end();
    await finished;
  });

  /** Resolves to the match once the stream has one, and rejects if the command ends first. */
  function waitFor(stream, pattern) {
    return new Promise((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(text(stream));
        if (match) resolve(match);
      };
      streams[stream].on('data', look);
      look();
      void finished.then(({ stdout, stderr }) =>
        reject(new Error(`cloudctl ended without printing ${pattern}:\n${stdout}\n${stderr}`)),
      );
    });
  }

  return { child, finished, waitFor, printed: text };
}

/** Resolves to `{code, stdout, stderr, bytes, json()}`. It takes a warm process unless `fresh` is set. */
export const runCli = (args, options) => spawnCli(args, { fresh: false, ...options }).finished;

export const parseLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));

/**
 * An operator's whole world for one test: a configuration directory whose provider `gce` reaches a
 * fresh emulator, and an empty store.
 *
 * - `files`: added to the directory, which starts as a copy of `copyOf` or with the profile `node`.
 * - `backend`: one of BACKENDS.
 * - `cloud`, `given`: the emulator's options, and what exists on it beforehand.
 */
export async function openSite({ files = {}, copyOf, backend = 'local', cloud = {}, given } = {}) {
  const emulator = await startEmulator({ options: { gce: cloud } });
  onTestFinished(() => emulator.close());
  if (given) emulator.models.gce.seed(given);

  const home = scratchDirectory();
  const stateDir = join(home, 'state');
  const keyFile = join(home, 'key.json');
  writeFileSync(keyFile, serviceAccountKey(emulator.url), { mode: 0o600 });

  const directory = scratchDirectory(copyOf ? {} : { 'cloud.profiles.d/node.conf': PROFILES });
  if (copyOf) cpSync(copyOf, directory, { recursive: true });
  writeFiles(directory, {
    'cloud.providers.d/00-gce.conf': `
gce:
  driver: gce
  project: demo
  api_endpoint: ${emulator.url}
  service_account_email_address: ${EMAIL}
  service_account_private_key: ${keyFile}
`,
    ...files,
  });

  const redis = backend === 'redis' ? await startRedis() : undefined;
  if (redis) onTestFinished(() => redis.stop());
  const env = { HOME: home, CLOUDCTL_STATE_DIR: stateDir, CLOUDCTL_REDIS_URL: redis?.url };

  const spawnHere = (args, options = {}) =>
    spawnCli(args, { cwd: directory, ...options, env: { ...env, ...options.env } });
  const run = (args, options) => spawnHere(args, { fresh: false, ...options }).finished;

  return {
    directory,
    stateDir,
    /** To seed, configure and inspect. */
    cloud: emulator.models.gce,
    cloudUrl: emulator.url,
    redis,
    run,
    spawn: spawnHere,
    write: (moreFiles) => writeFiles(directory, moreFiles),
    /** The names of what the cloud has now, sorted. */
    instances: () => namesOf(emulator.models.gce.snapshot().instances),
    addresses: () => namesOf(emulator.models.gce.snapshot().addresses),
    async events(...flags) {
      const { code, stdout, stderr } = await run(['events', ...flags]);
      if (code !== 0) throw new Error(`cloudctl events failed:\n${stderr}`);
      return parseLines(stdout);
    },
  };
}

const namesOf = (resources) => resources.map(({ name }) => name).sort();
