import { Engine } from '../../src/engine/engine.ts';
// The engine loads these on first need, which takes real time while the virtual clock races on.
import '../../src/engine/observe/inspect.ts';
import '../../src/engine/steps/handover.ts';
import '../../src/engine/budget/budget.ts';
import '../../src/engine/lifecycle/drain.ts';
import '../../src/engine/lifecycle/enter.ts';
import '../../src/engine/lifecycle/relay.ts';
import '../../src/ssh/preflight.ts';
import { sleep } from './clock.ts';

const DURABLE_WRITES = new Set(['store.commit', 'leases.acquire', 'leases.release', 'queue.add']);
const READS = /^(?:store\.(?:get|getMany|entries|keys)|leases\.held)$/;

/**
 * One operating-system process: the real engine and driver, on a backend and a network
 * that stand still once its fate strikes. `world.sabotage` can take a safeguard out.
 */
export function startProcess(world, fate) {
  const life = createLife(fate);
  const opened = world.store.open({
    beforeCall: (name) => life.pass(DURABLE_WRITES.has(name), { acts: !READS.test(name) }),
    afterCall: (name) => life.pass(DURABLE_WRITES.has(name)),
  });
  const backend = world.sabotage.backend?.(opened) ?? opened;
  const transport = (request) => carry(world, life, world.sabotage.request?.(request) ?? request);

  const options = {
    backend,
    configuration: world.configuration,
    drivers: [world.platform.driverOver(transport, world.cloud)],
    sealKeyFile: world.sealKeyFile,
    prober: world.services && ((check, machine) => ask(world, life, check, machine)),
  };
  return { engine: new Engine(options), options, backend, life };
}

function createLife(fate) {
  // Its own, since a promise that never settles keeps all that waits on it in memory.
  const forEver = new Promise(() => {});
  let thaw;
  let die;
  let acted = 0;
  const life = {
    /** For each moment, all that a kill there leaves behind: how much was done, and when. */
    moments: [],
    died: new Promise((resolve) => (die = resolve)),
    kill() {
      thaw = forEver;
      die();
    },
    async pass(isMoment, { acts = false } = {}) {
      if (isMoment) life.moments.push(`${acted} ${Date.now()}`);
      if (isMoment && life.moments.length === fate?.atMoment && thaw !== forEver) {
        if (fate.frozenForMs === Infinity) life.kill();
        else thaw = sleep(fate.frozenForMs);
      }
      await thaw;
      if (thaw === forEver) await forEver;
      if (acts) acted++;
    },
  };
  return life;
}

/** A probe or a hook goes to the world's services, in place of a socket or a shell. */
async function ask({ services }, life, check, machine) {
  await life.pass(true, { acts: true });
  const answer = await services.answer(check, machine);
  await life.pass(true);
  return answer;
}

async function carry(world, life, { url, signal, ...rest }) {
  const { platform, cloud, random, scenario } = world;
  await life.pass(true, { acts: true });
  const { pathname, search } = new URL(url);
  const request = { ...rest, url: pathname + search };

  // The connection breaks, and the request still reaches the cloud some time later.
  const { rate, longestMs } = scenario.lateRequests;
  if (platform.isWrite(request) && random.chance(rate)) {
    setTimeout(() => void cloud.handle(request), random.between(0, longestMs));
    throw new Error('connection reset');
  }

  const reply = await cloud.handle(request, signal);
  world.repliedAt = Date.now();
  await life.pass(true);
  if (reply === 'reset') throw new Error('connection reset');
  return reply;
}
