import { finishExisting } from './create.ts';
import { checkStillWanted, type ModifyContext } from './context.ts';
import { checkStillOurs, driftOf, findPlanned } from './modify.ts';
import { start, startIfOwed } from './restart.ts';

/** Starts a machine that the cloud has stopped, unless a person has stopped it since. */
export async function startPreempted(context: ModifyContext): Promise<void> {
  const { lock } = context;
  const machine = await startIfOwed(lock, await findPlanned(context));
  if (machine.state === 'running') return finishExisting(context, machine);

  if ((await driftOf(lock).wasPreempted?.(machine)) === false) {
    lock.report.note('Someone has stopped it on purpose, so it was left stopped.');
    return finishExisting(context, machine);
  }
  await checkStillWanted(context);
  checkStillOurs(context, machine);
  return finishExisting(context, await start(lock, machine));
}
