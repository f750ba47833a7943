/** Keeps the latest start, stop or reboot of each machine, so that every daemon can show it. */
import type { Machine, PowerAction } from '../../drivers/contract/driver.ts';
import { Redactor } from '../../engine/index.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { machineKey, type Failure, type Target } from '../../plan/plan.ts';
import type { Backend } from '../../store/backend.ts';
import { ExpiringTable } from '../../store/records/expiring.ts';
import type { HistorySource } from '../runs/history.ts';

const KEPT_MS = 24 * 60 * 60_000;
const INTERRUPTED = 'The process that sent it has ended, so its outcome is unknown.';

export type PowerState = Pick<Machine, 'state' | 'publicIps' | 'privateIps' | 'notReady'>;

/** This is a stored format. An action that has ended has either `result` or `error`. */
export interface ActionRecord {
  action: PowerAction;
  target: Target;
  incarnation: string;
  /** It began at this time, or ended at it. */
  at: number;
  result?: PowerState;
  error?: string;
}

export const actionRecords = new ExpiringTable<ActionRecord>('power', KEPT_MS);

/** Of two actions that overlap, the first shows as under way, and the last to end has the outcome. */
export async function trackAction<Outcome extends { machine: Machine } | { failure: Failure }>(
  { backend: { store, leases }, configuration }: HistorySource,
  { action, target, machine }: { action: PowerAction; target: Target; machine: Machine },
  work: () => Promise<Outcome>,
): Promise<Outcome> {
  const key = machineKey(target);
  const incarnation = incarnationOf(machine);
  const save = (end?: Pick<ActionRecord, 'result' | 'error'>) => {
    const record = { action, target, incarnation, at: Date.now(), ...end };
    return store.commit({ writes: [actionRecords.put(key, record)] });
  };
  const lease = await leases.acquire(actionRecords.leaseOf(key));
  try {
    if (lease) await save();
    const outcome = await work();
    await save(endOf(outcome, new Redactor(configuration)));
    return outcome;
  } finally {
    // A lease that cannot be given back expires.
    if (lease) await leases.release(lease).catch(() => undefined);
  }
}

function endOf(outcome: { machine: Machine } | { failure: Failure }, redactor: Redactor) {
  if ('failure' in outcome) return { error: redactor.message(outcome.failure.message) };
  const { state, publicIps, privateIps, notReady } = outcome.machine;
  return { result: { state, publicIps, privateIps, notReady } };
}

export const isUnderWay = ({ result, error }: ActionRecord): boolean =>
  result === undefined && error === undefined;

/** An action whose process has died is given as one that failed. */
export async function readActions({ store, leases }: Backend): Promise<ActionRecord[]> {
  const records = await actionRecords.all(store);
  const open = [...records].flatMap(([key, record]) => (isUnderWay(record) ? key : []));
  const held = await leases.held(open.map((key) => actionRecords.leaseOf(key)));
  for (const key of open.filter((_, index) => !held[index])) {
    // It may have ended since it was read.
    const record = await actionRecords.get(store, key);
    if (record) records.set(key, isUnderWay(record) ? { ...record, error: INTERRUPTED } : record);
  }
  return [...records.values()];
}
