import { mapResult } from '../../../app/api/salt-results.ts';
import { apply } from '../apply.ts';
import type { Invocation } from '../invocation.ts';
import { mapPlanText } from '../../render/plan-text.ts';

export function createFromMap(invocation: Invocation, map: string): Promise<number> {
  const { hard, playbooks, update, replace, prune, maxDestroy } = invocation.flags;
  return apply(invocation, {
    request: { action: 'create', map, hard, playbooks, update, replace, prune, maxDestroy },
    planText: mapPlanText,
    result: mapResult,
  });
}
