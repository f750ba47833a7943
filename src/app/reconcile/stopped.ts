import { ageOf } from '../../base/clock.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { doubtMsOf, type Clouds, type Engine } from '../../engine/index.ts';
import { NAME_TAKEN } from '../../plan/blocked.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { machineKey, type Plan, type Target } from '../../plan/plan.ts';
import { machineLease, stops, type Stop } from '../../store/records/ledger.ts';

/**
 * Gives the plan's machines that an operator has stopped, and forgets the stops that have been
 * undone.
 */
export async function stoppedAmong(engine: Engine, { actions }: Plan): Promise<Target[]> {
  const clouds = engine.openClouds();
  const keys = actions.map(({ target }) => machineKey(target));
  const records = await stops.getMany(engine.backend.store, keys);
  const stopped = actions.map(async (action, index) => {
    const stop = records[index];
    const isStranger = action.kind === 'blocked' && action.failure.message === NAME_TAKEN.message;
    if (!stop || isStranger) return [];
    const found = 'found' in action ? action.found : undefined;
    const isOver =
      found && undoes(found, stop) && (await forget(engine, clouds, action.target, found));
    return isOver ? [] : [action.target];
  });
  return (await Promise.all(stopped)).flat();
}

const undoes = (machine: Machine, stop: Stop): boolean =>
  incarnationOf(machine) !== stop.machine || (machine.state === 'running' && !machine.changing);

/** The listing may be older than the stop, so the machine is read again under its lease. */
async function forget({ backend }: Engine, clouds: Clouds, target: Target, listed: Machine) {
  const key = machineKey(target);
  const lease = await backend.leases.acquire(machineLease(key));
  if (!lease) return false;
  try {
    const driver = await clouds.driverFor(target);
    const [machine, stop] = await Promise.all([driver.find(listed), stops.get(backend.store, key)]);
    if (stop && !(machine && undoes(machine, stop))) return false;
    // A command that died after sending the stop has left no record to correct a lagging read.
    const mayBeStale = stop && driver.readLagMs && ageOf(stop.at) < doubtMsOf(driver);
    if (mayBeStale && machine && incarnationOf(machine) === stop.machine) return false;
    await backend.store.commit({ guards: [lease], writes: [stops.delete(key)] });
    return true;
  } finally {
    await backend.leases.release(lease);
  }
}
