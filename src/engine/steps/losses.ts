/** A run deletes only what its order lists as lost, since that is what people were shown. */
import type { Machine, Resource } from '../../drivers/contract/driver.ts';
import { isSamePart, type Part } from '../../drivers/contract/parts.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { describeParts } from '../../plan/part-words.ts';
import { isFutureMachine } from '../../plan/stakes.ts';
import type { MachineOrder } from '../../store/records/runs.ts';
import type { StepContext } from './context.ts';
import { StepFailure } from '../machine/stops.ts';

/** The plan could not list the parts of a machine that was still being made, and said so. */
const isOpenEnded = ({ stakes }: MachineOrder): boolean =>
  !stakes || stakes.loses.some(isFutureMachine);

/** Whether the order lets this address or disk be released. */
export function mayRelease(order: MachineOrder, { kind, id }: Resource): boolean {
  const kinds: Part['kind'][] = kind === 'address' ? [kind] : ['boot_disk', 'volume'];
  const isListed = order.stakes?.loses.some((part) => kinds.includes(part.kind) && part.id === id);
  return isListed || isOpenEnded(order);
}

/** Fails unless this is the machine that the order is about. */
export function checkIsListed({ lock, order }: StepContext, machine: Machine): void {
  const id = incarnationOf(machine);
  const wasMadeByRun = machine.managed && id === lock.record.known?.id;
  if (id === order.found?.id || (wasMadeByRun && isOpenEnded(order))) return;
  const deed = order.found ? 'replaced' : 'created';
  const message = `Someone has ${deed} it since the plan was made, so it was left alone.`;
  throw new StepFailure({ kind: 'conflict', message });
}

/** Fails if deleting the machine would take something with it that the order does not list. */
export async function checkLosses({ lock, order }: StepContext, machine: Machine): Promise<void> {
  const { driver, record } = lock;
  const { stakes } = order;
  if (!stakes || isOpenEnded(order)) return;

  const attached = (await driver.partsOf?.(machine)) ?? [];
  const doomed: Part[] = attached.filter(({ goesWithMachine }) => goesWithMachine);
  if (record.minionKey?.machine === incarnationOf(machine)) {
    doomed.push({ kind: 'minion_key', name: record.minionKey.id, id: record.minionKey.id });
  }
  // A new machine may be given again what the old one takes with it, such as a place in HA.
  const listed = [...stakes.loses, ...stakes.keeps.filter(({ kind }) => kind === 'ha_resource')];
  const unlisted = doomed.filter((part) => !listed.some((one) => isSamePart(one, part)));
  if (unlisted.length === 0) return;
  const message = `It was left alone, because it would now lose what the plan did not list: ${describeParts(unlisted)}. Plan again.`;
  throw new StepFailure({ kind: 'conflict', message });
}
