import type { Machine } from '../../drivers/contract/driver.ts';
import { trackOf } from '../../plan/identity.ts';
import { StepFailure } from '../machine/errors.ts';
import { amend } from '../machine/intents.ts';
import { readAgain } from '../machine/settle.ts';
import { checkStillWanted, type ModifyContext, type StepResult } from './context.ts';
import { markFoundKey } from './keys.ts';
import { driftOf, findPlanned } from './modify.ts';
import { shareFacts } from './references.ts';
import { startIfOwed } from './restart.ts';
import { markVolumes } from './volumes.ts';

const ADOPTED = 'adopted';

/** Marks the machine that the plan saw as its map's. */
export async function adoptMachine(context: ModifyContext): Promise<StepResult> {
  const { lock, spec } = context;
  const { report } = lock;
  const isAdopted = ({ managed, mapId }: Machine) => managed && mapId === spec.mapId;

  let machine = await startIfOwed(lock, await findPlanned(context));
  if (!isAdopted(machine)) {
    const found = machine;
    if (found.mapId !== undefined && found.mapId !== context.modification.mapId) {
      const message = `The map "${found.mapId}" has taken it since the plan was made.`;
      throw new StepFailure({ kind: 'conflict', message });
    }
    await checkStillWanted(context);
    report.working('adopting');
    report.attempting([ADOPTED]);
    await markVolumes(lock, found);
    await amend(lock, found, 'adopt', (write) =>
      driftOf(lock).adopt({ spec, machine: found }, write),
    );
    machine = await readAgain(lock, found);
    if (!isAdopted(machine)) {
      const message = 'The cloud accepted the mark, but the machine does not bear it.';
      throw new StepFailure({ kind: 'conflict', message });
    }
  }

  lock.record.known = trackOf(machine);
  const hasMarkedKey = await markFoundKey(context, machine);
  if (report.progress.attempted || hasMarkedKey) {
    const { name, location } = machine;
    report.emit('machine.adopted', { name, location });
    report.note('Adopted.');
    report.changed([ADOPTED]);
  }
  shareFacts(context, machine);
  return { status: 'existing', machine };
}
