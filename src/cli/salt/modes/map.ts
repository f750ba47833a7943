import { mapResult } from '../../../engine/salt-results.ts';
import { reportDiagnostics } from '../../diagnostics.ts';
import { apply } from '../apply.ts';
import type { Invocation } from '../invocation.ts';
import { mapPlanText } from '../plan-text.ts';

export function createFromMap(invocation: Invocation, file: string): Promise<number> {
  const { configuration, flags, names, machineOptions } = invocation;
  const selection = configuration.readMap(file, { ...machineOptions, names });
  reportDiagnostics(selection.diagnostics);
  return apply(invocation, {
    subject: `map ${file}`,
    mapId: selection.mapId,
    plan: (engine) => engine.planCreate(selection, { hard: flags.hard }),
    planText: mapPlanText,
    result: mapResult,
  });
}
