/** What is kept of a machine that was set aside, until its successor is deployed or destroyed. */
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { isSamePart } from '../../drivers/contract/parts.ts';
import type { Kept } from '../../drivers/contract/way-back.ts';
import { describePart } from '../../base/plan-words.ts';
import type { KeptRecord } from '../../store/records/ledger.ts';
import { StepFailure } from '../machine/errors.ts';
import { amend, carryOutWithRetries } from '../machine/intents.ts';
import type { MachineLock } from '../machine/lock.ts';
import type { StepContext } from './context.ts';

const describe = (kept: Kept): string => `${describePart(kept)} in ${kept.location}`;

export function addKept({ record }: MachineLock, more: Kept[]): void {
  const known = record.kept ?? [];
  const news = more.filter((kept) => !known.some((one) => isSamePart(one, kept)));
  record.kept = [...known, ...news.map((kept) => ({ ...kept }))];
}

/** The plan has it from the cloud's marks, so it knows of replacements from other stores too. */
export function recallKept({ lock, order }: StepContext): void {
  if (order.stakes?.kept) addKept(lock, order.stakes.kept);
}

/** Says in a sentence what is kept, if anything is. */
export function describeKept({ record: { kept = [] } }: MachineLock): string | undefined {
  if (kept.length === 0) return undefined;
  return `Kept until a new machine is in service: the old ${kept.map(describe).join(', ')}.`;
}

/** Returns the spec to ask the cloud for, which fits beside whatever is kept. */
export function asSuccessor({ record: { kept = [] }, driver }: MachineLock, spec: MachineSpec) {
  return kept.length > 0 && driver.wayBack ? driver.wayBack.successorOf(spec, kept) : spec;
}

/**
 * This is the last thing that is done for a machine. Its mark comes off only once nothing is kept,
 * so that a run from any store goes on where this one ends.
 */
export async function finishReplacement(context: StepContext, machine: Machine): Promise<void> {
  const { lock, signals } = context;
  const { record, report, driver } = lock;
  if (!machine.isSuccessor) record.kept = undefined;
  if (!record.kept) return;
  if (machine.pendingDeploy || machine.notReady || signals.isCancelled) {
    const sentence = describeKept(lock);
    if (sentence) report.warn(sentence);
    return;
  }

  for (const problem of await discardKept(context)) report.warn(problem);
  if (record.kept.length > 0) return;
  try {
    await amend(lock, machine, 'mark replacement finished', async (write) =>
      driver.wayBack?.markFinished(machine, write),
    );
    record.kept = undefined;
  } catch (error) {
    if (!(error instanceof DriverError || error instanceof StepFailure)) throw error;
    report.warn(`It is still marked as a replacement, until the next run. ${error.message}`);
  }
}

/** Deletes what the order lists. Resolves to a sentence for each that could not be deleted. */
export async function discardKept({ lock, order }: StepContext): Promise<string[]> {
  const { record, report } = lock;
  const problems: string[] = [];
  for (const kept of record.kept ?? []) {
    if (order.stakes?.loses.some((part) => isSamePart(part, kept)) === false) {
      report.warn(`The old ${describe(kept)} stays until the next run: the plan did not list it.`);
      continue;
    }
    try {
      await discard(lock, kept);
      record.kept = record.kept?.filter((one) => one !== kept);
    } catch (error) {
      if (!(error instanceof DriverError || error instanceof StepFailure)) throw error;
      problems.push(
        `The old ${describe(kept)} could not be deleted, and the next run tries again. ${error.message}`,
      );
    }
  }
  return problems;
}

async function discard(lock: MachineLock, holder: KeptRecord): Promise<void> {
  const { report, driver } = lock;
  const { intent: _open, ...kept } = holder;
  report.working('deleting what was kept');
  await carryOutWithRetries(lock, {
    what: `discard ${describe(kept)}`,
    holder,
    purpose: 'remove',
    request: 'discard',
    location: kept.location,
    beforeNewRequest: () => undefined,
    attempt: async (write) => driver.wayBack?.discard(kept, write),
  });
  report.note(`The old ${describe(kept)} is no longer kept.`);
}
