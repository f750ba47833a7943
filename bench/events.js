import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openBackend } from '../dist/store/open/backend.js';
import { draftEvent } from '../dist/events/draft.js';
import { CLI, environmentIn, startServer } from './measure.js';
import { withSite } from './site.js';

const LOGGED = 100_000;
const AT_ONCE = 1000;
const SUBSCRIBERS = 1000;
const EVENTS_A_SECOND = 100;
const SECONDS = 10;
const TOKEN = 'a-token-for-the-benchmark-alone';

const eventNamed = (name) =>
  draftEvent('machine.created', {
    run: 'bench',
    name,
    profile: 'node',
    provider: 'gce:gce',
    driver: 'gce',
    location: 'europe-west4-a',
    public_ips: ['203.0.113.1'],
    private_ips: ['192.0.2.1'],
  });

async function withBackend({ env }, use) {
  const backend = await openBackend(
    env.CLOUDCTL_REDIS_URL
      ? { kind: 'redis', url: env.CLOUDCTL_REDIS_URL, prefix: 'cloudctl' }
      : { kind: 'local', directory: join(env.CLOUDCTL_STATE_DIR, 'store') },
  );
  try {
    return await use(backend);
  } finally {
    await backend.close();
  }
}

/** Each event passes the serializer and has a commit of its own, as a machine's step has. */
export function measureLog(backend) {
  async function fill({ store }) {
    const startedAt = performance.now();
    const writer = async () => {
      for (let index = 0; index < LOGGED / AT_ONCE; index++) {
        await store.commit({ events: [eventNamed(`vm-${index}`)] });
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, writer));
    return { perSecond: LOGGED / ((performance.now() - startedAt) / 1000) };
  }
  return withSite({ count: 1, backend }, (site) => withBackend(site, fill));
}

const NAME_START = '"name":"vm-';
const readBuffer = Buffer.alloc(256 * 1024);

/**
 * Calls `onEvent` with the number in each event's name, and the time of its arrival. It reads the
 * bare socket: a thousand HTTP clients in one process would fill a core, and measure themselves.
 */
function subscribe(origin, onEvent) {
  const { hostname: host, port } = new URL(origin);
  let rest = '';
  return new Promise((resolve, reject) => {
    function callback(length) {
      const arrivedAt = performance.now();
      const text = rest + readBuffer.toString('latin1', 0, length);
      if (text.startsWith('HTTP/1.1 200')) resolve(socket);
      else if (text.startsWith('HTTP/')) reject(new Error(text));

      const end = text.lastIndexOf('\n\n');
      rest = end < 0 ? text : text.slice(end + 2);
      let at = text.indexOf(NAME_START);
      while (at >= 0 && at < end) {
        const digits = at + NAME_START.length;
        onEvent(parseInt(text.slice(digits, digits + 8), 10), arrivedAt);
        at = text.indexOf(NAME_START, digits);
      }
    }
    const socket = connect({ host, port, onread: { buffer: readBuffer, callback } });
    socket.on('error', reject);
    socket.write(
      `GET /v1/events HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer ${TOKEN}\r\n\r\n`,
    );
  });
}

async function fanOut(origin, { store }) {
  const total = EVENTS_A_SECOND * SECONDS;
  const sentAt = [];
  const delays = [];
  const sockets = [];
  for (let index = 0; index < SUBSCRIBERS; index++) {
    let expected = 0;
    const onEvent = (number, arrivedAt) => {
      // An event out of order, or twice, counts as lost.
      if (number === expected) delays.push(arrivedAt - sentAt[expected++]);
    };
    sockets.push(await subscribe(origin, onEvent));
  }

  const startedAt = performance.now();
  const commits = [];
  for (let number = 0; number < total; number++) {
    const due = startedAt + (number * 1000) / EVENTS_A_SECOND;
    if (due > performance.now()) await sleep(due - performance.now());
    sentAt.push(performance.now());
    commits.push(store.commit({ events: [eventNamed(`vm-${number}`)] }));
  }
  await Promise.all(commits);
  await sleep(3000);
  for (const socket of sockets) socket.destroy();

  const sorted = Float64Array.from(delays).sort();
  return {
    p99Ms: sorted[Math.floor(sorted.length * 0.99)],
    lost: total * SUBSCRIBERS - delays.length,
  };
}

/** From just before the commit, in this process, to the frame's arrival over SSE from a daemon. */
export function measureFanOut(backend) {
  return withSite({ count: 1, backend }, async (site) => {
    const daemon = await startServer(
      [
        process.execPath,
        CLI,
        'serve',
        '--port',
        '0',
        '--max-subscribers-per-token',
        `${SUBSCRIBERS}`,
      ],
      /http:\/\/127\.0\.0\.1:\d+(?=\D)/,
      {
        cwd: site.directory,
        env: { ...environmentIn(site.directory), ...site.env, CLOUDCTL_TOKEN: TOKEN },
      },
    );
    try {
      return await withBackend(site, (opened) => fanOut(daemon.match[0], opened));
    } finally {
      await daemon.stop();
    }
  });
}
