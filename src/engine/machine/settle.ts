/** Finds out what became of a write that an earlier step left open, without sending it again. */
import { steadyTimeOf } from '../../base/clock.ts';
import { sleep } from '../../base/time.ts';
import type { Machine, WriteOutcome, WriteTarget } from '../../drivers/contract/driver.ts';
import type { Resource, ResourceRef } from '../../drivers/contract/resources.ts';
import { incarnationOf, trackOf } from '../../plan/identity.ts';
import { unreachableFailure } from '../../plan/knowledge.ts';
import { loadAuditEntry } from '../../store/records/audit.ts';
import type { Leftover, OpenIntent, ResourceRecord } from '../../store/records/ledger.ts';
import { recordMade, recordRemoved } from '../cloud/lag/driver.ts';
import { StepFailure } from './errors.ts';
import { cleanUpUnder, doubtMsOf, LAG_POLL_MS, lagBackoff, whenSettled } from './intents.ts';
import type { MachineLock } from './lock.ts';

export interface Settlement<Thing> {
  /** This is the purpose of the earlier write, if it took effect. */
  applied?: OpenIntent['purpose'];
  found?: Thing;
}

interface Inquiry<Thing> {
  intent: OpenIntent;
  target: WriteTarget;
  read: () => Promise<Thing | undefined>;
  isOurs: (thing: Thing) => boolean;
  /** The caller is about to make this request. */
  request: string | undefined;
}

/**
 * `resend`: the cloud has not seen it, and the caller wants the same, so the intent stays open. It
 * may yet arrive, and under one id it takes effect once. `forgotten`: it is too old to tell.
 */
type Verdict = Exclude<WriteOutcome, 'unseen'> | 'resend' | 'unsent' | 'forgotten';

const VERDICT_TEXT: Record<Verdict, string> = {
  applied: 'took effect',
  failed: 'failed',
  resend: 'has not reached the cloud',
  unsent: 'never reached the cloud',
  forgotten: 'is too old for the cloud to remember',
};

const WAITING = 'waiting for the cloud';

async function reportWaiting(lock: MachineLock): Promise<void> {
  if (lock.report.progress.activity === WAITING) return;
  lock.report.working(WAITING);
  await lock.save();
}

/** `incarnation` picks one of several machines that have the name. */
export function findMachine(
  lock: MachineLock,
  location: string,
  incarnation?: string,
): Promise<Machine | undefined> {
  const { driver, target } = lock;
  const read = async () => {
    const machine = await driver.find({ name: target.name, location, incarnation });
    if (machine?.unreachable) throw new StepFailure(unreachableFailure(machine));
    if (machine?.changing) await reportWaiting(lock);
    return machine;
  };
  return whenSettled(lock, read, ({ changing }) => changing);
}

/**
 * Finds the machine at the first of these locations that has it, once the cloud has finished with
 * it.
 */
export async function locateMachine(
  lock: MachineLock,
  locations: (string | undefined)[],
  incarnation?: string,
): Promise<Machine | undefined> {
  for (const location of new Set(locations)) {
    if (location === undefined) continue;
    const machine = await findMachine(lock, location, incarnation);
    if (machine) return machine;
  }
  return undefined;
}

/**
 * Finds nothing only once the machine that was listed is sure to be gone. It may be another store's,
 * and so new that a lagging read misses it.
 */
export async function findListed(
  lock: MachineLock,
  listed: { id: string; location: string } | undefined,
  find: () => Promise<Machine | undefined>,
): Promise<Machine | undefined> {
  const { driver, target } = lock;
  const backoff = lagBackoff(lock);
  for (;;) {
    const machine = await find();
    if (machine || !listed || !driver.readLagMs) return machine;
    const ref = { name: target.name, location: listed.location, incarnation: listed.id };
    if (await driver.isGone?.(ref)) return undefined;
    await reportWaiting(lock);
    if (!(await backoff.pause())) return undefined;
  }
}

/** Fails if that incarnation is gone. */
export async function readAgain(
  lock: MachineLock,
  listed: Pick<Machine, 'id' | 'incarnation' | 'location'>,
): Promise<Machine> {
  const { location, incarnation } = listed;
  const machine = await findListed(lock, { id: incarnationOf(listed), location }, () =>
    findMachine(lock, location, incarnation),
  );
  if (machine && incarnationOf(machine) === incarnationOf(listed)) return machine;
  const message = 'It has been destroyed or replaced in the meantime.';
  throw new StepFailure({ kind: 'conflict', message });
}

export function findResource(lock: MachineLock, ref: ResourceRef): Promise<Resource | undefined> {
  const read = async () => lock.driver.resources?.find(ref);
  return whenSettled(lock, read, ({ ready }) => !ready);
}

/** Closes the machine's open intent, unless it is for `request` and has to be sent again. */
export async function settleMachine(
  lock: MachineLock,
  request?: string,
  incarnation?: string,
): Promise<Settlement<Machine>> {
  const { record, target, report } = lock;
  const { intent } = record;
  if (!intent) return {};
  const { purpose, location } = intent;
  const goesOn = purpose === 'make' && intent.request === request;

  const { verdict, found } = await inquire(lock, {
    intent,
    target: { machine: { name: target.name, location } },
    read: () => findMachine(lock, location, incarnation),
    // Whoever does not go on with a half-made machine waits for the last call that was sent for it.
    isOurs: ({ managed, unfinished }) => managed && (goesOn || !unfinished),
    request,
  });
  if (found?.unfinished && goesOn) {
    report.note('An earlier request to make it got part of the way.', { location });
    return { found };
  }
  report.note(`An earlier request to ${purpose} it ${VERDICT_TEXT[verdict]}.`, { location });
  if (verdict === 'resend') return { found };

  record.intent = undefined;
  // What is there after a request to remove it may be a replacement, which no run of ours made.
  if (found && purpose === 'make') record.known = trackOf(found);
  if (!found && record.known?.location === location) record.known = undefined;

  const mayHaveServed = purpose === 'make' && (verdict === 'applied' || verdict === 'forgotten');
  // A half-made machine may never have been given its addresses.
  const staysOwed = ({ kind, madeBy }: Leftover) =>
    !madeBy || (kind === 'address' && found?.unfinished);
  if (mayHaveServed) record.leftovers = record.leftovers.filter(staysOwed);
  return { applied: verdict === 'applied' ? purpose : undefined, found };
}

/** Settles an address or a disk, as `settleMachine` does a machine. */
export async function settleResource(
  lock: MachineLock,
  ref: ResourceRef,
  record: ResourceRecord,
  request?: string,
): Promise<Settlement<Resource>> {
  const { intent } = record;
  const read = () => findResource(lock, ref);
  if (!intent) return { found: await read() };

  const { verdict, found } = await inquire(lock, {
    intent,
    target: { resource: ref },
    read,
    isOurs: ({ mark }) => mark?.write === intent.id,
    request,
  });
  if (verdict !== 'resend') record.intent = undefined;
  return { applied: verdict === 'applied' ? intent.purpose : undefined, found };
}

/** Waits out a write to a machine that exists, and tells whether it took effect. */
export async function hasTakenEffect(
  lock: MachineLock,
  intent: OpenIntent,
  incarnation?: string,
): Promise<boolean> {
  const { location } = intent;
  const { verdict } = await inquire(lock, {
    intent,
    target: { machine: { name: lock.target.name, location } },
    read: () => findMachine(lock, location, incarnation),
    isOurs: ({ managed }) => managed,
    request: undefined,
  });
  return verdict === 'applied';
}

/** The verdict also completes the audit entry that the request's sender had to leave unknown. */
async function inquire<Thing extends Machine | Resource>(
  lock: MachineLock,
  inquiry: Inquiry<Thing>,
): Promise<{ verdict: Verdict; found?: Thing }> {
  const answer = await awaitVerdict(lock, inquiry);
  const { verdict, found } = answer;
  const { audit } = inquiry.intent;
  const isHalfMade = found && 'unfinished' in found && found.unfinished;
  const isKnown = !isHalfMade && verdict !== 'resend' && verdict !== 'forgotten';
  const entry = isKnown && audit ? await loadAuditEntry(lock.backend.store, audit) : undefined;
  if (entry?.outcome !== 'unknown') return answer;
  if (verdict === 'applied') lock.trail.succeeded(entry);
  else lock.trail.failed(entry, `The request ${VERDICT_TEXT[verdict]}.`, { isOpen: false });
  return answer;
}

async function awaitVerdict<Thing extends Machine | Resource>(
  lock: MachineLock,
  inquiry: Inquiry<Thing>,
  askedAt = performance.now(),
): Promise<{ verdict: Verdict; found?: Thing }> {
  const { driver, timeouts } = lock;
  const { intent, target, read, isOurs, request } = inquiry;
  const isMaking = intent.purpose === 'make';
  const lookedAt = performance.now();

  let found = await read();
  const isEvident = isMaking ? found !== undefined && isOurs(found) : found === undefined;
  if (isEvident) {
    await (found ? recordMade(driver, found) : recordRemoved(driver, target, intent.id));
    return { verdict: 'applied', found };
  }

  const cleanUp = cleanUpUnder(lock, intent.location);
  const outcome = await driver.outcomeOf(target, { ...intent, cleanUp });
  const workMs = outcome === 'applied' ? timeouts.operationMs : 0;
  const doubtUntil = Math.min(steadyTimeOf(intent.sentAt) + workMs, askedAt) + doubtMsOf(driver);
  const mayBeStale = Boolean(driver.readLagMs) && lookedAt < doubtUntil;
  if (outcome !== 'unseen') {
    const isApplied = outcome === 'applied';
    if (isApplied && !isMaking) await recordRemoved(driver, target, intent.id);
    found = await read();
    if (isApplied && isMaking && found) await recordMade(driver, found);
    if (found || !(isApplied && isMaking && mayBeStale)) return { verdict: outcome, found };
  }

  const isForgotten = lookedAt - steadyTimeOf(intent.openedAt) >= driver.replayWindowMs;
  if (isForgotten && !mayBeStale) return { verdict: 'forgotten', found };
  const isWantedAgain = intent.request === request && !(isMaking && found);
  if (isWantedAgain && !isForgotten) return { verdict: 'resend', found };
  if (lookedAt >= doubtUntil) return { verdict: 'unsent', found };

  if (mayBeStale) await reportWaiting(lock);
  await sleep(Math.min(doubtUntil - performance.now(), mayBeStale ? LAG_POLL_MS : Infinity));
  return awaitVerdict(lock, inquiry, askedAt);
}
