import { planView, type PlanView } from '../../app/api/plan.ts';
import { concealed, isMetadata } from '../../engine/index.ts';
import type { Plan } from '../../plan/plan.ts';
import type { ServerContext } from '../context.ts';
import { allows, type Caller } from '../auth/tokens.ts';
import { warningsFor } from './answers.ts';

/** The plan as that caller may see it. A startup script can hold a secret that nothing shows to be one. */
export function planFor(context: ServerContext, { role }: Caller, plan: Plan): PlanView {
  const view = planView(plan);
  for (const difference of view.actions.flatMap(({ drift }) => drift).filter(isMetadata)) {
    if (!allows(role, 'admin')) difference.found = concealed(difference.found);
    if (!allows(role, 'provision')) difference.wanted = concealed(difference.wanted);
  }
  return { ...view, warnings: warningsFor(context, plan.warnings) };
}
