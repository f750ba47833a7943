import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { awaitsDeploy } from '../../plan/create.ts';
import { fieldsOf } from '../../plan/drift.ts';
import { trackOf } from '../../plan/identity.ts';
import { twinFailure } from '../../plan/knowledge.ts';
import { isNeeded, obtainAddresses } from './addresses.ts';
import { awaitAddresses, warnOfUnknownAddresses } from './await-addresses.ts';
import type { Custody } from '../machine/custody.ts';
import { whenSettled } from '../machine/intents.ts';
import { checkCredential, checkStillWanted, type CreateJob } from './job.ts';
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
import { MachineRequest, type Arrival, type RequestJob } from './request.ts';
import { startIfOwed } from './restart.ts';
import { locateMachine, settleMachine } from '../machine/settle.ts';
import { StepFailure } from '../machine/stops.ts';
import { undoIfCancelled, withoutHalfMade } from './successor.ts';
import { newVolumesOf } from './volumes.ts';
import { wayBackToTake, takeWayBack, withInheritance } from './way-back.ts';

/** Reserves the addresses of a machine that must wait for others, so that it can start sooner. */
export async function reserveAhead(job: CreateJob): Promise<void> {
  const { custody, spec } = job;
  const { record, driver, report } = custody;
  // Whatever another run has begun is for the instance step to sort out.
  if (!record.intent && !record.known) {
    await checkStillWanted(job);
    const checks = await Promise.allSettled(spec.locations.map((one) => driver.check(spec, one)));
    if (checks.some(({ status }) => status === 'fulfilled')) {
      report.emit('machine.creating', report.identity);
      report.working('reserving address');
      await obtainAddresses(job);
    }
  }
  report.waiting(`waiting for ${spec.requires.join(', ')}`);
}

/**
 * Sees to it that the machine exists, whatever an earlier step did or failed to record. `vet` may
 * throw to refuse one that is there already.
 */
export async function createMachine(planned: CreateJob, vet = checkIfPutBack): Promise<void> {
  const { custody } = planned;
  const { record, report } = custody;
  const job = { ...planned, spec: asSuccessor(custody, withInheritance(planned)) };
  const isAnnounced = report.progress.startedAt !== undefined;

  checkCredential(job);
  const wasBeingRemoved = record.intent?.purpose === 'remove';
  const creation = await resolveCreation(job);
  // Settling forgets which disks an open request was to make.
  const { leftovers } = record;
  const wayBack = wayBackToTake(job);
  const { applied, found } = await settleMachine(custody, wayBack ? undefined : creation.request);
  const seen = found ?? (await findExisting(job));
  const existing = wayBack ? await withoutHalfMade(custody, seen) : seen;
  if (existing && !existing.unfinished) {
    record.intent = undefined;
    const machine = await returnToService(custody, existing, wasBeingRemoved);
    await vet(planned, machine);
    const isOwn = existing === found && applied === 'make';
    const newVolumes = isOwn ? await newVolumesOf(job, machine.location, leftovers) : [];
    return finish(job, { machine, isOwn, newVolumes });
  }
  // Another run's plan may be older than a half-made machine, and only this tells it where to look.
  record.known = existing && trackOf(existing);
  record.restart = undefined;
  if (applied === 'remove') announcePredecessorGone(job);
  if (!existing && !record.intent) await clearPredecessor(job);

  const old = wayBack && !existing ? await takeWayBack(job, wayBack) : undefined;
  if (old) {
    await vet(planned, old);
    return finishExisting(job, old);
  }

  // A half-made successor bars the way back, so its request is seen through.
  if (!(record.replacing?.wayBack && existing && record.intent)) await checkStillWanted(job);
  if (creation.failure) throw creation.failure;
  if (!isAnnounced && !report.progress.isGone) report.emit('machine.creating', report.identity);
  report.working('preparing');
  const install = job.spec.deployment?.install;
  if (install) (await job.kit.open()).stock.order(install);
  await sweep(custody, {
    only: (leftover) => !isNeeded(job, leftover),
    spare: (resource) => isNeeded(job, resource),
  });

  const arrival = await createSomewhere({ ...job, ...creation }, existing);
  if (arrival.isOwn && !existing) await undoIfCancelled(job, arrival.machine);
  return finish(job, arrival);
}

/** A plan that saw no machine has promised one as the files ask, which the old one may not be. */
async function checkIfPutBack(planned: CreateJob, machine: Machine): Promise<void> {
  const { custody, order } = planned;
  const wasPutBack = custody.report.progress.changes?.includes(RESTORED);
  if (order.yields || (!wasPutBack && (order.found || !order.stakes?.kept))) return;
  const { spec } = await resolveSettings(planned, 'It was not compared.');
  const differences = (await custody.driver.drift?.compare({ spec, machine })) ?? [];
  const lasting = differences.filter(({ remedy }) => remedy === 'replace');
  if (lasting.length === 0) return;
  const message = `The old machine has been put back since the plan was made, and it still differs in ${fieldsOf(lasting)}. Plan again.`;
  throw new StepFailure({ kind: 'conflict', message });
}

async function findExisting({ custody, order }: CreateJob): Promise<Machine | undefined> {
  const { known } = custody.record;
  const named = await locateMachine(custody, [known?.location, order.found?.location]);
  if (named || !known) return named;
  // A cloud that has lost touch with a new machine may still list it under an earlier one's name.
  return locateMachine(custody, [known.location], known.id);
}

/** Undoes what an interrupted update, replacement or destroy did to a machine that has survived it. */
async function returnToService(custody: Custody, found: Machine, wasBeingRemoved: boolean) {
  const machine = await startIfOwed(custody, await sparePredecessor(custody, found));
  if (wasBeingRemoved && machine.state === 'stopped') {
    custody.report.warn(
      'A destroy that was interrupted has left it stopped. "-a start" starts it.',
    );
  }
  return machine;
}

/** Ends the step for a machine that it did not make, or leaves that machine to be deployed. */
export function finishExisting(job: CreateJob, machine: Machine): Promise<void> {
  return finish(job, { machine, isOwn: false });
}

async function finish(job: CreateJob, arrival: Arrival): Promise<void> {
  const { custody, spec } = job;
  const { record, report } = custody;
  const { machine, isOwn } = arrival;
  const { location, state } = machine;
  const newVolumes = isOwn ? (arrival.newVolumes ?? (await newVolumesOf(job, location))) : [];
  record.known = trackOf(machine);
  await closeWayBack(job, machine);
  await sweep(custody, { machineExists: true });
  const isPending = awaitsDeploy(machine, spec);
  if (isOwn || isPending) reportIfSuccessor(custody, machine);
  if (!isOwn) {
    if (!isPending) await finishReplacement(job, machine);
    const seen = await shareOnceBooted(job, machine);
    return isPending ? leaveToDeploy(job, seen, false) : report.existing(seen);
  }

  if (state !== 'running') {
    const message = `It was created in ${location}, but it is ${state}.`;
    throw new StepFailure({ kind: 'invalid', message });
  }
  await checkNoTwin(job, machine);
  for (const volume of newVolumes) report.emit('disk.created', { ...volume, location });
  if (isPending) return leaveToDeploy(job, await shareOnceBooted(job, machine), true);

  const booted = await awaitAddresses(job, machine);
  await finishReplacement(job, booted);
  warnOfUnknownAddresses(job, booted);
  shareFacts(job, booted);
  report.created(booted);
}

/** Those that refer to a machine need its addresses, so it waits for these before its deploy step. */
async function shareOnceBooted(job: CreateJob, machine: Machine): Promise<Machine> {
  const booted = job.order.isReferredTo ? await awaitAddresses(job, machine) : machine;
  shareFacts(job, booted);
  return booted;
}

function leaveToDeploy(
  { custody: { report } }: CreateJob,
  machine: Machine,
  isFresh: boolean,
): void {
  const { location, image } = machine;
  report.deploy({ machine: { ...trackOf(machine), image }, isFresh });
  report.note(isFresh ? 'It is running.' : 'It exists, and has not been deployed.', { location });
  report.waiting('waiting to deploy');
}

/** Tries the locations in order, leaving those that this run has found full until last. */
async function createSomewhere(job: RequestJob, unfinished: Machine | undefined): Promise<Arrival> {
  const { custody, spec, signals } = job;
  const request = new MachineRequest(job, unfinished);
  const untried = new Set(spec.locations);
  const better = () => [...untried].find((one) => !signals.isAvoided(spec.account, one));
  const failures: DriverError[] = [];

  for (;;) {
    const begunAt = custody.record.intent?.location ?? request.unfinished?.location;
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
      if (!mayMove || custody.record.intent) throw error;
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
async function checkNoTwin(job: CreateJob, machine: Machine): Promise<void> {
  const { driver } = job.custody;
  const twins = driver.namesakesOf
    ? await driver.namesakesOf(machine).catch(seenNone)
    : await twinsElsewhere(job, machine);
  if (twins.length > 0) throw new StepFailure(twinFailure([machine, ...twins]));
}

async function twinsElsewhere({ custody, spec }: CreateJob, machine: Machine): Promise<Machine[]> {
  const elsewhere = spec.locations.filter((location) => location !== machine.location);
  const sightings = elsewhere.map((location) => {
    const read = () => custody.driver.find({ name: spec.name, location }, { likelyAbsent: true });
    return whenSettled(custody, read, ({ changing }) => changing).catch(seenNone);
  });
  return (await Promise.all(sightings)).flatMap((twin) => twin ?? []);
}

/** The next plan looks everywhere, and the machine itself is fine. */
function seenNone(error: unknown): Machine[] {
  if (error instanceof DriverError) return [];
  throw error;
}
