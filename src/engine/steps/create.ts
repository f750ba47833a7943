import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { awaitsDeploy } from '../../plan/create.ts';
import { fieldsOf } from '../../plan/drift.ts';
import { trackOf } from '../../plan/identity.ts';
import { twinFailure } from '../../plan/knowledge.ts';
import { isNeeded, obtainAddresses } from './addresses.ts';
import { awaitAddresses, warnOfUnknownAddresses } from './await-addresses.ts';
import type { MachineLock } from '../machine/lock.ts';
import { whenSettled } from '../machine/intents.ts';
import { checkCredential, checkStillWanted, type CreateContext } from './context.ts';
import { asSuccessor, finishReplacement } from './kept.ts';
import { sweep } from '../machine/leftovers.ts';
import {
  announcePredecessorGone,
  clearPredecessor,
  closeWayBack,
  reportIfSuccessor,
  RESTORED,
  sparePredecessor,
} from './predecessor.ts';
import { resolveCreation, resolveSettings, shareFacts } from './references.ts';
import { MachineRequest, type Arrival, type RequestContext } from './request.ts';
import { startIfOwed } from './restart.ts';
import { locateMachine, settleMachine } from '../machine/settle.ts';
import { StepFailure } from '../machine/stops.ts';
import { undoIfCancelled, withoutHalfMade } from './successor.ts';
import { newVolumesOf } from './volumes.ts';
import { wayBackToTake, takeWayBack, withInheritance } from './way-back.ts';

/** Reserves the addresses of a machine that must wait for others, so that it can start sooner. */
export async function reserveAhead(context: CreateContext): Promise<void> {
  const { lock, spec } = context;
  const { record, driver, report } = lock;
  // Whatever another run has begun is for the instance step to sort out.
  if (!record.intent && !record.known) {
    await checkStillWanted(context);
    const checks = await Promise.allSettled(spec.locations.map((one) => driver.check(spec, one)));
    if (checks.some(({ status }) => status === 'fulfilled')) {
      report.emit('machine.creating', report.identity);
      report.working('reserving address');
      await obtainAddresses(context);
    }
  }
  report.waiting(`waiting for ${spec.requires.join(', ')}`);
}

/**
 * Sees to it that the machine exists, whatever an earlier step did or failed to record. `vet` may
 * throw to refuse one that is there already.
 */
export async function createMachine(planned: CreateContext, vet = checkIfPutBack): Promise<void> {
  const { lock } = planned;
  const { record, report } = lock;
  const context = { ...planned, spec: asSuccessor(lock, withInheritance(planned)) };
  const isAnnounced = report.progress.startedAt !== undefined;

  checkCredential(context);
  const wasBeingRemoved = record.intent?.purpose === 'remove';
  const creation = await resolveCreation(context);
  // Settling forgets which disks an open request was to make.
  const { leftovers } = record;
  const wayBack = wayBackToTake(context);
  const { applied, found } = await settleMachine(lock, wayBack ? undefined : creation.request);
  const seen = found ?? (await findExisting(context));
  const existing = wayBack ? await withoutHalfMade(lock, seen) : seen;
  if (existing && !existing.unfinished) {
    record.intent = undefined;
    const machine = await returnToService(lock, existing, wasBeingRemoved);
    await vet(planned, machine);
    const isOwn = existing === found && applied === 'make';
    const newVolumes = isOwn ? await newVolumesOf(context, machine.location, leftovers) : [];
    return finish(context, { machine, isOwn, newVolumes });
  }
  // Another run's plan may be older than a half-made machine, and only this tells it where to look.
  record.known = existing && trackOf(existing);
  record.restart = undefined;
  if (applied === 'remove') announcePredecessorGone(context);
  if (!existing && !record.intent) await clearPredecessor(context);

  const old = wayBack && !existing ? await takeWayBack(context, wayBack) : undefined;
  if (old) {
    await vet(planned, old);
    return finishExisting(context, old);
  }

  // A half-made successor bars the way back, so its request is seen through.
  if (!(record.replacing?.wayBack && existing && record.intent)) await checkStillWanted(context);
  if (creation.failure) throw creation.failure;
  if (!isAnnounced && !report.progress.isGone) report.emit('machine.creating', report.identity);
  report.working('preparing');
  const install = context.spec.deployment?.install;
  if (install) (await context.kit.open()).stock.order(install);
  await sweep(lock, {
    only: (leftover) => !isNeeded(context, leftover),
    spare: (resource) => isNeeded(context, resource),
  });

  const arrival = await createSomewhere({ ...context, ...creation }, existing);
  if (arrival.isOwn && !existing) await undoIfCancelled(context, arrival.machine);
  return finish(context, arrival);
}

/** A plan that saw no machine has promised one as the files ask, which the old one may not be. */
async function checkIfPutBack(planned: CreateContext, machine: Machine): Promise<void> {
  const { lock, order } = planned;
  const wasPutBack = lock.report.progress.changes?.includes(RESTORED);
  if (order.yields || (!wasPutBack && (order.found || !order.stakes?.kept))) return;
  const { spec } = await resolveSettings(planned, 'It was not compared.');
  const differences = (await lock.driver.drift?.compare({ spec, machine })) ?? [];
  const lasting = differences.filter(({ remedy }) => remedy === 'replace');
  if (lasting.length === 0) return;
  const message = `The old machine has been put back since the plan was made, and it still differs in ${fieldsOf(lasting)}. Plan again.`;
  throw new StepFailure({ kind: 'conflict', message });
}

async function findExisting({ lock, order }: CreateContext): Promise<Machine | undefined> {
  const { known } = lock.record;
  const named = await locateMachine(lock, [known?.location, order.found?.location]);
  if (named || !known) return named;
  // A cloud that has lost touch with a new machine may still list it under an earlier one's name.
  return locateMachine(lock, [known.location], known.id);
}

/** Undoes what an interrupted update, replacement or destroy did to a machine that has survived it. */
async function returnToService(lock: MachineLock, found: Machine, wasBeingRemoved: boolean) {
  const machine = await startIfOwed(lock, await sparePredecessor(lock, found));
  if (wasBeingRemoved && machine.state === 'stopped') {
    lock.report.warn('A destroy that was interrupted has left it stopped. "-a start" starts it.');
  }
  return machine;
}

/** Ends the step for a machine that it did not make, or leaves that machine to be deployed. */
export function finishExisting(context: CreateContext, machine: Machine): Promise<void> {
  return finish(context, { machine, isOwn: false });
}

async function finish(context: CreateContext, arrival: Arrival): Promise<void> {
  const { lock, spec } = context;
  const { record, report } = lock;
  const { machine, isOwn } = arrival;
  const { location, state } = machine;
  const newVolumes = isOwn ? (arrival.newVolumes ?? (await newVolumesOf(context, location))) : [];
  record.known = trackOf(machine);
  await closeWayBack(context, machine);
  await sweep(lock, { machineExists: true });
  const isPending = awaitsDeploy(machine, spec);
  if (isOwn || isPending) reportIfSuccessor(lock, machine);
  if (!isOwn) {
    if (!isPending) await finishReplacement(context, machine);
    const seen = await shareOnceBooted(context, machine);
    return isPending ? leaveToDeploy(context, seen, false) : report.existing(seen);
  }

  if (state !== 'running') {
    const message = `It was created in ${location}, but it is ${state}.`;
    throw new StepFailure({ kind: 'invalid', message });
  }
  await checkNoTwin(context, machine);
  for (const volume of newVolumes) report.emit('disk.created', { ...volume, location });
  if (isPending) return leaveToDeploy(context, await shareOnceBooted(context, machine), true);

  const booted = await awaitAddresses(context, machine);
  await finishReplacement(context, booted);
  warnOfUnknownAddresses(context, booted);
  shareFacts(context, booted);
  report.created(booted);
}

/** Those that refer to a machine need its addresses, so it waits for these before its deploy step. */
async function shareOnceBooted(context: CreateContext, machine: Machine): Promise<Machine> {
  const booted = context.order.isReferredTo ? await awaitAddresses(context, machine) : machine;
  shareFacts(context, booted);
  return booted;
}

function leaveToDeploy(
  { lock: { report } }: CreateContext,
  machine: Machine,
  isFresh: boolean,
): void {
  const { location, image } = machine;
  report.deploy({ machine: { ...trackOf(machine), image }, isFresh });
  report.note(isFresh ? 'It is running.' : 'It exists, and has not been deployed.', { location });
  report.waiting('waiting to deploy');
}

/** Tries the locations in order, leaving those that this run has found full until last. */
async function createSomewhere(
  context: RequestContext,
  unfinished: Machine | undefined,
): Promise<Arrival> {
  const { lock, spec, signals } = context;
  const request = new MachineRequest(context, unfinished);
  const untried = new Set(spec.locations);
  const better = () => [...untried].find((one) => !signals.isAvoided(spec.account, one));
  const failures: DriverError[] = [];

  for (;;) {
    const begunAt = lock.record.intent?.location ?? request.unfinished?.location;
    const location = begunAt ?? better() ?? [...untried][0];
    if (location === undefined) throw summarise(failures);
    untried.delete(location);
    try {
      return await request.at(location, () => better() !== undefined);
    } catch (error) {
      if (error instanceof DriverError && request.unfinished)
        throw halfMade(error, request.unfinished);
      // One name can exist in two locations, so only a definite failure allows a move.
      const mayMove = isFailure(error, 'no-capacity', 'not-found', 'quota');
      if (!mayMove || lock.record.intent) throw error;
      failures.push(error);
    }
  }
}

function halfMade(error: DriverError, { id, location }: Machine): StepFailure {
  const message =
    `${error.message} It is half made, as ${id} in ${location}. ` +
    'The same command tries to finish it, and -d destroys it.';
  return new StepFailure({ kind: error.kind, message }, error);
}

function summarise(failures: DriverError[]): DriverError {
  const messages = new Set(failures.map(({ message }) => message));
  return new DriverError(failures.at(-1)?.kind ?? 'invalid', [...messages].join(' '));
}

/** Leases cannot stop a run on another store, which may have failed over differently. */
async function checkNoTwin(context: CreateContext, machine: Machine): Promise<void> {
  const { driver } = context.lock;
  const twins = driver.namesakesOf
    ? await driver.namesakesOf(machine).catch(seenNone)
    : await twinsElsewhere(context, machine);
  if (twins.length > 0) throw new StepFailure(twinFailure([machine, ...twins]));
}

async function twinsElsewhere({ lock, spec }: CreateContext, machine: Machine): Promise<Machine[]> {
  const elsewhere = spec.locations.filter((location) => location !== machine.location);
  const lookups = elsewhere.map((location) => {
    const read = () => lock.driver.find({ name: spec.name, location }, { likelyAbsent: true });
    return whenSettled(lock, read, ({ changing }) => changing).catch(seenNone);
  });
  return (await Promise.all(lookups)).flatMap((twin) => twin ?? []);
}

/** The next plan looks everywhere, and the machine itself is fine. */
function seenNone(error: unknown): Machine[] {
  if (error instanceof DriverError) return [];
  throw error;
}
