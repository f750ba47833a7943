import { finishExisting } from './create.ts';
import { checkStillWanted, type MendJob } from './job.ts';
import { checkStillOurs, driftOf, findPlanned } from './mend.ts';
import { start, startIfOwed } from './restart.ts';

/** Starts a machine that the cloud has stopped, unless a person has stopped it since. */
export async function startPreempted(job: MendJob): Promise<void> {
  const { custody } = job;
  const machine = await startIfOwed(custody, await findPlanned(job));
  if (machine.state === 'running') return finishExisting(job, machine);

  if ((await driftOf(custody).wasPreempted?.(machine)) === false) {
    custody.report.note('Someone has stopped it on purpose, so it was left stopped.');
    return finishExisting(job, machine);
  }
  await checkStillWanted(job);
  checkStillOurs(job, machine);
  return finishExisting(job, await start(custody, machine));
}
