import { Backoff } from '../../base/time.ts';
import type { Resource, ResourceRef } from '../../drivers/contract/resources.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { describeResource, otherHolders } from '../../drivers/kit/addresses.ts';
import { isLeftover, isSameRef, refOf, type Leftover } from '../../store/records/ledger.ts';
import { StepFailure } from './errors.ts';
import { carryOutWithRetries } from './intents.ts';
import type { MachineLock } from './lock.ts';
import { findResource, settleResource } from './settle.ts';

/** A resource may go on naming a deleted machine as its user for this long. */
const STALE_USER_BACKOFF = { firstMs: 250, longestMs: 2000, limitMs: 10_000 };

export interface SweepOptions {
  only?(leftover: Leftover): boolean;
  /** Leaves a resource that turns out to be needed. */
  spare?(resource: Resource): boolean;
  machineExists?: boolean;
}

export interface Sweep {
  released: ResourceRef[];
  /**
   * Each leftover that could not be released has a sentence here, and stays on record for the next
   * run.
   */
  problems: string[];
}

export const asLeftover = (resource: Resource): Leftover => ({
  ...refOf(resource),
  id: resource.id,
});

export function addLeftover({ record }: MachineLock, leftover: Leftover): void {
  record.leftovers = [...record.leftovers.filter((one) => !isSameRef(one, leftover)), leftover];
}

export function dropLeftover({ record }: MachineLock, ref: ResourceRef): void {
  record.leftovers = record.leftovers.filter((one) => !isSameRef(one, ref));
}

/**
 * Records that an operator wants these released. The claim on an address lapses if another machine
 * takes it first, so that an interrupted release cannot strike after the address has served again.
 */
export async function askRelease(lock: MachineLock, leftovers: Leftover[]): Promise<void> {
  for (const leftover of leftovers) {
    if (leftover.kind !== 'address') {
      addLeftover(lock, leftover);
      continue;
    }
    const record = await lock.takeResource(leftover);
    // A newer run drops what was only asked for, so an address that never served stays on record as that.
    const isOwed = record.claimedBy === lock.key && (await wasMadeInVain(lock, leftover));
    if (!isOwed) addLeftover(lock, leftover);
    record.claimedBy = lock.key;
    await lock.giveBack([leftover]);
  }
}

async function wasMadeInVain(lock: MachineLock, ref: ResourceRef): Promise<boolean> {
  const proof = lock.record.leftovers.find((one) => one.madeBy && isSameRef(one, ref));
  const found = proof && (await findResource(lock, ref));
  return proof !== undefined && found?.users.length === 0 && isLeftover(proof, found);
}

/** Releases the machine's leftovers that nothing uses, and forgets those that something does. */
export async function sweep(lock: MachineLock, options: SweepOptions = {}): Promise<Sweep> {
  const result: Sweep = { released: [], problems: [] };
  // A request that is still open may be about to use them.
  if (lock.record.intent?.purpose === 'make') return result;

  const chosen = lock.record.leftovers.filter((leftover) => options.only?.(leftover) ?? true);
  if (chosen.some(({ kind }) => kind === 'address')) await lock.giveBack();

  for (const leftover of chosen) {
    try {
      if (await release(lock, leftover, options)) result.released.push(leftover);
    } catch (error) {
      if (!(error instanceof DriverError || error instanceof StepFailure)) throw error;
      const problem = `The ${describeResource(leftover)} could not be released: ${error.message}`;
      result.problems.push(problem);
      lock.report.warn(problem);
    }
    await lock.giveBack([leftover]);
  }
  return result;
}

/** Resolves to true if the leftover was released. */
async function release(lock: MachineLock, leftover: Leftover, options: SweepOptions) {
  const { driver, report, target } = lock;
  const record = await lock.takeResource(leftover);
  const isClaimed = record.claimedBy === lock.key;
  const forget = (released: boolean) => {
    lock.record.leftovers = lock.record.leftovers.filter((one) => one !== leftover);
    if (isClaimed || released) record.claimedBy = undefined;
    if (released) announce(lock, leftover, 'deleted');
    return released;
  };

  // Another machine has taken the address over.
  if (leftover.kind === 'address' && !isClaimed) return forget(false);

  const request = `release ${leftover.madeBy ?? leftover.id}`;
  const { found, applied } = await settleResource(lock, leftover, record, request);
  const resource = options.machineExists ? found : await withoutStaleUser(lock, found);
  if (!resource || !isLeftover(leftover, resource)) return forget(applied === 'remove');
  if (options.spare?.(resource)) return false;

  if (resource.users.length > 0) {
    const others = otherHolders(resource, target.name);
    if (others.length > 0) {
      report.warn(`The ${describeResource(leftover)} was kept: ${others.join(', ')} uses it.`);
    }
    record.intent = undefined;
    return forget(false);
  }

  let isAnnounced = false;
  report.working(`releasing ${leftover.kind}`);
  await carryOutWithRetries(lock, {
    what: `release ${describeResource(leftover)}`,
    holder: record,
    purpose: 'remove',
    request,
    location: leftover.scope,
    beforeNewRequest() {
      if (!isAnnounced) announce(lock, leftover, 'deleting');
      isAnnounced = true;
    },
    attempt: async (write) =>
      driver.resources?.release({ ...refOf(leftover), id: resource.id }, write),
  });
  return forget(true);
}

export async function withoutStaleUser(
  lock: MachineLock,
  found: Resource | undefined,
): Promise<Resource | undefined> {
  const limitMs = Math.max(STALE_USER_BACKOFF.limitMs, lock.driver.readLagMs ?? 0);
  const backoff = new Backoff({ ...STALE_USER_BACKOFF, limitMs });
  let resource = found;
  while (resource?.users.includes(lock.target.name) && (await backoff.pause())) {
    resource = await findResource(lock, resource);
  }
  return resource;
}

function announce({ report }: MachineLock, ref: ResourceRef, stage: 'deleting' | 'deleted'): void {
  const { kind, scope, name } = ref;
  if (kind === 'address') report.emit(`address.${stage}`, { name, region: { name: scope } });
  else report.emit(`disk.${stage}`, { name, location: scope });
  if (stage === 'deleted') report.note(`Released the ${describeResource(ref)}.`);
}
