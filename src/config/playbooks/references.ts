import type { Binder } from '../references/bind.ts';
import { findReferences, type Slot } from '../references/find.ts';
import type { Report } from '../model/report.ts';
import type { Mapping } from '../yaml/tree.ts';
import type { Playbook } from '../model/playbook.ts';

const EXTRA_VARS: Slot = { moment: 'inventory', takesData: true };

/** Without a map's `binder`, only the form of the references is checked. */
export function bindReferences(
  definition: Mapping,
  binder: Binder | undefined,
  report: Report,
): Playbook['referred'] {
  const { uses, faults } = findReferences(definition, ([key]) =>
    key === 'extra_vars' ? EXTRA_VARS : 'In a playbook, only "extra_vars" takes references.',
  );
  const binding = binder?.bind(uses);
  report.include([...faults, ...(binding?.faults ?? [])]);
  return binding?.machines ?? {};
}
