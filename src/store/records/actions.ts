/**
 * How actions and functions are stored. These records are a stored format. They are kept apart from
 * runs, and for as long as the audit trail, so that a stop of a whole fleet pushes no run out.
 */
import type { ACTION_KINDS } from '../../base/run-words.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import type { RecordWrite, Store } from '../backend.ts';
import { auditDays, dayOf, isRunId, timeOfId } from './audit.ts';
import { ExpiringTable } from './expiring.ts';
import type { MachineProgress } from './run-state.ts';
import { Table } from './table.ts';

export type ActionKind = (typeof ACTION_KINDS)[number];

export interface StoredAction {
  /** The id has the form of a run's. While the action lasts, it holds the lease of that run. */
  id: string;
  kind: ActionKind;
  subject: string;
  requestedBy: string;
  mapId?: string;
  profile?: string;
  /** A start, stop or reboot is of this incarnation. */
  incarnation?: string;
  /** The target's name is the one that this copy is filed under. */
  target: Target;
  progress: MachineProgress;
}

/** The actions that concern a name, by their ids. */
export const actionsOf = (name: string) => new Table<StoredAction>(`actions/${name}`);
/** The names that each action of a day is filed under, by its id. */
export const actionNamesOf = (day: string) => new Table<string[]>(`audit/${day}/actions`);
/** The last start, stop or reboot of each machine is kept here too for a day, by machine key. */
export const lastPowerActions = new ExpiringTable<StoredAction>('power-actions', 24 * 60 * 60_000);

export function actionWrites(action: StoredAction, names: string[]): RecordWrite[] {
  const { id, kind, target } = action;
  const day = dayOf(timeOfId(id));
  return [
    auditDays.put(day, true),
    actionNamesOf(day).put(id, names),
    ...names.map((name) => actionsOf(name).put(id, { ...action, target: { ...target, name } })),
    ...(kind === 'call' ? [] : [lastPowerActions.put(machineKey(target), action)]),
  ];
}

export async function loadAction(store: Store, id: string): Promise<StoredAction | undefined> {
  if (!isRunId(id)) return undefined;
  const [name] = (await actionNamesOf(dayOf(timeOfId(id))).get(store, id)) ?? [];
  return name === undefined ? undefined : actionsOf(name).get(store, id);
}
