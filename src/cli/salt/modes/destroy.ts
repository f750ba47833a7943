import { destroyResult } from '../../../engine/salt-results.ts';
import { reportDiagnostics } from '../../diagnostics.ts';
import { apply } from '../apply.ts';
import type { Invocation } from '../invocation.ts';
import { destroyPlanText } from '../plan-text.ts';

export function destroy(invocation: Invocation): Promise<number> {
  const { configuration, flags, names, machineOptions } = invocation;
  const { map, profile, releaseAddresses } = flags;
  const selection = map === undefined ? undefined : configuration.readMap(map, machineOptions);
  reportDiagnostics(selection?.diagnostics ?? configuration.diagnostics('providers'));

  const doomed = selection ? { specs: selection.specs } : { names, profile };
  return apply(invocation, {
    subject: selection ? `map ${map}` : `names ${names.join(' ')}`,
    mapId: selection?.mapId,
    plan: (engine) => engine.planDestroy(doomed, { releaseAddresses }),
    planText: destroyPlanText,
    nothingFound: 'No machines were found to be destroyed\n',
    result: destroyResult,
  });
}
