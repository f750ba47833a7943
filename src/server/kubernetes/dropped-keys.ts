/**
 * `kubectl apply` takes a key without a value for one to delete, so `{web1: , web2: }` arrives as
 * `{}`. Such a map looks whole, and pruning would destroy what it lacks. Only kubectl's own record
 * of the manifest tells what was meant.
 */
import type { Diagnostic } from '../../base/diagnostic.ts';
import { someOf } from '../../base/wording.ts';
import { LIMITS } from '../../config/model/limits.ts';
import type { Resource } from './api/types.ts';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export function findDroppedKeys({ metadata }: Resource, map: unknown): Diagnostic[] {
  const paths = droppedFrom(map, mapIn(metadata.annotations?.[LAST_APPLIED]), []);
  if (paths.length === 0) return [];
  const detail =
    `"kubectl apply" has dropped ${someOf(paths)} from the map, as it does every key without a value. ` +
    'Write a machine as "NAME: {}", give the map as text, or apply it with --server-side.';
  return [{ severity: 'error', summary: 'Keys were dropped', detail }];
}

function mapIn(manifest: string | undefined): unknown {
  try {
    return (JSON.parse(manifest ?? '{}') as { spec?: { map?: unknown } }).spec?.map;
  } catch {
    return undefined;
  }
}

function droppedFrom(stored: unknown, applied: unknown, path: string[]): string[] {
  if (!isCollection(stored) || !isCollection(applied) || path.length > LIMITS.depth) return [];
  return Object.entries(applied).flatMap(([key, value]) => {
    if (Object.hasOwn(stored, key)) return droppedFrom(stored[key], value, [...path, key]);
    return value === null ? [...path, key].join('.') : [];
  });
}

const isCollection = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null;
