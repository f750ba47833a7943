/** Deciding what to do about a machine that exists, from what its driver has found. */
import type { MachineSpec } from '../config/model/spec.ts';
import type { Difference } from '../drivers/contract/drift.ts';
import type { Machine } from '../drivers/contract/driver.ts';
import type { Action, Failure, ModifyAction } from './plan.ts';
import { BALANCERS_FIELD } from './balancers.ts';
import { blocked } from './blocked.ts';

/** What a run may do to machines that exist. */
export interface Remedies {
  update?: boolean;
  replace?: boolean;
  /** Starts those that the cloud has preempted, and replaces none that is not running. */
  start?: boolean;
  /** Restarts or replaces the machines of these names, if they are running. */
  heal?: ReadonlyMap<string, Cure>;
}

export type Cure = 'restart' | 'replace';

/** An action about a machine that is there, before it has been compared. */
export type Standing = Extract<Action, { kind: 'keep' | 'create' }> & { found: Machine };

export type Comparison =
  | { drift: Difference[]; isPreempted: boolean; failure?: undefined }
  | { failure: Failure };

/** A half-made machine is not expected to be as its spec asks. */
export function isStanding(action: Action): action is Standing {
  if (action.kind !== 'keep' && action.kind !== 'create') return false;
  return action.found !== undefined && !action.found.unfinished;
}

export const fieldsOf = (drift: Difference[]): string => drift.map(({ field }) => field).join(', ');

/** Explains why the machine is not this map's to change. */
export function whyForeign({ managed, mapId }: Machine, spec: MachineSpec): string | undefined {
  if (!managed) return 'cloudctl did not create or adopt it';
  if (mapId === spec.mapId) return undefined;
  if (mapId === undefined) return 'it has no map id until "cloudctl adopt" gives it this one';
  return `it belongs to the map "${mapId}"`;
}

/** Gives a sentence to append, if a machine that stays as it is bears the mark of one that is not ready. */
export function whyUnprobed(machine: Machine, spec: MachineSpec): string {
  if (!machine.notReady) return '';
  const foreign = whyForeign(machine, spec);
  if (foreign) return ` It is not ready, and is left alone: ${foreign}.`;
  return ' It is not ready, and is probed once it runs.';
}

export function decide(standing: Standing, comparison: Comparison, allowed: Remedies): Action {
  const { target, spec, found } = standing;
  const foreign = whyForeign(found, spec);
  if (comparison.failure) {
    const { failure } = comparison;
    const wasToBeModified = (allowed.update || allowed.replace) && !foreign;
    // Files that conflict with what the machine has would block any change, so every plan shows it.
    const isAtOdds = failure.kind === 'conflict' && standing.kind === 'keep' && !foreign;
    if (wasToBeModified || (isAtOdds && !allowed.start)) return block(standing, failure);
    return { ...standing, uncompared: failure, reason: failure.message };
  }

  const { drift, isPreempted } = comparison;
  const state = describeState(found, isPreempted) + whyUnprobed(found, spec);
  const said = standing.kind === 'keep' ? state : standing.reason;
  if (foreign) {
    const refusal = `It differs in ${fieldsOf(drift)}, and is left alone: ${foreign}.`;
    return { ...standing, drift, reason: drift.length > 0 ? refusal : said };
  }

  const lasting = drift.filter(({ remedy }) => remedy === 'replace');
  const updatable = drift.filter(({ remedy }) => remedy !== 'replace');
  const modification = { target, spec, found, drift, ...(isPreempted && { isPreempted }) };
  const rebuild = `Only a new machine can have another ${fieldsOf(lasting)}.`;
  const differs = `It differs in ${fieldsOf(updatable)}.`;
  const cure = found.state === 'running' && allowed.heal?.get(target.name);
  if (cure) {
    const healing = { ...modification, heals: true, reason: 'It fails its probe.' };
    if (cure === 'replace') return { ...healing, kind: 'replace' };
    return { ...healing, kind: 'update', drift: [] };
  }
  // A successor runs, so a replacement would undo a stop that somebody may have meant.
  const mayReplace = allowed.replace && (!allowed.start || found.state === 'running');
  // Nothing is destroyed for a value that may turn out to be the one it has.
  if (mayReplace && lasting.some(({ wanted }) => !isUnknown(wanted))) {
    return { ...modification, kind: 'replace', reason: rebuild };
  }
  const left = lasting.length > 0 && !mayReplace ? 'replace' : undefined;
  if (allowed.update && updatable.length > 0) {
    const { settlesTo } = standing;
    const reason = [differs, lasting.length > 0 && rebuild, settlesTo === 'start' && said];
    return { ...modification, kind: 'update', needs: left, settlesTo, reason: sentences(reason) };
  }
  const needs = left ?? (updatable.length > 0 ? 'update' : undefined);
  if (allowed.start && isPreempted) {
    return { ...modification, kind: 'start', needs, reason: 'The cloud has preempted it.' };
  }
  const reason = [said, updatable.length > 0 && differs, lasting.length > 0 && rebuild];
  return { ...standing, drift, needs, reason: sentences(reason) };
}

const sentences = (parts: (string | false)[]): string => parts.filter(Boolean).join(' ');

/** Blocks the action of a machine that exists, and keeps the differences that were found. */
export function block(action: Standing | (Action & ModifyAction), failure: Failure): Action {
  const { target, spec, drift } = action;
  return blocked({ target, spec, drift }, failure);
}

function describeState({ state }: Machine, isPreempted: boolean): string {
  if (isPreempted) return 'The cloud has preempted it, and it is stopped.';
  return state === 'stopped' || state === 'suspended'
    ? `It exists, and is ${state}.`
    : 'It exists.';
}

/** Stands, in a wanted value, for a fact that the run has yet to bring about. */
export const UNKNOWN = '(known after the run)';

export function isUnknown(wanted: unknown): boolean {
  return JSON.stringify(wanted ?? null).includes(UNKNOWN);
}

/** Modifying one of these changes no fact but that of the same name. */
const ANNOTATIONS = new Set(['labels', 'tags', 'metadata', 'description']);
const FIXED_FACTS = new Set(['name', 'id', 'location']);

export const rootOf = (field: string): string => field.replace(/\..*/s, '');

/** Tells whether that fact of the machine may be another once the action is carried out. */
export function unsettles(action: Action, fact: string): boolean {
  if (action.kind === 'replace') return true;
  if (action.kind === 'create') return !action.found || Boolean(action.found.unfinished);
  if (FIXED_FACTS.has(fact)) return false;
  if (action.kind === 'start') return !ANNOTATIONS.has(fact);
  if (action.kind !== 'update') return false;
  return action.drift.some(({ field, remedy }) => {
    if (remedy === 'replace' || field === BALANCERS_FIELD) return false;
    // salt-cloud's `tag` is a mapping, which a machine shows as its labels.
    const root = rootOf(field).replace(/^tag$/, 'labels');
    return ANNOTATIONS.has(root) ? root === fact : !ANNOTATIONS.has(fact);
  });
}
