/** How runs are stored. These records are a stored format. */
import { randomBytes } from 'node:crypto';
import type { Drain } from '../../plan/drain.ts';
import type { Backend, Store } from '../backend.ts';
import type { Place } from '../../base/diagnostic.ts';
import type { DestroyOptions } from '../../config/model/spec.ts';
import type { Roster } from '../../plan/budget.ts';
import type { MovePart } from '../../plan/move-order.ts';
import type { ModifyAction, Target } from '../../plan/plan.ts';
import type { FactSheet } from '../../plan/references.ts';
import type { Stakes } from '../../plan/stakes.ts';
import { idFloorOf, timeOfId } from './audit.ts';
import { commandAnswersOf, commandRequestsOf } from './lifecycles.ts';
import {
  batchResultsOf,
  loadPlaybooks,
  playbookHostsOf,
  playbookOrdersOf,
  playbookProgressOf,
} from './playbooks.ts';
import type { MachineProgress, StoredRun, StoredMachine, RunSummary } from './run-state.ts';
import type { Leftover, StoredKey } from './ledger.ts';
import { Table } from './table.ts';
import type { ProtectedLifecycle, ProtectedSpec } from './sealer.ts';

/** What a run is to do about one machine. Written once. */
export interface MachineOrder {
  id: string;
  index: number;
  target: Target;
  /** The machine bears this map id, or is to. */
  mapId?: string;
  goal: 'create' | 'destroy';
  /** The run stores this as the `goal` of the machine's `DesiredState`: a spec's fingerprint, or `GONE`. */
  wish: string;
  /** The run has stored no desired state, and gives way to any but that of the run `after`. */
  yields?: { after?: string };
  /** Orders of a later phase wait until the earlier phases have ended. */
  phase: number;
  /** The orders with these ids must succeed first. */
  requires: string[];
  /** The machines of these orders must exist, or have failed to, before this one's deploy. */
  deployAwaits?: string[];
  /** Another machine of the run needs its facts. */
  isReferredTo?: boolean;
  /** Others require the machine, and the plan saw it marked as not ready. */
  isRequired?: boolean;
  /** If the machine is stopped for its update, a mark in the cloud says that it is owed a start. */
  marksRestart?: boolean;
  hasAddresses: boolean;
  profile?: string;
  at?: Place;
  /** This is where the plan saw the machine. */
  found?: { location: string; id: string };
  /**
   * The plan said that these parts are lost and kept. Nothing else is deleted. An order of format 1
   * may lack it, and is then for the machine `found` with whatever goes with it.
   */
  stakes?: Stakes;
  /** This is set if it gives an address to another machine of the run, or takes one. */
  move?: MovePart;
  drain?: Drain<ProtectedLifecycle>;
  /** This minion key leaves its master, with the machine or after one that is lost. */
  oldKey?: StoredKey;
  /** The machine is to be marked with this minion key, if its master has that. */
  foundKey?: StoredKey;
  /** A create has a spec, unless the plan found the machine in place. */
  spec?: ProtectedSpec;
  /** This is set if the machine exists, and is to be updated, replaced, adopted or started. */
  mend?: Modification;
  /**
   * This is true if a new machine may take the place of one that is set aside and cannot be put
   * back.
   */
  mayReplace?: boolean;
  /** The run was asked for these remedies, and its plan had no whole machine to compare. */
  owes?: { update?: boolean; replace?: boolean };
  /**
   * This is set when the machine goes out of service, and so waits for a place in the budget. It is
   * `resumed` if an earlier run left the machine out of service, and then it goes first.
   */
  rollout?: 'queued' | 'resumed';
  /** The machine is left in service unless it has begun to go down by this time. */
  notAfter?: number;
  destroy?: {
    options: DestroyOptions;
    onlyAt?: string;
    addresses: Leftover[];
    /** The id of the map that is being pruned, which the machine must still bear. */
    ofMap?: string;
    /** The only map id that the machine may bear by then, or null for none. */
    mapId?: string | null;
    /** In place of `oldKey`, release 0.1.0 gave the directory of a key that has the machine's name. */
    pkiDir?: string;
  };
}

/** What is to be done to the machine that the plan found. */
export interface Modification {
  kind: ModifyAction['kind'];
  /** The fields that an update may change, or those that call for a replacement. */
  fields: string[];
  /** This is true if the plan of an update showed a stop and a start. */
  mayRestart?: boolean;
  /** The machine is restarted or replaced even if nothing differs, unless it passes its probe by then. */
  heals?: boolean;
  /** The map that the plan saw it belong to. */
  mapId?: string;
}

/** The end of what a machine printed during its deploy, with secrets redacted. */
export interface DeployOutput {
  text: string;
  /** The machine has printed this many characters in all. */
  end: number;
  /** `display_ssh_output`. */
  isEchoed: boolean;
}

/** A change to `pki_dir`. One that names no key takes any that is not noted as another owner's. */
export type KeyRequest = {
  pkiDir: string;
  id: string;
  owner?: string;
  answer?: { error?: string; publicKey?: string; keptFor?: string };
} & (
  | { action: 'accept'; publicKey: string }
  | { action: 'remove'; publicKey?: string; fingerprint?: string }
  | { action: 'claim'; fingerprint?: string }
);

/**
 * Facts are provisional while they show, as the plan saw it, a machine that the run has yet to
 * modify.
 */
export type StoredFacts = FactSheet & { isProvisional?: boolean };

export const runSummaries = new Table<RunSummary>('runs');
/** The runs that have not finished. */
export const activeRuns = new Table<true>('active');

export const ordersOf = (runId: string) => new Table<MachineOrder>(`run/${runId}/orders`);
/** A machine that nothing has happened to yet has no record. */
export const progressOf = (runId: string) => new Table<MachineProgress>(`run/${runId}/progress`);
export const signalsOf = (runId: string) => new Table<unknown>(`run/${runId}/signals`);
export const lookupsOf = (runId: string) => new Table<unknown>(`run/${runId}/lookups`);
/** The facts of each machine that others refer to, by name, stored once that machine exists. */
export const factSheetsOf = (runId: string) => new Table<StoredFacts>(`run/${runId}/facts`);
export const outputOf = (runId: string) => new Table<DeployOutput>(`run/${runId}/output`);
export const keyRequestsOf = (runId: string) => new Table<KeyRequest>(`run/${runId}/keys`);
/** The machines that share the budget of a roll, in one record. */
export const rosterOf = (runId: string) => new Table<Roster<ProtectedSpec>>(`run/${runId}/roster`);

export const tablesOf = (runId: string): string[] =>
  [
    ordersOf,
    progressOf,
    signalsOf,
    lookupsOf,
    factSheetsOf,
    outputOf,
    keyRequestsOf,
    commandRequestsOf,
    commandAnswersOf,
    rosterOf,
    playbookOrdersOf,
    playbookProgressOf,
    playbookHostsOf,
    batchResultsOf,
  ].map((tableOf) => tableOf(runId).name);

/** The process that schedules the run holds this lease. */
export const runLease = (runId: string): string => `run/${runId}`;
/** Whoever holds this lease may write the machine's progress. */
export const taskLease = (runId: string, machineId: string): string => `task/${runId}/${machineId}`;

/** Ids sort by age. */
export function newRunId(time = Date.now()): string {
  return `${idFloorOf(time)}-${randomBytes(3).toString('hex')}`;
}

/**
 * Gives an id that sorts after every stored run's even if the clock has been set back. The history
 * would otherwise take the newest runs for the oldest, and forget them first.
 */
export async function nextRunId(store: Store): Promise<string> {
  const newest = await newestRunId(store);
  const time = newest === undefined ? 0 : timeOfId(newest);
  return newRunId(Math.max(time + 1, Date.now()));
}

export async function newestRunId(store: Store): Promise<string | undefined> {
  return (await runSummaries.keys(store)).sort().at(-1);
}

/** The id of the nth machine of that name in one run, from 1. */
export const machineId = (name: string, nth: number): string =>
  nth === 1 ? name : `${name}#${nth}`;

export function untouched(): MachineProgress {
  return {
    revision: 0,
    status: 'waiting',
    stepsDone: [],
    warnings: [],
    unusedAddresses: [],
    notes: [],
  };
}

export function toRunMachine(order: MachineOrder, progress = untouched()): StoredMachine {
  const { id, target, goal, profile, at, stakes, rollout } = order;
  return { id, target, goal, profile, at, stakes, ...(rollout && { isRolled: true }), ...progress };
}

export async function loadOrders(store: Store, runId: string): Promise<MachineOrder[]> {
  const orders = await ordersOf(runId).all(store);
  return [...orders.values()].sort((a, b) => a.index - b.index);
}

export async function loadRun(store: Store, runId: string): Promise<StoredRun | undefined> {
  // The summary is read first, so that a finished run never shows a machine still at work.
  const summary = await runSummaries.get(store, runId);
  if (!summary) return undefined;
  const [orders, progress, playbooks] = await Promise.all([
    loadOrders(store, runId),
    progressOf(runId).all(store),
    loadPlaybooks(store, summary),
  ]);
  const machines = orders.map((one) => toRunMachine(one, progress.get(one.id)));
  return { ...summary, machines, playbooks };
}

/** Finds the unfinished runs that some process is scheduling. */
export async function liveRuns({ store, leases }: Backend): Promise<Set<string>> {
  const ids = await activeRuns.keys(store);
  const held = await leases.held(ids.map(runLease));
  return new Set(ids.filter((_, index) => held[index]));
}
