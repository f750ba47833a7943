import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { listRuns } from '../../../src/app/runs/history.ts';
// The virtual clock would race ahead while this was being loaded.
import '../../../src/engine/observe/inspect.ts';
import '../../../src/engine/lifecycle/probe.ts';
import { switchPower } from '../../../src/app/machines/power.ts';
import { describeMaps, setPaused } from '../../../src/app/reconcile/control.ts';
import { Reconciler } from '../../../src/app/reconcile/reconciler.ts';
import { inStory, ZONE } from '../../engine/support.ts';
import { sleep } from '../../simulation/clock.ts';
import { startProcess } from '../../simulation/process.ts';
import { writeFiles } from '../../support/scratch.ts';

export const INTERVAL_MS = 10_000;
/** At most, with the time that a pass takes. */
export const PERIOD_MS = 15_000;

/** Waits for that many passes, and for the run of the last. */
export const passes = (count = 1) => sleep(count * PERIOD_MS + 12_000);

export const MINUTE = 60_000;

/** Gives a window that opens this many whole minutes from now, and when that is. */
export function windowIn(minutes, length) {
  const opensAt = (Math.floor(Date.now() / MINUTE) + minutes) * MINUTE;
  const clock = (at) => new Date(at).toISOString().slice(11, 16);
  const hours = `${clock(opensAt)}-${clock(opensAt + length * MINUTE)}`;
  return { window: { hours, timezone: 'UTC' }, opensAt };
}

/** A story in which the map `fleet` is reconciled. No daemon has been started yet. */
export function withMap(machines, settings, story, platform) {
  return inStory(async (site) => {
    const { world, cloud } = site;
    const { directory } = world.configuration;
    const write = (files) => writeFiles(directory, files);
    const writeMap = (node) =>
      write({ 'maps/fleet.yml': `# cloudctl-map: fleet\n${JSON.stringify({ node })}` });
    writeMap(machines);
    const daemons = [];
    /** Has every daemon reload. Without settings, `fleet` is no longer reconciled. */
    function configure(ofFleet, others = {}) {
      const fleet = ofFleet && { interval: INTERVAL_MS / 1000, ...ofFleet };
      write({ cloud: JSON.stringify({ reconcile: { fleet, ...others } }) });
      world.configuration = loadConfiguration({ directory, env: {}, cwd: directory, dialects });
      for (const { engine } of daemons)
        void engine.reconfigure(world.configuration, engine.setup.options.drivers);
    }
    configure(settings);

    const { engine, backend } = startProcess(world);
    const faults = [];

    function startDaemon() {
      const daemon = startProcess(world);
      daemons.push(daemon);
      const stopping = new AbortController();
      const keeping = new Reconciler({
        engine: daemon.engine,
        name: 'fleet',
        stopping: stopping.signal,
        runToEnd: (run) => daemon.engine.runToEnd(run),
        onPass: () => {},
        onError: () => {},
        onFault: (fault) => faults.push(fault),
      }).keep();
      const stop = () => {
        stopping.abort();
        return keeping;
      };
      return { ...daemon, stop };
    }

    async function find(name) {
      const { actions } = await engine.planner().destroy({ names: [name] });
      const [{ target, found: machine }] = actions;
      return { target, machine, driver: await engine.openClouds().driverFor(target) };
    }

    /** Calls the driver itself, so that the store learns nothing. */
    async function behindItsBack(name, act) {
      const { driver, machine } = await find(name);
      const write = { id: crypto.randomUUID(), repeated: false, record() {}, warn() {} };
      await act(driver, machine, write);
    }

    await story({
      ...site,
      engine,
      backend,
      write,
      writeMap,
      configure,
      startDaemon,
      behindItsBack,
      find,
      /** Resolves as the next call of that method is made. */
      async next(method) {
        const earlier = site.callsOf(method).length;
        while (site.callsOf(method).length === earlier) await sleep(10);
      },
      vanish: (name) => behindItsBack(name, (driver, ...rest) => driver.destroy(...rest)),
      preempt: (name) => cloud.preempt({ name, zone: ZONE }),
      stateOf: (name) =>
        cloud.snapshot(['instances']).instances.find((one) => one.name === name)?.status,
      power: async (name, action) =>
        switchPower(backend, engine.openClouds(), { ...(await find(name)), action }),
      pause: (isPaused) => setPaused(backend.store, 'fleet', isPaused, 'test'),
      status: async () => (await describeMaps(backend, world.configuration))[0],
      repairs: async () =>
        (await listRuns(backend)).filter((run) => run.requestedBy === 'reconciler').reverse(),
      async events(pattern = /./) {
        const { events } = await backend.events.read(undefined, 10_000);
        return events.filter(({ tag }) => pattern.test(tag));
      },
    });
    if (faults.length > 0) throw faults[0];
  }, platform);
}

/** As `withMap`, once a daemon has made the machines and forgotten about that. */
export const withFleet = (machines, settings, story) =>
  withMap(machines, settings, async (site) => {
    const daemon = site.startDaemon();
    await passes(3);
    await story(site, daemon);
  });

/** Machines of these names, each with a probe and a hook. */
export const probed = (names, more = {}) =>
  Object.fromEntries(
    names.map((name) => [
      name,
      { ready: { tcp: 80, timeout: 20 }, before_stop: [{ run: 'drain' }], ...more },
    ]),
  );

/** As `withFleet`. A machine fails its probe while `site.sick` has its name or its id. */
export const withServices = (machines, settings, story) =>
  withMap(machines, settings, async (site) => {
    const services = { sick: new Set(), drained: [], probes: 0 };
    site.world.services = {
      async answer({ kind }, { name, id }) {
        if (kind === 'run') return void services.drained.push(name);
        services.probes++;
        return services.sick.has(name) || services.sick.has(id) ? 'It is sick.' : undefined;
      },
    };
    const daemon = site.startDaemon();
    const operator = startProcess(site.world);
    await passes(1);
    const { length: made } = await site.repairs();
    const { length: told } = await site.events();
    await story(
      {
        ...site,
        ...services,
        async stop(name) {
          const request = { ...(await site.find(name)), action: 'stop' };
          await switchPower(operator.backend, operator.engine.openClouds(), request);
        },
        probes: () => services.probes,
        reasons: async () => (await site.repairs()).slice(made).map(({ reason }) => reason),
        /** Lists the events since the fleet was made, as `NAME/WORD`. */
        told: async (pattern) =>
          (await site.events())
            .slice(told)
            .map(({ tag }) => tag.split('/').slice(2).join('/'))
            .filter((tag) => pattern.test(tag)),
      },
      daemon,
    );
  });
