import { LEASE_TTL_MS } from '../../src/store/backend.ts';
import { parseCursor } from '../../src/store/log-tail.ts';
import { closedError, LeaseLostError } from '../../src/store/errors.ts';
import { decodeEvent, decodeRecord } from '../../src/store/format.ts';
import { Listeners } from '../../src/store/listeners.ts';
import { encode } from '../../src/events/codec.ts';
import { memoryQueues } from './memory-queues.ts';

const HEARTBEAT_INTERVAL_MS = LEASE_TTL_MS / 4;

/**
 * What the processes of a simulation share. It keeps time by the global timers and Date.now, so
 * faked timers drive it.
 *
 * `open` gives one process's Backend. `await beforeCall(name, ...args)` precedes every effect
 * and `await afterCall(name, ...args)` follows it, so a hook that waits freezes the process
 * there. Names are those of the methods (`store.commit`, `leases.acquire`, `queue.add`), and for
 * what a process does unasked: `heartbeat`, `store.hint`, `queue.take` and `queue.settle`.
 */
export function createMemoryWorld(tables = new Map()) {
  const world = {
    tables,
    leases: new Map(),
    heardAt: new Map(),
    log: { events: [], last: 0, waiters: new Set() },
    watchers: new Listeners(),
    queues: new Map(),
    heartbeats: new Set(),
    processCount: 0,
    isAlive: (holder) => Date.now() - (world.heardAt.get(holder) ?? -Infinity) < LEASE_TTL_MS,
  };
  return {
    open: (hooks = {}) => openProcess(world, hooks),
    /** Clears the timers of processes that were frozen for good, and so never closed. */
    dispose() {
      for (const heartbeat of world.heartbeats) clearInterval(heartbeat);
    },
  };
}

function openProcess(world, { beforeCall, afterCall }) {
  const holder = `process-${++world.processCount}`;
  let closed = false;
  let lastWrite = Promise.resolve();

  async function takeEffect(name, args, effect) {
    await beforeCall?.(name, ...args);
    if (closed) throw closedError();
    return effect();
  }

  async function answer(name, args, outcome) {
    try {
      return await outcome;
    } finally {
      await afterCall?.(name, ...args);
    }
  }

  const call = (name, args, effect) => answer(name, args, takeEffect(name, args, effect));

  /** Writes keep their order however long the hooks take, and each counts as a heartbeat. */
  function write(name, args, effect) {
    const outcome = lastWrite.then(() =>
      takeEffect(name, args, () => {
        world.heardAt.set(holder, Date.now());
        return effect();
      }),
    );
    lastWrite = outcome.catch(() => {});
    return answer(name, args, outcome);
  }

  const self = { holder, call, write, onClose: new Set() };
  const queues = memoryQueues(world, self);

  let beating = false;
  async function beat() {
    if (beating) return;
    beating = true;
    await call('heartbeat', [], () => {
      world.heardAt.set(holder, Date.now());
      queues.patrol();
    }).catch(() => {});
    beating = false;
  }
  world.heardAt.set(holder, Date.now());
  const heartbeat = setInterval(() => void beat(), HEARTBEAT_INTERVAL_MS);
  world.heartbeats.add(heartbeat);

  let closing;
  function stop() {
    closed = true;
    clearInterval(heartbeat);
    for (const action of self.onClose) action();
    world.heardAt.delete(holder);
    for (const [key, lease] of world.leases) {
      if (lease.holder === holder) world.leases.delete(key);
    }
  }

  return {
    sharesTasks: true,
    store: memoryStore(world, self),
    leases: memoryLeases(world, self),
    events: memoryLog(world, self),
    queue: (runId) => call('queue', [runId], () => queues.open(runId)),
    warnings: () => call('warnings', [], () => []),
    close: () => (closing ??= write('close', [], stop)),
  };
}

const isOurs = (world, { key, token }) => world.leases.get(key)?.token === token;

function release(world, lease) {
  if (isOurs(world, lease)) world.leases.delete(lease.key);
}

function memoryLeases(world, { holder, call, write }) {
  const isHeld = (key) => world.isAlive(world.leases.get(key)?.holder);
  let nonce = 0;
  return {
    acquire: (key) =>
      write('leases.acquire', [key], () => {
        if (isHeld(key)) return undefined;
        const token = `${holder}/${nonce++}`;
        world.leases.set(key, { holder, token });
        return { key, token };
      }),
    release: (lease) => write('leases.release', [lease], () => release(world, lease)),
    held: (keys) => call('leases.held', [keys], () => keys.map(isHeld)),
  };
}

function memoryStore(world, { call, write, onClose }) {
  const { tables, log, watchers } = world;
  const lookUp = (table, key) => decodeRecord(tables.get(table)?.get(key));
  const keysOf = (table) => [...(tables.get(table)?.keys() ?? [])];

  function apply({ guards = [], drops = [], events = [], releases = [] }, writes) {
    const lost = guards.find((lease) => !isOurs(world, lease));
    if (lost) throw new LeaseLostError(lost.key);
    for (const table of drops) tables.delete(table);
    for (const { table, key, bytes } of writes) {
      if (!tables.has(table)) tables.set(table, new Map());
      if (bytes) tables.get(table).set(key, bytes);
      else tables.get(table).delete(key);
      watchers.tell(table, { key, bytes });
    }
    for (const { tag, body } of events) log.events.push({ id: `1-${++log.last}`, tag, body });
    if (events.length > 0) for (const wake of log.waiters) wake();
    for (const lease of releases) release(world, lease);
  }

  function watch(table, listener) {
    let watching = true;
    const remove = watchers.add(table, ({ key, bytes }) => {
      const hint = () => watching && listener(key, decodeRecord(bytes));
      call('store.hint', [table, key], hint).catch(() => {});
    });
    onClose.add(remove);
    return () => {
      watching = false;
      remove();
    };
  }

  return {
    get: (table, key) => call('store.get', [table, key], () => lookUp(table, key)),
    getMany: (table, keys) =>
      call('store.getMany', [table, keys], () => keys.map((key) => lookUp(table, key))),
    entries: (table) =>
      call('store.entries', [table], () => keysOf(table).map((key) => [key, lookUp(table, key)])),
    keys: (table) => call('store.keys', [table], () => keysOf(table)),
    async commit(change) {
      const writes = (change.writes ?? []).map(({ table, key, value }) => {
        return { table, key, bytes: value === undefined ? undefined : encode(value) };
      });
      return write('store.commit', [change], () => apply(change, writes));
    },
    watch: (table, listener) => call('store.watch', [table], () => watch(table, listener)),
  };
}

function memoryLog({ log }, { call, write, onClose }) {
  function read(after, limit) {
    const floor = log.last - log.events.length;
    const cursor = after === undefined ? { time: 1, sequence: floor } : parseCursor(after);
    const gap = cursor.time !== 1 || cursor.sequence < floor || cursor.sequence > log.last;
    const start = gap ? 0 : cursor.sequence - floor;
    const page = log.events.slice(start, start + limit);
    return { events: page.map(({ id, tag, body }) => decodeEvent(id, tag, body)), gap };
  }

  async function waitBeyond(after, signal) {
    if (read(after, 1).events.length > 0 || signal.aborted) return;
    let wake;
    await new Promise((resolve) => {
      wake = () => resolve();
      log.waiters.add(wake);
      onClose.add(wake);
      signal.addEventListener('abort', wake);
    });
    log.waiters.delete(wake);
    onClose.delete(wake);
    signal.removeEventListener('abort', wake);
  }

  return {
    read: (after, limit) => call('events.read', [after, limit], () => read(after, limit)),
    end: () => call('events.end', [], () => `1-${log.last}`),
    beforeNewest: (count) =>
      call('events.beforeNewest', [count], () =>
        log.events.length > count ? `1-${log.last - count}` : undefined,
      ),
    waitBeyond: (after, signal) =>
      call('events.waitBeyond', [after], () => waitBeyond(after, signal)),
    trim: (keep) =>
      write('events.trim', [keep], () => void log.events.splice(0, log.events.length - keep)),
  };
}
