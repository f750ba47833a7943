import type { Diagnostic } from '../../../base/diagnostic.ts';
import type { Selection } from '../../../config/model/selection.ts';

/**
 * No command ever runs a declared map whole, so passes must do all that its playbooks are for. Each new
 * machine waits for them, and one that only a run of the whole map would play is an error.
 */
export function withPlaybooksAwaited(selection: Selection): Selection {
  const { specs, playbooks = [], diagnostics } = selection;
  if (playbooks.length === 0) return selection;
  const unplayable = playbooks.filter(({ perBatch }) => !perBatch);
  return {
    ...selection,
    specs: specs.map((spec) => ({ ...spec, awaitsPlaybooks: true })),
    diagnostics: [...diagnostics, ...unplayable.map(({ name }) => neverPlayed(name))],
  };
}

function neverPlayed(name: string): Diagnostic {
  const detail = `"${name}" has "per_batch: false", and a reconciler plays only for batches. Take it out of the map.`;
  return { severity: 'error', summary: 'Playbook would never run', detail };
}
