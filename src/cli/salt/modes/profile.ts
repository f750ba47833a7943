import { profileResult } from '../../../engine/salt-results.ts';
import { reportDiagnostics } from '../../diagnostics.ts';
import { apply } from '../apply.ts';
import type { Invocation } from '../invocation.ts';

export function createFromProfile(invocation: Invocation, profile: string): Promise<number> {
  const { configuration, names, machineOptions } = invocation;
  const selection = configuration.readProfile(profile, names, machineOptions);
  reportDiagnostics(selection.diagnostics);
  return apply(invocation, {
    subject: `profile ${profile}`,
    mapId: selection.mapId,
    plan: (engine) => engine.planCreate(selection),
    result: profileResult,
  });
}
