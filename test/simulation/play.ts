import { join } from 'node:path';
import { formatDiagnostic, hasErrors } from '../../src/base/diagnostic.ts';
import { loadConfiguration } from '../../src/config/load.ts';
import { dialects } from '../../src/drivers/builtin.ts';
import { RefusedError } from '../../src/base/refused.ts';
import { Worker } from '../../src/engine/worker.ts';
import { listRuns, showRun } from '../../src/app/runs/history.ts';
import { listOrphans } from '../../src/app/machines/orphans.ts';
import { switchPower } from '../../src/app/machines/power.ts';
import { createMemoryWorld } from '../support/memory-backend.ts';
import { scratchDirectory, writeFiles } from '../support/scratch.ts';
import { inVirtualTime, sleep } from './clock.ts';
import { startProcess } from './process.ts';
import { mapOf } from './story.ts';

/** Long enough for every late request to land and every operation to end. */
const QUIET_MS = 25_000;

/** A configuration directory for the length of one test, in which to play scenarios. */
export function openStage(platform, sabotage = {}) {
  const directory = scratchDirectory(platform.files);
  const load = () => loadConfiguration({ directory, env: {}, cwd: directory, dialects });
  let configuration = load();

  function select(map) {
    writeFiles(directory, { 'map.yml': mapOf(map) });
    const selection = configuration.readMap('map.yml', { names: map.only });
    if (!hasErrors(selection.diagnostics)) return selection;
    throw new Error(selection.diagnostics.map(formatDiagnostic).join('\n'));
  }

  return function play(scenario, random) {
    if (scenario.main) {
      writeFiles(directory, { cloud: JSON.stringify(scenario.main) });
      configuration = load();
    }
    const selection = select(scenario);
    const sealKeyFile = join(directory, 'seal.key');
    const setting = { platform, scenario, random, sabotage, configuration, selection, sealKeyFile };
    return inVirtualTime(random, () => playOut({ ...setting, select }), platform.longestMs);
  };
}

/** Plays the acts, then the final command undisturbed, and reports what is left. */
async function playOut(setting) {
  const { platform, scenario } = setting;
  const cloud = platform.createCloud(scenario);
  const logs = { errors: [], moments: [], deeds: [] };
  const world = { ...setting, ...logs, cloud, store: createMemoryWorld() };
  world.services = platform.createServices?.(world);
  if (scenario.restockAtMs) {
    setTimeout(() => platform.restock(cloud), scenario.restockAtMs);
  }

  for (const command of scenario.prologue ?? []) await runCommand(world, command);
  const timeline = platform.watch?.(world);
  for (const act of scenario.acts) await playAct(world, act);
  let finalRun = await runCommand(world, scenario.finalCommand);
  if (asksToPlanAgain(finalRun)) finalRun = await runCommand(world, scenario.finalCommand);

  // Whatever was abandoned is now taken over, and must undo nothing.
  const worker = await startWorker(world);
  do await sleep(QUIET_MS);
  while ((await listRuns(worker.backend)).some(({ finishedAt }) => !finishedAt));
  cloud.configure({ faultRates: { hang: 0 } });

  const summaries = await listRuns(worker.backend);
  return {
    scenario,
    finalRun,
    timeline,
    services: world.services?.report(),
    deeds: world.deeds,
    errors: world.errors,
    moments: world.moments,
    runs: await Promise.all(summaries.map(({ id }) => showRun(worker.backend, id))),
    events: (await worker.backend.events.read(undefined, Infinity)).events,
    ...(await listOrphans(worker.backend, worker.engine.openClouds())),
    ...platform.inspect(cloud),
    calls: cloud.calls().calls,
  };
}

/**
 * A run first puts back what a replacement with other files has left set aside, and says so, as it
 * does of a machine that other files have begun. And a plan gives up on a node that keeps failing.
 */
const asksToPlanAgain = ({ machines }) =>
  machines.some(({ failure }) =>
    /^(The old machine has been put back|Another run began it|Cannot tell what it would lose)/.test(
      failure?.message,
    ),
  );

async function playAct(world, act) {
  const { weather, commands, workers: fates, thenWaitMs, thenDeleteStore } = act;
  if (weather) world.cloud.configure(weather);
  world.services?.befall(act);
  const workers = await Promise.all(fates.map((fate) => startWorker(world, fate)));
  await Promise.all(commands.map((command) => runCommand(world, command)));
  await sleep(thenWaitMs);
  for (const { life } of workers) life.kill();

  if (!thenDeleteStore) return;
  // With no store, nothing can know of a request that no listing shows yet.
  const { requestMs } = world.scenario.cloud.timings;
  const { rate, longestMs } = world.scenario.lateRequests;
  const lagMs = world.platform.listLagMs(world.scenario);
  await sleep(requestMs + lagMs + (rate > 0 ? longestMs : 0));
  world.store = createMemoryWorld();
}

async function startWorker(world, fate) {
  const process = startProcess(world, fate);
  const member = new Worker(process.engine, { failed: (error) => world.errors.push(error) });
  await Promise.race([member.start(), process.life.died]);
  return process;
}

/** Resolves to the run, or to undefined if the process was killed. */
async function runCommand(world, command) {
  await sleep(command.startsAtMs ?? 0);
  const { engine, backend, life } = startProcess(world, command.fate);

  const deed = { command, beganAt: Date.now() };
  world.deeds.push(deed);

  async function work() {
    const run = await (command.action === 'stop' ? stop(engine, deed) : apply(world, engine, deed));
    await engine.close();
    await backend.close();
    return run;
  }

  const run = await Promise.race([work(), life.died]);
  life.kill();
  world.moments.push(life.moments);
  return run;
}

/** Notes in `deed` when the plan was agreed to, and which run it became. */
async function apply(world, engine, deed) {
  const { parallel, poolSize, isDetached, cancelsAtMs, hesitatesMs } = deed.command;
  const plan = await planOf(world, engine, deed.command).catch((error) => {
    if (!(error instanceof RefusedError) || !deed.command.options?.prune) throw error;
    // The operator leaves the prune out, and has the rest done.
    deed.refusal = error.message;
    const options = { ...deed.command.options, prune: false };
    return planOf(world, engine, { ...deed.command, options });
  });
  if (hesitatesMs) await sleep(hesitatesMs);
  deed.agreedAt = Date.now();
  const request = { requestedBy: 'simulation', subject: 'map', parallel, poolSize, isDetached };
  const { id } = await engine.submit(plan, request);
  deed.runId = id;
  if (cancelsAtMs !== undefined) setTimeout(() => void engine.cancel(id), cancelsAtMs);
  return engine.runToEnd(id);
}

function planOf(world, engine, command) {
  const { action, options, fromMap, names, releaseAddresses } = command;
  // A command with machines of its own stands for another map, or another version of the map.
  const selection = command.machines ? world.select(command) : world.selection;
  if (action === 'create') return engine.planner().create(selection, options);
  if (action === 'adopt') return engine.planner().adopt(selection, { fromMap });
  return engine.planner().destroy(names ? { names } : selection, { releaseAddresses });
}

/** Notes in `deed` when it stopped the machine, if it did. */
async function stop(engine, deed) {
  const { actions } = await engine.planner().destroy({ names: deed.command.names });
  const [{ target, found }] = actions;
  if (!found) return;
  const request = { action: 'stop', target, machine: found };
  const outcome = await switchPower(engine.backend, engine.openClouds(), request);
  if (outcome.machine) deed.stoppedAt = Date.now();
}
