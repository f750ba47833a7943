import { join } from 'node:path';
import { loadConfiguration } from '../../src/config/load.ts';
import { dialects } from '../../src/drivers/builtin.ts';
import { createComputeCloud } from '../../src/emulator/gce/cloud.ts';
import { Worker } from '../../src/engine/worker.ts';
import { listRuns, showRun } from '../../src/app/runs/history.ts';
import { deleteOrphan, listOrphans } from '../../src/app/machines/orphans.ts';
import { inVirtualTime, sleep } from '../simulation/clock.ts';
import { gce } from '../simulation/gce.ts';
import { startProcess } from '../simulation/process.ts';
import { createRandom } from '../simulation/random.ts';
import { createMemoryWorld } from '../support/memory-backend.ts';
import { scratchDirectory, writeFiles } from '../support/scratch.ts';

export const ZONE = 'europe-west4-a';

const FILES = {
  'providers/gce.yml': 'gce: {driver: gce, project: demo, api_endpoint: "http://127.0.0.1:9"}',
  'profiles/node.yml': `node: {provider: gce, image: debian-12, size: e2-micro, location: ${ZONE}, deploy: False}`,
};
const TIMINGS = { requestMs: 20, addressMs: 500, instanceMs: 3000, deleteMs: 3000 };
const REQUEST = { requestedBy: 'test', subject: 'map' };

const ON_GCE = {
  platform: gce,
  files: FILES,
  createCloud: () => createComputeCloud({ timings: TIMINGS }),
};

/** Plays one hand-written story with the simulation's processes, on its virtual clock. */
export function inStory(story, { platform, files, createCloud } = ON_GCE) {
  const directory = scratchDirectory(files);
  const random = createRandom(1);
  return inVirtualTime(random, () =>
    story(
      operatorOf(directory, {
        platform,
        random,
        sabotage: {},
        scenario: { lateRequests: { rate: 0 } },
        configuration: loadConfiguration({ directory, env: {}, cwd: directory, dialects }),
        sealKeyFile: join(directory, 'seal.key'),
        cloud: createCloud(),
        store: createMemoryWorld(),
      }),
    ),
  );
}

function operatorOf(directory, world) {
  const { cloud } = world;
  const callsOf = (method) => cloud.calls().calls.filter((call) => call.method === method);

  /** With `killAt`, the process dies as soon as it has made a call of that method, or `times` of them. */
  async function command(plan, { killAt, times = 1, parallel = true } = {}) {
    const { engine, backend, life } = startProcess(world);
    const earlier = callsOf(killAt).length;
    const watch =
      killAt && setInterval(() => callsOf(killAt).length >= earlier + times && life.kill(), 10);

    async function work() {
      const { id } = await engine.submit(await plan(engine), { ...REQUEST, parallel });
      const run = await engine.runToEnd(id);
      await engine.close();
      await backend.close();
      return run;
    }
    return Promise.race([work(), life.died]).finally(() => clearInterval(watch));
  }

  function select(machines, names, mapId) {
    const header = mapId ? `# cloudctl-map: ${mapId}\n` : '';
    writeFiles(directory, { 'map.yml': header + JSON.stringify({ node: machines }) });
    return world.configuration.readMap('map.yml', { names });
  }

  async function orphans() {
    const { engine, backend } = startProcess(world);
    return (await listOrphans(backend, engine.openClouds())).orphans;
  }

  return {
    world,
    cloud,
    callsOf,
    orphans,
    instances: () => cloud.snapshot().instances.map(({ name }) => name),
    addresses: () => cloud.snapshot().addresses.map(({ name }) => name),

    create: (machines, { names, ...fate } = {}) =>
      command((engine) => engine.planner().create(select(machines, names)), fate),
    destroy: (names, { killAt, ...flags } = {}) =>
      command((engine) => engine.planner().destroy({ names }, flags), { killAt }),
    command,
    select,

    async deleteOrphan(orphan) {
      const { engine, backend } = startProcess(world);
      return deleteOrphan(backend, engine.openClouds(), orphan, 'test');
    },

    /** Has a worker finish whatever was abandoned. Resolves to all runs, newest first. */
    async takeOver() {
      const { engine, backend } = startProcess(world);
      const errors = [];
      const member = new Worker(engine, { failed: (error) => errors.push(error) });
      await member.start();
      while ((await listRuns(backend)).some(({ finishedAt }) => !finishedAt)) await sleep(1000);
      await member.stop();
      if (errors.length > 0) throw errors[0];
      return Promise.all((await listRuns(backend)).map(({ id }) => showRun(backend, id)));
    },
  };
}
