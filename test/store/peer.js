// A second process for the tests, driven over IPC. It runs the built code.
import { openBackend } from '../../dist/store/open/backend.js';
import { encode } from '../../dist/events/codec.js';

let opening;
const taken = [];

const commands = {
  acquire: (backend, key) => backend.leases.acquire(key),
  commit: (backend, change) => backend.store.commit(change),
  keys: (backend, table) => backend.store.keys(table),

  async append(backend, tag, count) {
    for (let index = 0; index < count; index++) {
      await backend.store.commit({ events: [{ tag, body: encode({ index }) }] });
    }
  },

  async acquireAll(backend, keys) {
    const leases = await Promise.all(keys.map((key) => backend.leases.acquire(key)));
    return leases.filter(Boolean).map(({ key }) => key);
  },

  /** Takes tasks and never ends them. */
  async hoard(backend, runId) {
    const queue = await backend.queue(runId);
    await queue.consume((task) => new Promise(() => taken.push(task)));
  },

  taken: () => taken,

  async follow(backend) {
    await backend.store.watch('machines', () => {});
    void backend.events.waitBeyond(await backend.events.end(), new AbortController().signal);
  },

  async finish(backend) {
    await backend.close();
    process.disconnect();
  },
};

async function serve({ name, args }) {
  try {
    opening ??= openBackend(JSON.parse(process.argv[2]));
    return { result: await commands[name](await opening, ...args) };
  } catch (error) {
    return { error: { name: error.name, message: error.message } };
  }
}

process.on('message', (request) => {
  void serve(request).then((reply) => process.connected && process.send(reply));
});
