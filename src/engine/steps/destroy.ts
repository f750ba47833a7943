import type { DestroyOptions } from '../../config/model/spec.ts';
import type { Machine, ShellDriver } from '../../drivers/contract/driver.ts';
import type { Resource, ResourceRef } from '../../drivers/contract/resources.ts';
import { isSamePart, type Part } from '../../drivers/contract/parts.ts';
import { otherOwnerOf } from '../../plan/destroy.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { describeParts } from '../../base/plan-words.ts';
import { isOfMap } from '../../plan/removal.ts';
import { isFutureMachine } from '../../plan/stakes.ts';
import { GONE, SET_ASIDE, stops } from '../../store/records/ledger.ts';
import { lifecycleRecords } from '../../store/records/lifecycles.ts';
import type { MachineOrder } from '../../store/records/runs.ts';
import { isInterruption, StepCancelled, StepFailure } from '../machine/errors.ts';
import { carryOutWithRetries } from '../machine/intents.ts';
import { askRelease, asLeftover, sweep } from '../machine/leftovers.ts';
import { findListed, locateMachine, settleMachine } from '../machine/settle.ts';
import { checkCredential, checkStillWanted, type StepContext, type StepResult } from './context.ts';
import { drainFirst } from './drain.ts';
import { addKept, discardKept } from './kept.ts';
import { rememberKey, removeOwnKeys } from './keys.ts';
import { hasVacated } from './partners.ts';
import { reinstate } from './predecessor.ts';
import { startAfterFailure } from './restart.ts';
import { markVolumes } from './volumes.ts';
import { prepareWayBack } from './way-back.ts';

/** Deletes the machine, then the addresses and disks that are marked to go with it. Safe to repeat. */
export async function destroyMachine(context: StepContext): Promise<StepResult> {
  const { lock } = context;
  const { record, report } = lock;
  checkCredential(context);
  if (!report.progress.isGone) await removeMachine(context);
  // What is kept of a machine that was set aside is all there is of it, so deleting that is the destroy.
  const isSetAside = !context.order.found || hasVacated(report.progress);
  if (isSetAside && record.kept?.length) await checkStillWanted(context);
  if (isSetAside) record.hostKey = undefined;

  const { problems } = await sweep(lock, { machineExists: record.known !== undefined });
  // The way back ends with the first request to delete a part of it.
  if (record.replacing?.wayBack?.wish === GONE) record.replacing = undefined;
  problems.push(...(await discardKept(context)));
  if (record.kept?.length === 0) record.kept = undefined;
  await removeOwnKeys(context);
  if (problems.length > 0) {
    throw new StepFailure({ kind: 'invalid', message: `It is gone. ${problems.join(' ')}` });
  }
  return { status: 'destroyed' };
}

async function removeMachine(context: StepContext): Promise<void> {
  const { lock, order } = context;
  const { record, report } = lock;
  const { options = {}, onlyAt, addresses = [] } = order.destroy ?? {};
  const chosen = onlyAt ? order.found?.id : undefined;

  const { applied } = await settleMachine(lock, GONE, chosen);
  const elsewhere = onlyAt ? undefined : record.known?.location;
  const machine = await findListed(lock, order.found, () =>
    locateMachine(lock, [order.found?.location, elsewhere], chosen),
  );
  const wasDeletedEarlier = applied === 'remove' && !machine;
  if (!machine && !wasDeletedEarlier) await checkStillWanted(context);

  if (machine) await deleteOrPutBack(context, machine, options);
  else record.intent = undefined;
  const isKnownOne = record.known?.location === onlyAt || record.known?.id === chosen;
  if (!onlyAt || isKnownOne) {
    record.known = undefined;
    record.hostKey = undefined;
    record.restart = undefined;
    lock.saveAlso(stops.delete(lock.key));
    lock.saveAlso(lifecycleRecords.delete(lock.key));
  }
  await askRelease(lock, addresses);
  const removal = lock.driver.shell ? 'destroyed' : 'deleted';
  report.gone(machine || wasDeletedEarlier ? removal : 'absent');
}

/** Some clouds stop a machine in order to delete it, so one that survives may have to be started. */
export async function deleteOrPutBack(
  context: StepContext,
  machine: Machine,
  options: DestroyOptions,
): Promise<void> {
  const { record } = context.lock;
  const isOwedStart = () => record.restart?.machine === incarnationOf(machine);
  try {
    await checkStillWanted(context);
    checkBearsMapId(context, machine);
    const reinstated = await reinstate(context.lock, machine);
    // A request that may be on its way is seen through.
    const isSent = record.intent?.location === machine.location;
    const drained = isSent ? reinstated : await drainToDestroy(context, reinstated);
    const setsAside = await keepWayBack(context, drained);
    await deleteMachine(context, drained, options, { setsAside });
  } catch (error) {
    const mayYetGo = record.intent || (error instanceof StepCancelled && error.machineUnwanted);
    if (isOwedStart() && !mayYetGo && !isInterruption(error)) {
      await startAfterFailure(context.lock, machine);
    }
    throw error;
  }
  if (isOwedStart()) record.restart = undefined;
}

async function drainToDestroy(context: StepContext, machine: Machine): Promise<Machine> {
  const { drain, destroy } = context.order;
  const reason = drain?.isPruned || destroy?.ofMap !== undefined ? 'prune' : 'destroy';
  checkIsListed(context, machine);
  const drained = await drainFirst(context, machine, reason, () =>
    checkMayDelete(context, machine),
  );
  checkBearsMapId(context, drained);
  return drained;
}

/** Makes ahead of a drain the checks that deleting the machine would make only after it. */
export async function checkMayDelete(context: StepContext, machine: Machine): Promise<void> {
  await checkLosses(context, machine);
  if (context.order.goal === 'destroy') await context.lock.driver.checkDestroy?.(machine);
}

/** A machine that goes before its taker is up keeps a way back. Resolves to whether it has one. */
async function keepWayBack(context: StepContext, machine: Machine): Promise<boolean> {
  const { lock, order } = context;
  const { record } = lock;
  if (!order.move?.vacates) return false;
  const wayBack = record.intent
    ? record.replacing?.wayBack
    : await prepareWayBack(context, machine);
  if (!wayBack) return false;
  record.replacing = { machine: incarnationOf(machine), wayBack };
  addKept(lock, wayBack.kept);
  return true;
}

/** A plan can wait long at the prompt, and another map may adopt the machine meanwhile. */
function checkBearsMapId({ order }: StepContext, machine: Machine): void {
  const { ofMap, mapId } = order.destroy ?? {};
  const owner = otherOwnerOf(machine, mapId);
  const hasLeft = ofMap !== undefined && !isOfMap(machine, ofMap);
  if (!hasLeft && owner === undefined) return;
  const news = hasLeft
    ? `no longer belongs to the map "${ofMap}"`
    : `now belongs to the map "${owner}"`;
  throw new StepFailure({ kind: 'conflict', message: `It ${news}, so it was left alone.` });
}

interface Replaced {
  /** Picks what was made for the machine and never served it, but is still needed. */
  spare?: (resource: Resource) => boolean;
  setsAside?: boolean;
}

export async function deleteMachine(
  context: StepContext,
  machine: Machine,
  options: DestroyOptions,
  { spare, setsAside }: Replaced = {},
): Promise<void> {
  const { lock, order } = context;
  const { record, report, driver } = lock;
  const { name, location, incarnation } = machine;
  checkIsListed(context, machine);
  // An open request is for one location, and so is no use for a twin in another.
  if (record.intent?.location !== location) record.intent = undefined;
  // A request that may be on its way is seen through.
  if (!record.intent) {
    await checkLosses(context, machine);
    if (machine.managed) await markVolumes(lock, machine);
    rememberKey(context, machine);
  }

  // Once the machine is gone, nothing in the cloud says what it held.
  const kinds: ResourceRef['kind'][] = [];
  if (options.releaseAddresses) kinds.push('address');
  if (options.deleteBootDisk) kinds.push('disk');
  const held = kinds.length > 0 ? await driver.resources?.heldBy(machine, kinds) : [];
  const released = (held ?? []).filter((resource) => mayRelease(order, resource));

  // Only while the machine exists can we tell which of the things made for it have served it.
  await sweep(lock, { machineExists: true, only: ({ madeBy }) => madeBy !== undefined, spare });
  record.leftovers = record.leftovers.filter(({ madeBy }) => madeBy);
  const unasked = record.leftovers;
  await askRelease(lock, released.map(asLeftover));

  let isAnnounced = false;
  try {
    report.destroying(machine);
    if (driver.shell) await tearDown(context, driver.shell, machine, options);
    await carryOutWithRetries(lock, {
      what: setsAside ? 'set-aside' : 'destroy',
      holder: record,
      purpose: 'remove',
      request: setsAside ? SET_ASIDE : GONE,
      location,
      async beforeNewRequest() {
        // A host that has been torn down is forgotten even if the run is cancelled meanwhile.
        if (driver.shell) return;
        await checkStillWanted(context);
        if (order.goal === 'destroy' && machine.state === 'running') {
          record.restart ??= { machine: incarnationOf(machine) };
        }
        if (!isAnnounced) report.emit('machine.deleting', { name });
        isAnnounced = true;
      },
      attempt: (write) =>
        setsAside && driver.wayBack
          ? driver.wayBack.setAside(machine, write, record.replacing?.wayBack?.kept)
          : driver.destroy({ name, location, incarnation }, write),
    });
  } catch (error) {
    if (!record.intent) record.leftovers = unasked;
    throw error;
  }
}

async function tearDown(
  context: StepContext,
  shell: ShellDriver,
  machine: Machine,
  options: DestroyOptions,
) {
  const { lock, clouds } = context;
  const { script, outcome } = shell.teardownOf(machine, options);
  lock.report.emit('machine.destroying', { name: machine.name });
  await lock.save();
  if (script !== undefined) {
    const { runOnHost } = await import('../deploy/revisit.ts');
    const teardown = { what: 'The teardown', script, advice: shell.howToForget };
    await runOnHost(lock, clouds, machine, teardown);
  }
  lock.report.tornDown(outcome);
}

/** The plan could not list the parts of a machine that was still being made, and said so. */
const isOpenEnded = ({ stakes }: MachineOrder): boolean =>
  !stakes || stakes.loses.some(isFutureMachine);

/** Tells whether the order lets this address or disk be released. */
function mayRelease(order: MachineOrder, { kind, id }: Resource): boolean {
  const kinds: Part['kind'][] = kind === 'address' ? [kind] : ['boot_disk', 'volume'];
  const isListed = order.stakes?.loses.some((part) => kinds.includes(part.kind) && part.id === id);
  return isListed || isOpenEnded(order);
}

/** Fails unless this is the machine that the order is about. */
function checkIsListed({ lock, order }: StepContext, machine: Machine): void {
  const id = incarnationOf(machine);
  const wasMadeByRun = machine.managed && id === lock.record.known?.id;
  if (id === order.found?.id || (wasMadeByRun && isOpenEnded(order))) return;
  const deed = order.found ? 'replaced' : 'created';
  const message = `Someone has ${deed} it since the plan was made, so it was left alone.`;
  throw new StepFailure({ kind: 'conflict', message });
}

/** Fails if deleting the machine would take something with it that the order does not list. */
async function checkLosses({ lock, order }: StepContext, machine: Machine): Promise<void> {
  const { driver, record } = lock;
  const { stakes } = order;
  if (!stakes || isOpenEnded(order)) return;

  const attached = (await driver.partsOf?.(machine)) ?? [];
  const toDelete: Part[] = attached.filter(({ goesWithMachine }) => goesWithMachine);
  if (record.minionKey?.machine === incarnationOf(machine) && !order.oldKey) {
    toDelete.push({ kind: 'minion_key', name: record.minionKey.id, id: record.minionKey.id });
  }
  // A new machine may be given again what the old one takes with it, such as a place in HA.
  const listed = [...stakes.loses, ...stakes.keeps.filter(({ kind }) => kind === 'ha_resource')];
  const unlisted = toDelete.filter((part) => !listed.some((one) => isSamePart(one, part)));
  if (unlisted.length === 0) return;
  const message = `It was left alone, because it would now lose what the plan did not list: ${describeParts(unlisted)}. Plan again.`;
  throw new StepFailure({ kind: 'conflict', message });
}
