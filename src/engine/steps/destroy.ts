import type { DestroyOptions } from '../../config/spec.ts';
import type { Machine, Resource, ResourceRef, ShellDriver } from '../../drivers/driver.ts';
import { otherOwnerOf } from '../../plan/destroy.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { isOfMap } from '../../plan/removal.ts';
import { GONE, SET_ASIDE } from '../store/ledger.ts';
import { stops } from '../store/stops.ts';
import { carryOutWithRetries } from './intents.ts';
import { checkCredential, checkStillWanted, type Job } from './job.ts';
import { discardKept } from './kept.ts';
import { askRelease, asLeftover, sweep } from './leftovers.ts';
import { checkIsListed, checkLosses, mayRelease } from './losses.ts';
import { reinstate } from './predecessor.ts';
import { startAfterFailure } from './restart.ts';
import { locateMachine, settleMachine } from './settle.ts';
import { isInterruption, StepCancelled, StepFailure } from './stops.ts';
import { markVolumes } from './volumes.ts';

/** Sees to it that the machine is gone, with what was to go with it or never served it. */
export async function destroyMachine(job: Job): Promise<void> {
  const { custody } = job;
  const { record, report } = custody;
  checkCredential(job);
  if (!report.progress.isGone) await removeMachine(job);
  // What is kept of a machine that was set aside is all there is of it, so deleting that is the destroy.
  if (!job.order.found && record.kept?.length) await checkStillWanted(job);

  const { problems } = await sweep(custody, { machineExists: record.known !== undefined });
  problems.push(...(await discardKept(job)));
  if (record.kept?.length === 0) record.kept = undefined;
  if (record.minionKey || record.replacing?.key || job.order.destroy?.pkiDir) {
    const { removeKeysOf } = await import('../deploying/accepted-keys.ts');
    await removeKeysOf(job, (await job.kit.open()).desk);
  }
  if (problems.length > 0) {
    throw new StepFailure({ kind: 'invalid', message: `It is gone. ${problems.join(' ')}` });
  }
  report.destroyed();
}

async function removeMachine(job: Job): Promise<void> {
  const { custody, order } = job;
  const { record, report } = custody;
  const { options = {}, onlyAt, addresses = [] } = order.destroy ?? {};
  const chosen = onlyAt ? order.found?.id : undefined;

  const { applied } = await settleMachine(custody, GONE, chosen);
  const elsewhere = onlyAt ? undefined : record.known?.location;
  const machine = await locateMachine(custody, [order.found?.location, elsewhere], chosen);
  const wasDeletedEarlier = applied === 'remove' && !machine;
  if (!machine && !wasDeletedEarlier) await checkStillWanted(job);

  if (machine) await deleteOrPutBack(job, machine, options);
  else record.intent = undefined;
  const isKnownOne = record.known?.location === onlyAt || record.known?.id === chosen;
  if (!onlyAt || isKnownOne) {
    record.known = undefined;
    record.hostKey = undefined;
    record.restart = undefined;
    custody.saveAlso(stops.delete(custody.key));
  }
  await askRelease(custody, addresses);
  const removal = custody.driver.shell ? 'destroyed' : 'deleted';
  report.gone(machine || wasDeletedEarlier ? removal : 'absent');
}

/** Some clouds stop a machine in order to delete it, so one that survives may have to be started. */
async function deleteOrPutBack(job: Job, machine: Machine, options: DestroyOptions): Promise<void> {
  const { record } = job.custody;
  const isOwedStart = () => record.restart?.machine === incarnationOf(machine);
  try {
    await checkStillWanted(job);
    checkBearsMapId(job, machine);
    await deleteMachine(job, await reinstate(job.custody, machine), options);
  } catch (error) {
    const isDoomed = record.intent || (error instanceof StepCancelled && error.machineUnwanted);
    if (isOwedStart() && !isDoomed && !isInterruption(error)) {
      await startAfterFailure(job.custody, machine);
    }
    throw error;
  }
  if (isOwedStart()) record.restart = undefined;
}

/** A plan can wait long at the prompt, and another map may adopt the machine meanwhile. */
function checkBearsMapId({ order }: Job, machine: Machine): void {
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
  job: Job,
  machine: Machine,
  options: DestroyOptions,
  { spare, setsAside }: Replaced = {},
): Promise<void> {
  const { custody, order } = job;
  const { record, report, driver } = custody;
  const { name, location, incarnation } = machine;
  checkIsListed(job, machine);
  // An open request is for one location, and so is no use for a twin in another.
  if (record.intent?.location !== location) record.intent = undefined;
  // A request that may be on its way is seen through.
  if (!record.intent) {
    await checkLosses(job, machine);
    if (machine.managed) await markVolumes(custody, machine);
  }

  // Once the machine is gone, nothing in the cloud says what it held.
  const kinds: ResourceRef['kind'][] = [];
  if (options.releaseAddresses) kinds.push('address');
  if (options.deleteBootDisk) kinds.push('disk');
  const held = kinds.length > 0 ? await driver.resources?.heldBy(machine, kinds) : [];
  const released = (held ?? []).filter((resource) => mayRelease(order, resource));

  // Only while the machine exists can we tell which of the things made for it have served it.
  await sweep(custody, { machineExists: true, only: ({ madeBy }) => madeBy !== undefined, spare });
  record.leftovers = record.leftovers.filter(({ madeBy }) => madeBy);
  const unasked = record.leftovers;
  await askRelease(custody, released.map(asLeftover));

  let isAnnounced = false;
  try {
    report.working('destroying');
    if (driver.shell) await tearDown(job, driver.shell, machine, options);
    await carryOutWithRetries(custody, {
      holder: record,
      purpose: 'remove',
      request: setsAside ? SET_ASIDE : GONE,
      location,
      async beforeNewRequest() {
        // A host that has been torn down is forgotten even if the run is cancelled meanwhile.
        if (driver.shell) return;
        await checkStillWanted(job);
        if (order.goal === 'destroy' && machine.state === 'running') {
          record.restart ??= { machine: incarnationOf(machine) };
        }
        if (!isAnnounced) report.emit('machine.deleting', { name });
        isAnnounced = true;
      },
      attempt: (write) =>
        setsAside && driver.wayBack
          ? driver.wayBack.setAside(machine, write)
          : driver.destroy({ name, location, incarnation }, write),
    });
  } catch (error) {
    if (!record.intent) record.leftovers = unasked;
    throw error;
  }
}

async function tearDown(job: Job, shell: ShellDriver, machine: Machine, options: DestroyOptions) {
  const { custody, kit } = job;
  const { script, outcome } = shell.teardownOf(machine, options);
  custody.report.emit('machine.destroying', { name: machine.name });
  await custody.save();
  if (script !== undefined) {
    const { runOnHost } = await import('../deploying/revisit.ts');
    const errand = { what: 'The teardown', script, advice: shell.howToForget };
    await runOnHost(custody, (await kit.open()).clouds, machine, errand);
  }
  custody.report.tornDown(outcome);
}
