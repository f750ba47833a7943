/**
 * `kubectl apply` and every merge patch drop each key without a value, also inside lists, so
 * `{web1: , web2: {}}` arrives as `{web2: {}}`. Such a map looks whole, and pruning would destroy
 * what it lacks.
 */
import { isMapping } from '../../base/collections.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { someOf } from '../../base/wording.ts';
import type { Resource } from './api/types.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** Refuses a map that has lost a key, or that has a shape in which it could lose a machine unseen. */
export function findDroppedKeys({ metadata }: Resource, map: unknown): Diagnostic[] {
  const profiles = Object.entries(isMapping(map) ? map : {})
    .filter(([key, machines]) => couldHideLoss(key, machines))
    .map(([key]) => `"${key}"`);
  if (profiles.length > 0) {
    const detail =
      `Kubernetes drops a key that has no value, and so could drop a machine under ${someOf(profiles)}. ` +
      'List one machine in each item, as in [web1, {web2: {size: x}}], or give the map as text.';
    return [{ severity: 'error', summary: 'Machines must be listed', detail }];
  }

  // Only kubectl's own record of the manifest tells of a setting that was null.
  const paths = droppedFrom(map, mapIn(metadata.annotations?.[LAST_APPLIED]), []);
  if (paths.length === 0) return [];
  const detail =
    `"kubectl apply" has dropped ${someOf(paths)} from the map, as it does every key without a value. ` +
    'Give each a value, or give the map as text.';
  return [{ severity: 'error', summary: 'Keys were dropped', detail }];
}

/** A list never loses an item, and an item of one machine that loses its key is left empty. */
function couldHideLoss(key: string, machines: unknown): boolean {
  if (!Array.isArray(machines)) return isMapping(machines);
  if (key === 'playbooks') return false;
  return machines.some((item) => isMapping(item) && Object.keys(item).length !== 1);
}

function mapIn(manifest: string | undefined): unknown {
  try {
    return (JSON.parse(manifest ?? '{}') as { spec?: { map?: unknown } }).spec?.map;
  } catch {
    return undefined;
  }
}

function droppedFrom(stored: unknown, applied: unknown, path: string[]): string[] {
  if (!isCollection(stored) || !isCollection(applied)) return [];
  return Object.entries(applied).flatMap(([key, value]) => {
    if (Object.hasOwn(stored, key)) return droppedFrom(stored[key], value, [...path, key]);
    return value === null ? [...path, key].join('.') : [];
  });
}

const isCollection = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null;
