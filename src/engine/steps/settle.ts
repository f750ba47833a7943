/** Finds out what became of a write that an earlier step left open, without sending it again. */
import type { Machine, Resource, ResourceRef } from '../../drivers/driver.ts';
import type { OpenIntent, ResourceRecord } from '../store/ledger.ts';
import type { Custody } from './custody.ts';
import { isRecent, whenSettled } from './intents.ts';

export interface Settlement<Thing> {
  /** What the earlier write was for, if it took effect. */
  applied?: OpenIntent['purpose'];
  found?: Thing;
}

export function findMachine(custody: Custody, location: string): Promise<Machine | undefined> {
  const { driver, target, report } = custody;
  const read = async () => {
    const machine = await driver.find({ name: target.name, location });
    if (machine?.changing && report.progress.activity !== 'waiting for the cloud') {
      report.working('waiting for the cloud');
      await custody.save();
    }
    return machine;
  };
  return whenSettled(custody, read, ({ changing }) => changing);
}

/** The machine at the first of these locations that has it, once the cloud has finished with it. */
export async function locateMachine(
  custody: Custody,
  locations: (string | undefined)[],
): Promise<Machine | undefined> {
  for (const location of new Set(locations)) {
    const machine = location === undefined ? undefined : await findMachine(custody, location);
    if (machine) return machine;
  }
  return undefined;
}

export function findResource(custody: Custody, ref: ResourceRef): Promise<Resource | undefined> {
  const read = async () => custody.driver.resources?.find(ref);
  return whenSettled(custody, read, ({ ready }) => !ready);
}

/**
 * The intent stays open only if the cloud has not seen it and the caller is about to make the same
 * `request`: it may yet arrive, and under the same id it takes effect once.
 */
export async function settleMachine(
  custody: Custody,
  request?: string,
): Promise<Settlement<Machine>> {
  const { record, driver, target, report } = custody;
  const { intent } = record;
  if (!intent) return {};
  const { purpose, location } = intent;

  let found = await findMachine(custody, location);
  const isEvident = purpose === 'make' ? found?.managed : !found;
  const ref = { name: target.name, location };
  const outcome = isEvident ? 'applied' : await driver.outcomeOf({ machine: ref }, intent);
  if (!isEvident && outcome !== 'unseen') found = await findMachine(custody, location);

  const isPending = outcome === 'unseen' && isRecent(custody, intent);
  const isMoot = purpose === 'make' && found !== undefined;
  if (isPending && !isMoot && intent.request === request) return { found };

  record.intent = undefined;
  const verdict = { applied: 'took effect', failed: 'failed', unseen: 'left no trace' }[outcome];
  report.note(`An earlier request to ${purpose} it ${verdict}.`, { location });
  if (found) record.known = { location, id: found.id };
  else if (record.known?.location === location) record.known = undefined;

  // A request that the cloud has forgotten may have made a machine that has come and gone.
  const mayHaveServed = purpose === 'make' && outcome !== 'failed' && !isPending;
  if (mayHaveServed) record.leftovers = record.leftovers.filter(({ madeBy }) => !madeBy);
  return { applied: outcome === 'applied' ? purpose : undefined, found };
}

/** As `settleMachine`, for an address or a disk. */
export async function settleResource(
  custody: Custody,
  ref: ResourceRef,
  record: ResourceRecord,
  request?: string,
): Promise<Settlement<Resource>> {
  const { intent } = record;
  const before = await findResource(custody, ref);
  if (!intent) return { found: before };

  const isEvident = intent.purpose === 'make' ? before?.mark?.write === intent.id : !before;
  const outcome = isEvident ? 'applied' : await custody.driver.outcomeOf({ resource: ref }, intent);
  const found = isEvident || outcome === 'unseen' ? before : await findResource(custody, ref);

  const isPending = outcome === 'unseen' && isRecent(custody, intent);
  const isMoot = intent.purpose === 'make' && found !== undefined;
  if (!isPending || isMoot || intent.request !== request) record.intent = undefined;
  return { applied: outcome === 'applied' ? intent.purpose : undefined, found };
}
