import { destroyResult } from '../../../app/api/salt-results.ts';
import { apply } from '../apply.ts';
import type { Invocation } from '../invocation.ts';
import { destroyPlanText } from '../../render/plan-text.ts';

export function destroy(invocation: Invocation): Promise<number> {
  const { map, profile, releaseAddresses, maxDestroy } = invocation.flags;
  return apply(invocation, {
    request: {
      action: 'destroy',
      releaseAddresses,
      maxDestroy,
      ...(map === undefined ? { profile } : { map }),
    },
    planText: destroyPlanText,
    nothingFound: 'No machines were found to be destroyed\n',
    result: destroyResult,
  });
}
