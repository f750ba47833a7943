import type { Machine } from '../../drivers/contract/driver.ts';
import { checkStillWanted, type MendJob } from './job.ts';
import { amend, driftOf, findPlanned } from './mend.ts';
import { shareFacts } from './references.ts';
import { startIfOwed } from './restart.ts';
import { readAgain } from '../machine/settle.ts';
import { StepFailure } from '../machine/stops.ts';
import { markVolumes } from './volumes.ts';

const ADOPTED = 'adopted';

/** Marks the machine that the plan saw as its map's. */
export async function adoptMachine(job: MendJob): Promise<void> {
  const { custody, spec } = job;
  const { report } = custody;
  const isAdopted = ({ managed, mapId }: Machine) => managed && mapId === spec.mapId;

  let machine = await startIfOwed(custody, await findPlanned(job));
  if (!isAdopted(machine)) {
    const found = machine;
    if (found.mapId !== undefined && found.mapId !== job.mend.mapId) {
      const message = `The map "${found.mapId}" has taken it since the plan was made.`;
      throw new StepFailure({ kind: 'conflict', message });
    }
    await checkStillWanted(job);
    report.working('adopting');
    report.attempting([ADOPTED]);
    await markVolumes(custody, found);
    await amend(custody, found, 'adopt', (write) =>
      driftOf(custody).adopt({ spec, machine: found }, write),
    );
    machine = await readAgain(custody, found);
    if (!isAdopted(machine)) {
      const message = 'The cloud accepted the mark, but the machine does not bear it.';
      throw new StepFailure({ kind: 'conflict', message });
    }
  }

  if (report.progress.attempted) {
    const { name, location } = machine;
    report.emit('machine.adopted', { name, location });
    report.note('Adopted.');
    report.changed([ADOPTED]);
  }
  shareFacts(job, machine);
  report.existing(machine);
}
