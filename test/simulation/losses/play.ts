import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { hasErrors } from '../../../src/base/diagnostic.ts';
import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { RefusedError } from '../../../src/base/refused.ts';
import { Worker } from '../../../src/engine/worker.ts';
import { listRuns } from '../../../src/app/runs/history.ts';
import { scratchDirectory, writeFiles } from '../../support/scratch.ts';
import { inVirtualTime, leap, sleep } from '../clock.ts';
import { startProcess } from '../process.ts';
import { createRandom } from '../random.ts';
import { settingsFor } from './asked.ts';
import { textsOf } from './files.ts';
import { isTroubled } from './memory.ts';
import { openStores } from './stores.ts';

/** Long enough for every operation to end and every lease to lapse. */
const QUIET_MS = 10_000;
const LONGEST_REQUEST_MS = 20;

/**
 * A configuration directory for the length of one test, in which to play stories. Each gives a list
 * of records, `{step, before, after, ending}`, with the cloud as it was before and after the step.
 */
export function openStage(platform, sabotage = {}) {
  const directory = scratchDirectory({ ...platform.files, cloud: 'enable_hard_maps: True' });
  const loaded = loadConfiguration({ directory, env: {}, cwd: directory, dialects });
  const configuration = sabotage.configuration?.(loaded) ?? loaded;
  let written = {};

  function write(maps) {
    const texts = textsOf(maps, platform.spell);
    for (const path of Object.keys(written)) if (!(path in texts)) rmSync(join(directory, path));
    const changed = Object.entries(texts).filter(([path, text]) => written[path] !== text);
    writeFiles(directory, Object.fromEntries(changed));
    written = texts;
  }

  function openWorld({ cloud: options }, random, saved) {
    const stores = openStores(saved);
    const cloud = platform.createCloud(options, stores.ofCloud);
    const scenario = { lateRequests: { rate: 0 } };
    const sealKeyFile = join(directory, 'seal.key');
    const stage = { platform, sabotage, configuration, sealKeyFile, scenario, write };
    return { ...stage, random, cloud, store: stores.ofEngine, save: stores.save };
  }

  function playOpening(opening) {
    const random = createRandom(opening.seed);
    return inVirtualTime(random, async () => {
      const world = openWorld(opening, random);
      platform.furnish?.(world.cloud);
      const records = [];
      for (const step of opening.steps) await playStep(world, records, step);
      return { seed: opening.seed, records, saved: world.save(), endedAt: Date.now() };
    });
  }

  let opened;
  return async function play(story, random) {
    if (opened?.seed !== story.opening.seed) opened = await playOpening(story.opening);
    const records = [...opened.records];
    await inVirtualTime(random, async () => {
      leap(opened.endedAt - Date.now());
      const world = openWorld(story.opening, random, opened.saved);
      for (const step of story.steps) await playStep(world, records, step);
      await clearUp(world, records);
    });
    return { story, records };
  };
}

async function playStep(world, records, step) {
  const { platform, cloud } = world;
  const before = records.at(-1)?.after ?? platform.look(cloud);
  world.write(step.maps);
  if (step.hasNewStore) {
    // With no store, nothing can know of a write that no read shows yet.
    leap(platform.statedLagMs ?? 0);
    world.store = openStores().ofEngine;
  }
  cloud.configure({ ...step.weather?.faults, ...step.weather?.shortage });
  const ending = await perform(world, step);
  leap(QUIET_MS);
  cloud.configure(platform.fair);
  records.push({ step, before, after: platform.look(cloud), ...ending });
}

/** Trouble may leave work undone. A worker, and then a plain run of the same files, must finish it. */
async function clearUp(world, records) {
  const killed = records.findLastIndex(({ ending }) => ending === 'killed');
  if (killed > records.findLastIndex(({ step }) => step.takeover)) {
    await playStep(world, records, { maps: records.at(-1).step.maps, takeover: { afterMs: 0 } });
  }
  for (const { step } of records.filter(leavesWork).toReversed()) {
    if (isAtRest(records.at(-1).after)) return;
    const { map, update, replace, prune, hard, maxDestroy, isReviewed } = step.command;
    const flags = { update, replace, prune, hard, maxDestroy, isReviewed };
    const command = {
      action: 'create',
      map,
      ...(awaitsAddress(step, records.at(-1).after) && flags),
    };
    await playStep(world, records, { maps: step.maps, command });
  }
}

/** No plain run takes an address from its holder, so only the same command finishes such a machine. */
const awaitsAddress = (step, { machines }) =>
  machines.some(({ name, hasRun }) => {
    const address = settingsFor(step, name)?.external_ip;
    const isHolder = (one) => one.name !== name && one.traits.address === address;
    return !hasRun && address?.endsWith('-ip') && machines.some(isHolder);
  });

/** A cancel keeps what it has reserved for the next run of the same files. */
const leavesWork = (record) =>
  isTroubled(record) ||
  (record.ending === 'cancelled' && record.after.addresses.some(({ hasServed }) => !hasServed));

const isAtRest = ({ machines, disks, addresses }) =>
  machines.every(({ isUp }) => isUp) &&
  disks.every(({ user }) => user) &&
  addresses.every(({ hasServed }) => hasServed);

async function perform(world, step) {
  if (step.command) return runCommand(world, step);
  if (step.takeover) return takeOver(world, step.takeover);
  await world.platform.strangers[step.stranger.deed](world.cloud, step.stranger);
  return {};
}

/** The `ending` is `refused`, `killed`, or the run's status. What was `said` is for people only. */
async function runCommand(world, { command, maps }) {
  const { killedAtMoment, cancelsAtMs } = command;
  const fate = { frozenForMs: Infinity };
  const { engine, backend, life } = startProcess(world, fate);

  async function work() {
    const asked = world.sabotage.command?.(command) ?? command;
    const selection = command.names
      ? undefined
      : world.configuration.readMap(maps[command.map].path);
    if (selection && hasErrors(selection.diagnostics)) {
      return { ending: 'refused', said: selection.diagnostics.map(({ detail }) => detail) };
    }
    const plan = await planOf(engine, selection, asked);
    fate.atMoment = life.moments.length + killedAtMoment;
    const { id } = await engine.submit(plan, {
      requestedBy: 'simulation',
      subject: 'map',
      mapId: selection?.mapId,
      parallel: !asked.isSerial,
      isDetached: asked.isDetached,
    });
    if (cancelsAtMs !== undefined) setTimeout(() => void engine.cancel(id), cancelsAtMs);
    const run = await engine.runToEnd(id);
    fate.atMoment = undefined;
    await engine.close();
    await backend.close();
    const failures = run.machines.filter(({ failure }) => failure);
    return { ending: run.status, said: failures.map((one) => `${one.id}: ${one.failure.message}`) };
  }

  const result = await Promise.race([work().catch(asRefusal), life.died]);
  life.kill();
  // A request that is on its way still arrives.
  if (!result) await sleep(LONGEST_REQUEST_MS);
  return result ?? { ending: 'killed' };
}

function planOf(engine, selection, command) {
  const { action, names, fromMap, releaseAddresses, maxDestroy } = command;
  if (action === 'adopt') return engine.planner().adopt(selection, { fromMap });
  if (action === 'destroy') {
    return engine
      .planner()
      .destroy(names ? { names } : selection, { releaseAddresses, maxDestroy });
  }
  const { update, replace, prune, hard, isReviewed } = command;
  return engine
    .planner()
    .create(selection, { update, replace, prune, hard, maxDestroy, isReviewed });
}

function asRefusal(error) {
  if (!(error instanceof RefusedError)) throw error;
  return { ending: 'refused', said: [error.message] };
}

async function takeOver(world, { afterMs }) {
  leap(afterMs);
  const { engine, backend, life } = startProcess(world);
  const errors = [];
  const member = new Worker(engine, { failed: (error) => errors.push(error) });
  await member.start();
  while ((await listRuns(backend)).some(({ finishedAt }) => !finishedAt)) await sleep(1000);
  life.kill();
  if (errors.length > 0) throw errors[0];
  return {};
}
