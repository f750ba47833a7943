/** Says which maps a plan's machines belong to, so that a scope can be told what it may see of the run. */
import { coversMap, type MapIds } from '../base/scope.ts';
import type { Action, Plan } from './plan.ts';

/** Gives the map id that the action's machine bears, or is to bear. */
export function mapIdOf(action: Action, plan: Pick<Plan, 'mapId'>): string | undefined {
  if (action.kind === 'adopt') return action.spec.mapId;
  if (action.kind === 'blocked' && action.refused) return mapIdOf(action.refused, plan);
  const found = 'found' in action ? action.found : undefined;
  // A machine that the cloud is still making may not show its mark yet.
  if (found && !(found.changing && found.mapId === undefined)) return found.mapId;
  if ('spec' in action && action.spec) return action.spec.mapId;
  return ('mapId' in action ? action.mapId : undefined) ?? plan.mapId;
}

/** A scoped plan tells nothing of strangers, so the names that it could not look up do not count. */
export function mapIdsOf(plan: Plan): MapIds {
  const { mapId, actions, scope, retriedMaps = [] } = plan;
  const ids = actions.flatMap((action) => {
    const takenFrom = action.kind === 'adopt' ? [action.found.mapId] : [];
    return action.kind === 'absent' ? [] : [mapIdOf(action, plan), ...takenFrom];
  });
  const all = [...(mapId === undefined ? [] : [mapId]), ...retriedMaps, ...ids];
  return [...new Set(all.map((id) => id ?? null))].filter((id) => coversMap(scope, id));
}
