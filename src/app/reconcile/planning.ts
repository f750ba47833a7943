/** Makes the plans of one pass, and says why each is carried out. */
import { groupBy } from '../../base/collections.ts';
import { describeParts } from '../../base/plan-words.ts';
import { RefusedError } from '../../base/refused.ts';
import { someTargets } from '../../base/wording.ts';
import { isDeclared, type ReconcileSettings } from '../../config/main/reconcile.ts';
import type { Selection } from '../../config/model/selection.ts';
import type { CreateOptions, Engine } from '../../engine/index.ts';
import { emptiedBy } from '../../plan/drain.ts';
import { block, type Cure } from '../../plan/drift.ts';
import type { Action, Plan } from '../../plan/plan.ts';

const BROKEN = 'A playbook of the map has an error, which "cloudctl validate -m MAP" shows.';

export class PassPlanner {
  /** This says why the map's playbooks cannot run. What would wait for them must then be left undone. */
  whyUnplayable?: string;
  private readonly engine: Engine;
  private readonly selection: Selection;
  private readonly map: ReconcileSettings;

  constructor(engine: Engine, selection: Selection, map: ReconcileSettings) {
    this.engine = engine;
    this.selection = selection;
    this.map = map;
    if (selection.hasBrokenPlaybook) this.whyUnplayable = BROKEN;
  }

  async plan(remedies: CreateOptions): Promise<Plan> {
    const plan = await this.planAsPlayable(remedies);
    return this.map.replace
      ? plan
      : { ...plan, actions: plan.actions.map((one) => withoutLossOfData(one, this.map)) };
  }

  /** Playbooks that cannot run keep no machine from coming back that does without them. */
  private async planAsPlayable(remedies: CreateOptions): Promise<Plan> {
    const { engine, selection, map } = this;
    const create = (selected: Selection) =>
      engine.planner(map.scope).create(selected, {
        ...remedies,
        start: true,
        batch: map.batch,
        playbooks: 'batches',
        skipsCensus: true,
        isDeclared: isDeclared(map),
      });
    const bare = { ...selection, playbooks: undefined, hasBrokenPlaybook: undefined };
    if (this.whyUnplayable !== undefined || !selection.playbooks) return create(bare);
    try {
      return await create(selection);
    } catch (error) {
      if (!(error instanceof RefusedError)) throw error;
      const plan = await create(bare);
      // The last line is advice for a command.
      this.whyUnplayable = error.message.replace(/\n.*$/, '').replaceAll(/\n\s*/g, '. ');
      return plan;
    }
  }
}

/** Nobody reads a pass's plan. `replace` agrees to a loss of data, and `update` does not. */
function withoutLossOfData(action: Action, map: ReconcileSettings): Action {
  const lost = emptiedBy(action);
  if (action.kind !== 'update' || lost.length === 0) return action;
  const wayOut = isDeclared(map)
    ? '"replace: true" agrees to that.'
    : 'Run its map with --update, or give the map "replace: true" under "reconcile".';
  const message = `It is not updated, because a stop discards the data on its ${describeParts(lost)}. ${wayOut}`;
  return block(action, { kind: 'conflict', message });
}

/** Gives the `reason` of the run. */
export function reasonFor(plan: Plan, cures?: Map<string, Cure>): string {
  const { actions } = plan;
  if (plan.action === 'destroy') return `teardown: destroy ${someTargets(actions)}`;
  const causes = groupBy(actions, (action) =>
    cures ? `healing: ${cures.get(action.target.name)}` : causeOf(action),
  );
  return [...causes].map(([cause, some]) => `${cause} ${someTargets(some)}`).join('; ');
}

function causeOf(action: Action): string {
  if (action.kind === 'update' || action.kind === 'replace') return `drift: ${action.kind}`;
  if (action.kind === 'start') return 'preemption: start';
  if (action.kind !== 'create') return 'pruning: destroy';
  if (action.settlesTo === 'keep') return 'upkeep: check';
  return action.found ? 'unfinished work: finish' : 'absence: create';
}
