import { RefusedError } from '../../base/refused.ts';
import type { Selection } from '../../config/model/selection.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import { planAdoptions } from '../../plan/adopt.ts';
import { orderMoves } from '../../plan/move-order.ts';
import type { Plan } from '../../plan/plan.ts';
import { describeExcess } from '../../plan/removal.ts';
import type { Backend } from '../../store/backend.ts';
import type { StoredRun } from '../../store/records/run-state.ts';
import { newestRunId } from '../../store/records/runs.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { redactPlan } from '../machine/redactor.ts';
import { findAbandoned } from '../run/abandonment.ts';
import { CreationPlanner, type CreateOptions } from './creations.ts';
import { addDrains, refreshHooks, type HookOptions } from './hooks.ts';
import { addKeptParts } from './kept.ts';
import { checkLifecycles, warnOfEmulation } from './lifecycle-check.ts';
import type { MapAtHand } from './minion-files.ts';
import { KeyPlanner } from './minion-keys.ts';
import { addPlaybooks } from './playbook-check.ts';
import { blockProtected } from './protection.ts';
import { RemovalPlanner, type DestroyRequest, type PruneOptions } from './removals.ts';
import { limitToFirstStakes, unfinishedWork } from './retry.ts';
import { checkCovered, confinePlan, refuseIfNothingOwn, type Asked } from './scope-check.ts';
import { addStakes } from './stakes.ts';
import { survey } from './survey.ts';

type FinalOptions = HookOptions &
  Pick<PruneOptions, 'maxDestroy' | 'isReviewed'> & { map?: MapAtHand };

const ADOPTING_WITHOUT_ID =
  'The map has no id, so its machines are marked as belonging to no map, and --prune cannot ' +
  'find them. A line "# cloudctl-map: ID" gives it one.';

const TAKING_WITHOUT_ID =
  '--from-map moves machines to this map, which has no id. Give it a line "# cloudctl-map: ID", ' +
  'or use --map-id.';

/**
 * Reads the cloud and the store, and has the pure functions of plan/ decide. It changes nothing.
 * Each public method makes a draft, and `complete` makes that a plan.
 */
export class Planner {
  private readonly backend: Backend;
  private readonly clouds: Clouds;
  private readonly removals: RemovalPlanner;
  private readonly creations: CreationPlanner;
  private readonly onPlanned: (plan: Plan) => void;
  private plannedAfter?: string;

  constructor(backend: Backend, clouds: Clouds, onPlanned: (plan: Plan) => void) {
    this.onPlanned = onPlanned;
    this.backend = backend;
    this.clouds = clouds;
    this.removals = new RemovalPlanner(backend, clouds);
    this.creations = new CreationPlanner(backend, clouds, this.removals);
  }

  async create(selection: Selection, options: CreateOptions = {}): Promise<Plan> {
    await this.begin(selection, 'create');
    const { isWholeMap } = selection;
    const { draft, roll } = await this.creations.draft(selection, options);
    return this.complete(
      { ...draft, isWholeMap },
      { ...options, map: selection },
      async (ordered) => {
        const plan = await roll.complete(ordered);
        const onlyBatches =
          options.playbooks === 'batches' || !isWholeMap || plan.canary !== undefined;
        return addPlaybooks(plan, selection, { clouds: this.clouds, onlyBatches });
      },
    );
  }

  /**
   * Plans to mark the machines that exist as the map's. The machines of the map `fromMap` are taken
   * too.
   */
  async adopt(map: Selection, { fromMap }: { fromMap?: string } = {}): Promise<Plan> {
    await this.begin(map, 'create');
    const { specs, mapId, isWholeMap } = map;
    if (fromMap !== undefined && mapId === undefined) {
      throw new RefusedError('request', TAKING_WITHOUT_ID);
    }
    this.clouds.cover(map.wholeMap ?? specs);
    const knowledge = await survey(this.backend, this.clouds, { goal: 'create', targets: specs });
    const marking = new Set<string>();
    for (const [account, spec] of new Map(specs.map((one) => [one.account, one]))) {
      // A driver that does not open has failed its listing, which blocks its machines.
      const driver = await this.clouds.driverFor(spec).catch(() => undefined);
      if (driver?.drift) marking.add(account);
    }
    const canMark = ({ account }: MachineSpec) => marking.has(account);
    const warnings = mapId === undefined ? [ADOPTING_WITHOUT_ID] : [];
    const adoptions = planAdoptions(specs, knowledge, { fromMap, canMark });
    return this.complete({ action: 'adopt', mapId, warnings, ...adoptions, isWholeMap }, { map });
  }

  async destroy(
    request: DestroyRequest,
    { releaseAddresses, ...options }: { releaseAddresses?: boolean } & FinalOptions = {},
  ): Promise<Plan> {
    const flags = releaseAddresses ? { releaseAddresses } : {};
    const map = 'specs' in request ? request : undefined;
    await this.begin(map, 'destroy');
    if (map) this.clouds.cover(map.specs);
    const draft = await ('specs' in request
      ? this.removals.ofMap(request.specs, flags)
      : this.removals.byName(request.names, request.profile, flags));
    const isWholeMap = 'isWholeMap' in request && request.isWholeMap === true;
    const specs = map?.specs;
    const warnings = [...warnOfEmulation(this.clouds, draft.actions, specs), ...draft.warnings];
    const plan = await this.complete(
      { ...draft, isWholeMap, warnings },
      { ...options, specs, map },
    );
    if (!map) refuseIfNothingOwn(plan);
    return plan;
  }

  /** Plans to destroy a declared map's own machines, listed or not. A protected machine is blocked. */
  async tearDown(map: Selection): Promise<Plan> {
    const { mapId, specs } = map;
    if (mapId === undefined) throw new RefusedError('request', 'The map has no id.');
    await this.begin(map, 'destroy');
    this.clouds.cover(specs);
    return this.complete(await this.removals.ofDeclared({ ...map, mapId }), {
      isReviewed: true,
      map,
    });
  }

  /** Plans afresh for the machines of a finished run that did not succeed. */
  async retry(run: StoredRun): Promise<Plan> {
    const { sealer, configuration } = this.clouds;
    const work = await unfinishedWork(this.backend.store, run, (spec) =>
      sealer.reveal(spec, configuration),
    );
    await this.begin(work.selection.specs.length > 0 ? work.selection : undefined, 'create');
    const destructions = await this.removals.again(work.toDestroy);
    const { draft: creating } = await this.creations.draft(
      { ...work.selection, diagnostics: [] },
      {},
      destructions,
    );
    const plan = await this.complete({
      ...creating,
      action: work.action,
      warnings: [...work.warnings, ...creating.warnings],
      retryOf: run.id,
      retriedMaps: run.maps,
    });
    plan.actions = plan.actions.map((action) => limitToFirstStakes(action, work));
    return plan;
  }

  /** Checks the request against the scope, and notes which runs the plan can know of. */
  private async begin(asked: Asked | undefined, goal: 'create' | 'destroy'): Promise<void> {
    const { scope } = this.clouds;
    if (asked) checkCovered(scope, asked, goal);
    if (scope?.maps) this.plannedAfter = await newestRunId(this.backend.store);
  }

  /** Takes any draft through the passes that every plan ends with, in this order. `shape` is one of the caller's own. */
  private async complete(
    { moves = [], ...draft }: Plan,
    { maxDestroy = Infinity, isReviewed, map = {}, ...hooks }: FinalOptions = {},
    shape?: (plan: Plan) => Promise<Plan>,
  ): Promise<Plan> {
    const { backend, clouds } = this;
    let plan = await addDrains(draft, backend.store, clouds, hooks);
    plan = await addKeptParts(plan, backend.store, clouds);
    const keys = new KeyPlanner(backend.store, clouds, map);
    plan = await keys.addOldKeys(plan);
    plan = await confinePlan(plan, backend.store, clouds);
    plan = await addStakes(plan, backend.store, clouds);
    if (isReviewed) plan = await blockProtected(plan, clouds);
    plan.actions = orderMoves(plan.actions, moves, plan.replaceBatch ?? 1);
    plan = await refreshHooks((await shape?.(plan)) ?? plan, backend.store, clouds);
    plan = await keys.addFoundKeys(plan);
    await checkLifecycles(plan.actions);
    plan = redactPlan(plan, clouds.configuration);
    const excess = describeExcess(plan.actions, maxDestroy);
    if (excess) throw new RefusedError('request', excess);
    plan = { ...plan, abandonedRuns: await findAbandoned(backend, clouds.scope) };
    if (this.plannedAfter) plan.plannedAfter = this.plannedAfter;
    this.onPlanned(plan);
    return plan;
  }
}
