import type { Machine } from '../../drivers/contract/driver.ts';
import { fieldsOf, whyForeign } from '../../plan/drift.ts';
import { trackOf } from '../../plan/identity.ts';
import type { Leftover, WayBack } from '../../store/records/ledger.ts';
import { recordIfGone } from '../cloud/lag/driver.ts';
import { StepFailure } from '../machine/errors.ts';
import { sweep } from '../machine/leftovers.ts';
import type { MachineLock } from '../machine/lock.ts';
import { findListed, locateMachine, settleMachine, type Settlement } from '../machine/settle.ts';
import { isNeeded } from './addresses.ts';
import { checkCredential, checkStillWanted, type SpecContext, type StepResult } from './context.ts';
import { finishExisting, finishNew } from './finish.ts';
import { asSuccessor } from './kept.ts';
import {
  announcePredecessorGone,
  clearPredecessor,
  RESTORED,
  sparePredecessor,
} from './predecessor.ts';
import { withMarks } from './ready.ts';
import { resolveCreation, resolveSettings, type ResolvedCreation } from './references.ts';
import { requestMachine } from './request.ts';
import { startIfOwed } from './restart.ts';
import { newVolumesOf } from './volumes.ts';
import {
  takeWayBack,
  undoIfCancelled,
  wayBackToTake,
  withInheritance,
  withoutHalfMade,
} from './way-back.ts';

/** Checks a machine that is there already, and throws to refuse it. */
type Vet = (planned: SpecContext, machine: Machine) => Promise<void>;

/** What has come of earlier requests for the name, once they are settled. */
interface Settled {
  /** The machine that has the name now, which may be half made. */
  existing?: Machine;
  /** The purpose of the open request, if that turned out to have taken effect. */
  applied?: Settlement<Machine>['applied'];
  /** This is true if `existing` was made by the request that was open. */
  isOwn: boolean;
  /** The open request asked for the very machine that this run wants. */
  wasAskedAlike: boolean;
  wasBeingRemoved: boolean;
  /** The leftovers from before settling, which forgets the disks that an open request was to make. */
  leftovers: Leftover[];
  /** This is set if a machine that was set aside is to be put back, in place of making a new one. */
  wayBack?: WayBack;
}

/** Makes the machine, unless it exists. It is safe to repeat, whatever an earlier try failed to record. */
export async function createMachine(
  planned: SpecContext,
  vet: Vet = checkIfPutBack,
): Promise<StepResult> {
  const { lock } = planned;
  const context = {
    ...planned,
    spec: withMarks(lock, asSuccessor(lock, withInheritance(planned))),
  };
  const isAnnounced = lock.report.progress.startedAt !== undefined;
  checkCredential(context);

  // Find out what has the name. A whole machine is kept.
  const creation = await resolveCreation(context);
  const settled = await settleEarlierRequests(context, creation);
  const { existing, wayBack } = settled;
  if (existing && !existing.unfinished) {
    const machine = await returnToService(lock, existing, settled);
    await vet(planned, machine);
    if (!settled.wasAskedAlike) await checkNothingOwed(planned, machine);
    if (!settled.isOwn) return finishExisting(context, machine);
    const newVolumes = await newVolumesOf(context, machine.location, settled.leftovers);
    return finishNew(context, { machine, isOwn: true, newVolumes });
  }

  // The name is free. A replacement that was cut short may have to be undone.
  await clearName(context, settled);
  const old = wayBack && !existing ? await takeWayBack(context, wayBack) : undefined;
  if (old) {
    await vet(planned, old);
    return finishExisting(context, old);
  }

  // Ask the cloud for the machine.
  await checkMayBegin(context, existing);
  if (creation.failure) throw creation.failure;
  await prepare(context, { isAnnounced });
  const arrival = await requestMachine({ ...context, ...creation }, existing);
  if (!arrival.isOwn || (existing && !settled.wasAskedAlike)) {
    await checkNothingOwed(planned, arrival.machine);
  }
  if (!arrival.isOwn) return finishExisting(context, arrival.machine);
  if (!existing) await undoIfCancelled(context, arrival.machine);
  return finishNew(context, arrival);
}

async function settleEarlierRequests(
  context: SpecContext,
  { request }: ResolvedCreation,
): Promise<Settled> {
  const { lock } = context;
  const { leftovers, intent } = lock.record;
  const wasBeingRemoved = intent?.purpose === 'remove';
  const wasAskedAlike = intent?.purpose === 'make' && intent.request === request;
  const wayBack = wayBackToTake(context);
  const { applied, found } = await settleMachine(lock, wayBack ? undefined : request);
  const seen = found ?? (await findExisting(context));
  const existing = wayBack ? await withoutHalfMade(lock, seen) : seen;
  const isOwn = existing === found && applied === 'make';
  return { existing, applied, isOwn, wasAskedAlike, wasBeingRemoved, leftovers, wayBack };
}

async function findExisting({ lock, order }: SpecContext): Promise<Machine | undefined> {
  const { known } = lock.record;
  const named = await findListed(lock, order.found, () =>
    locateMachine(lock, [known?.location, order.found?.location]),
  );
  if (named || !known) return named;
  // A cloud that has lost touch with a new machine may still list it under an earlier one's name.
  const { location, id: incarnation } = known;
  const machine = await locateMachine(lock, [location], incarnation);
  if (!machine) await recordIfGone(lock.driver, { name: lock.target.name, location, incarnation });
  return machine;
}

/** Undoes what an interrupted update, replacement or destroy did to a machine that has survived it. */
async function returnToService(lock: MachineLock, found: Machine, { wasBeingRemoved }: Settled) {
  lock.record.intent = undefined;
  const machine = await startIfOwed(lock, await sparePredecessor(lock, found));
  if (wasBeingRemoved && machine.state === 'stopped') {
    lock.report.warn('A destroy that was interrupted has left it stopped. "-a start" starts it.');
  }
  return machine;
}

/** Forgets the machine that had the name before, and withdraws the trust in its keys. */
async function clearName(context: SpecContext, { existing, applied }: Settled): Promise<void> {
  const { record } = context.lock;
  // Another run's plan may be older than a half-made machine, and only this tells it where to look.
  record.known = existing && trackOf(existing);
  record.restart = undefined;
  if (applied === 'remove') announcePredecessorGone(context);
  if (!existing && !record.intent) await clearPredecessor(context);
}

/** A half-made successor bars the way back, so its request is seen through even if it is unwanted. */
async function checkMayBegin(context: SpecContext, halfMade: Machine | undefined): Promise<void> {
  const { replacing, intent } = context.lock.record;
  if (!(replacing?.wayBack && halfMade && intent)) await checkStillWanted(context);
}

/** Announces the machine, starts on its minion keys, and releases the leftovers that it will not use. */
async function prepare(
  context: SpecContext,
  { isAnnounced }: { isAnnounced: boolean },
): Promise<void> {
  const { lock, spec, kit } = context;
  const { report } = lock;
  if (!isAnnounced && !report.progress.isGone) report.emit('machine.creating', report.identity);
  report.working('preparing');
  const install = spec.deployment?.install;
  if (install) (await kit.open()).stock.order(install);
  await sweep(lock, {
    only: (leftover) => !isNeeded(context, leftover),
    spare: (resource) => isNeeded(context, resource),
  });
}

/** A plan that saw no machine has promised one as the files ask, which the old one may not be. */
async function checkIfPutBack(planned: SpecContext, machine: Machine): Promise<void> {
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

/** A run that was asked to correct drift must not succeed with a machine that other files have begun. */
async function checkNothingOwed(planned: SpecContext, machine: Machine): Promise<void> {
  const { lock, order } = planned;
  const { owes } = order;
  if (!owes || order.yields || whyForeign(machine, planned.spec)) return;
  const { spec } = await resolveSettings(planned, 'It was not compared.');
  const differences = (await lock.driver.drift?.compare({ spec, machine })) ?? [];
  const owed = differences.filter(({ remedy }) => owes[remedy === 'replace' ? remedy : 'update']);
  if (owed.length === 0) return;
  await checkStillWanted(planned);
  const message = `Another run began it with other settings, and the plan could not compare it yet. It differs in ${fieldsOf(owed)}. Run the same command again.`;
  throw new StepFailure({ kind: 'conflict', message });
}
