import { generateKeyPairSync } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { machineName, zoneOf } from './fleet.js';
import { CLI, environmentIn, freePort, measure, startServer } from './measure.js';

const TIMINGS = { requestMs: 50, addressMs: 1000, instanceMs: 5000, deleteMs: 5000 };

const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

function mapOf(count) {
  const entries = Array.from({ length: count }, (_, index) => {
    const name = machineName(index);
    return `  - ${name}:\n      location: ${zoneOf(index)}\n      external_ip: ${name}\n`;
  });
  return `node:\n${entries.join('')}`;
}

function filesOf(origin, count) {
  return {
    'providers/gce.yml': `gce:
  driver: gce
  project: demo
  api_endpoint: ${origin}
  service_account_private_key: key.json
`,
    'profiles/node.yml': `node:
  provider: gce
  image: debian-12
  size: e2-micro
  deploy: False
`,
    'map.yml': mapOf(count),
    'key.json': JSON.stringify({
      type: 'service_account',
      client_email: 'bench@demo.iam.gserviceaccount.com',
      private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }),
      token_uri: `${origin}/token`,
    }),
  };
}

const GCE = {
  controlPath: 'emulator',
  settings: { timings: TIMINGS },
  filesOf,
  async countRunning(control) {
    const { instances } = await control('GET', 'history');
    return instances.filter(({ runningAt, deletedAt }) => runningAt && !deletedAt).length;
  },
  countRefused: (byStatus) => (byStatus[403] ?? 0) + (byStatus[429] ?? 0),
};

async function startRedis(directory) {
  const port = await freePort();
  const settings = ['--bind', '127.0.0.1', '--port', port, '--appendonly', 'yes', '--save', ''];
  const { stop } = await startServer(['redis-server', ...settings.map(String)], /Ready to accept/, {
    cwd: directory,
  });
  return { url: `redis://127.0.0.1:${port}`, stop };
}

/** Gives `use` a fresh emulator in its own process, an empty store, and a map of `count` machines. */
export async function withSite({ count, backend = 'embedded', platform = GCE, cloud = {} }, use) {
  const directory = mkdtempSync(join(tmpdir(), 'cloudctl-bench-'));
  const servers = [];
  try {
    const emulator = await startServer(
      [process.execPath, CLI, 'emulator', '--port', '0'],
      /listening on (\S+)\n/,
      { cwd: directory, env: environmentIn(directory) },
    );
    servers.push(emulator);
    const origin = emulator.match[1];
    const control = async (method, path, body) => {
      const reply = await fetch(`${origin}/${platform.controlPath}/${path}`, {
        method,
        body: JSON.stringify(body),
      });
      if (!reply.ok) throw new Error(await reply.text());
      return reply.json();
    };
    await control('POST', 'configure', { ...platform.settings, callLogSize: 0, ...cloud });

    for (const [name, content] of Object.entries(platform.filesOf(origin, count))) {
      mkdirSync(dirname(join(directory, name)), { recursive: true });
      writeFileSync(join(directory, name), content, { mode: 0o600 });
    }

    const env = { CLOUDCTL_STATE_DIR: join(directory, 'state') };
    if (backend === 'bullmq') {
      const redis = await startRedis(directory);
      servers.push(redis);
      env.CLOUDCTL_REDIS_URL = redis.url;
    }

    /** `machines` is how many must be running afterwards, or the figures would mean nothing. */
    async function run(command, { machines, env: moreEnv } = {}) {
      await control('DELETE', 'calls');
      const usage = await measure(command, { cwd: directory, env: { ...env, ...moreEnv } });
      const { total, byStatus, byMethod } = await control('GET', 'calls');
      const running = await platform.countRunning(control);
      if (machines !== undefined && running !== machines) {
        throw new Error(`${command.join(' ')} left ${running} machines, not ${machines}.`);
      }
      return { ...usage, calls: total, refused: platform.countRefused(byStatus), byMethod };
    }

    const cloudctl = (args, options) => run([process.execPath, CLI, ...args.split(' ')], options);
    return await use({ directory, origin, env, timings: TIMINGS, run, cloudctl });
  } finally {
    await Promise.all(servers.map(({ stop }) => stop()));
    rmSync(directory, { recursive: true, force: true });
  }
}
