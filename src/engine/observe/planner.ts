import { RefusedError } from '../../base/refused.ts';
import { routeOfDeploy } from '../../config/machine/route.ts';
import type { Selection } from '../../config/model/selection.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import { planAdoptions } from '../../plan/adopt.ts';
import { findReferred, planCreations, type Wanted } from '../../plan/create.ts';
import type { Remedies } from '../../plan/drift.ts';
import { withMarkedRestarts } from '../../plan/restarts.ts';
import type { Knowledge } from '../../plan/knowledge.ts';
import { orderMoves } from '../../plan/move-order.ts';
import type { Action, Plan } from '../../plan/plan.ts';
import { describeExcess, isOfMap } from '../../plan/removal.ts';
import type { Backend } from '../../store/backend.ts';
import type { StoredRun } from '../../store/records/run-state.ts';
import { accessOf, Clouds, distinctAccounts } from '../cloud/clouds.ts';
import { redactPlan } from '../machine/redactor.ts';
import { findAbandoned } from '../run/abandonment.ts';
import { checkCreations, inspects } from './create-checks.ts';
import { guardFixedIps } from './fixed-ips.ts';
import { addDrains, refreshHooks, type HookOptions } from './hooks.ts';
import { addKeptParts, findDroppedKept } from './kept.ts';
import { checkLifecycles, warnOfEmulation } from './lifecycle-check.ts';
import type { MapAtHand } from './minion-files.ts';
import { KeyPlanner } from './minion-keys.ts';
import { MoveFinder } from './moves.ts';
import { addPlaybooks } from './playbook-check.ts';
import { blockProtected } from './protection.ts';
import { checkQuotas } from './quota-check.ts';
import {
  RemovalPlanner,
  type DestroyRequest,
  type PruneOptions,
  type Removal,
} from './removals.ts';
import { limitToFirstStakes, unfinishedWork } from './retry.ts';
import { RollPlanner, type RollOptions } from './roll.ts';
import { checkCovered, confinePlan, refuseIfNothingOwn } from './scope-check.ts';
import { addStakes } from './stakes.ts';
import { checkPrunable, idOfWholeMap, type MapFacts } from './strays.ts';
import { addBriefListings, survey } from './survey.ts';

export interface CreateOptions
  extends Pick<HookOptions, 'noHooks'>, Remedies, PruneOptions, RollOptions {
  hard?: boolean;
  /** Compares the machines that exist, and finds those that the map no longer lists. */
  inspect?: boolean;
  /** Plays the selection's playbooks for each batch alone, and not on the whole map at the end. */
  playbooks?: 'batches';
}

type FinalOptions = HookOptions &
  Pick<PruneOptions, 'maxDestroy' | 'isReviewed'> & { map?: MapAtHand };

const ADOPTING_WITHOUT_ID =
  'The map has no id, so its machines are marked as belonging to no map, and --prune cannot ' +
  'find them. A line "# cloudctl-map: ID" gives it one.';

const TAKING_WITHOUT_ID =
  '--from-map moves machines to this map, which has no id. Give it a line "# cloudctl-map: ID", ' +
  'or use --map-id.';

/** An emulated machine cannot be connected to, so an emulated run knows nothing of deploys, probes or hooks. */
function withoutDeploys({ specs, prerequisites }: Wanted): Wanted {
  return {
    specs: specs.map((spec) => ({
      ...spec,
      route: spec.deployment ? routeOfDeploy(spec.deployment) : spec.route,
      deployment: undefined,
      lifecycle: undefined,
    })),
    prerequisites,
  };
}

/**
 * Reads the cloud and the store, and has the pure functions of plan/ decide. It changes nothing.
 * Each public method makes a draft, and `complete` makes that a plan.
 */
export class Planner {
  private readonly backend: Backend;
  private readonly clouds: Clouds;
  private readonly removals: RemovalPlanner;
  private readonly onPlanned: (plan: Plan) => void;

  constructor(backend: Backend, clouds: Clouds, onPlanned: (plan: Plan) => void) {
    this.onPlanned = onPlanned;
    this.backend = backend;
    this.clouds = clouds;
    this.removals = new RemovalPlanner(backend, clouds);
  }

  async create(selection: Selection, options: CreateOptions = {}): Promise<Plan> {
    checkCovered(this.clouds.scope, selection, 'create');
    const { isWholeMap } = selection;
    const { draft, roll } = await this.draftCreate(selection, options);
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
    checkCovered(this.clouds.scope, map, 'create');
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
    if (map) checkCovered(this.clouds.scope, map, 'destroy');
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

  /** Plans afresh for the machines of a finished run that did not succeed. */
  async retry(run: StoredRun): Promise<Plan> {
    const { sealer, configuration } = this.clouds;
    const work = await unfinishedWork(this.backend.store, run, (spec) =>
      sealer.reveal(spec, configuration),
    );
    if (work.selection.specs.length > 0) checkCovered(this.clouds.scope, work.selection, 'create');
    const destructions = await this.removals.again(work.toDestroy);
    const { draft: creating } = await this.draftCreate(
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

  private async draftCreate(
    selection: Wanted & MapFacts & Pick<Selection, 'wholeMap'>,
    options: CreateOptions = {},
    destructions: Action[] = [],
  ): Promise<{ draft: Plan; roll: RollPlanner }> {
    const { backend, clouds } = this;
    const { configuration, isEmulated } = clouds;
    const { hard, update, replace, prune } = options;
    if (hard) this.removals.checkHardMapAllowed();
    if (prune) checkPrunable(selection, configuration);

    const wanted = isEmulated ? withoutDeploys(selection) : selection;
    clouds.cover(selection.wholeMap ?? selection.specs);
    await clouds.prepareEmulation(wanted.specs);
    const surveyed = await this.surveyFor(selection, wanted, options);
    const knowledge = withMarkedRestarts(surveyed, wanted.specs);
    const removal = await this.planUnlisted(selection, knowledge, options);

    const planned = planCreations(wanted, knowledge);
    const removals = [...removal.actions, ...destructions];
    const moves = new MoveFinder(
      clouds,
      knowledge,
      [...planned, ...removals],
      removal.notedMachines,
    );
    const { mapId, wholeMap: specs = selection.specs } = selection;
    const scope = { specs, mapId, listings: knowledge.listings };
    const roll = new RollPlanner({ backend, clouds }, scope, removals, options);
    const context = {
      store: backend.store,
      clouds,
      wanted,
      knowledge,
      allowed: options,
      moves,
      budget: roll.budget,
    };
    const checked = await checkCreations(planned, context);

    const found = await moves.among(checked.actions);
    const actions = await guardFixedIps(await moves.check(checked.actions, found), {
      clouds,
      knowledge,
      specs,
    });

    const missing = actions.flatMap((one) => (one.kind === 'create' && !one.found ? one.spec : []));
    // The emulator's quotas are made up.
    const headroom = await checkQuotas(clouds, missing, inspects(options) && !isEmulated);
    const draft: Plan = {
      ...removal,
      action: 'create',
      mapId,
      mends: Boolean(update || replace || prune),
      ...(update && { updates: true }),
      ...(replace && { replaces: true }),
      replaceBatch: roll.budget,
      actions: [...actions, ...removals],
      moves: found,
      ...(options.isReviewed && { marksRestarts: true }),
      quotas: headroom.quotas,
      warnings: [
        ...warnOfEmulation(clouds, removals, selection.specs),
        ...removal.warnings,
        ...checked.warnings,
        ...headroom.warnings,
      ],
      referred: findReferred(actions, wanted.prerequisites, knowledge),
    };
    return { draft, roll };
  }

  /** Takes any draft through the passes that every plan ends with, in this order. `shape` is one of the caller's own. */
  private async complete(
    { moves = [], ...draft }: Plan,
    { maxDestroy = Infinity, isReviewed, map = {}, ...hooks }: FinalOptions = {},
    shape?: (plan: Plan) => Promise<Plan>,
  ): Promise<Plan> {
    const { backend, clouds } = this;
    let plan = isReviewed ? await blockProtected(draft, clouds) : draft;
    plan = await addDrains(plan, backend.store, clouds, hooks);
    plan = await addKeptParts(plan, backend.store, clouds);
    const keys = new KeyPlanner(backend.store, clouds, map);
    plan = await keys.addOldKeys(plan);
    plan = await confinePlan(plan, backend.store, clouds);
    plan = await addStakes(plan, backend.store, clouds);
    plan.actions = orderMoves(plan.actions, moves, plan.replaceBatch ?? 1);
    plan = await refreshHooks((await shape?.(plan)) ?? plan, backend.store, clouds);
    plan = await keys.addFoundKeys(plan);
    await checkLifecycles(plan.actions);
    plan = redactPlan(plan, clouds.configuration);
    const excess = describeExcess(plan.actions, maxDestroy);
    if (excess) throw new RefusedError('request', excess);
    plan = { ...plan, abandonedRuns: await findAbandoned(backend, clouds.scope) };
    this.onPlanned(plan);
    return plan;
  }

  /** Lists the accounts of the wanted machines, and the others if they may hold machines of the map. */
  private async surveyFor(
    map: MapFacts,
    wanted: Wanted,
    options: CreateOptions,
  ): Promise<Knowledge> {
    const { clouds } = this;
    const straysOf = inspects(options) ? idOfWholeMap(map) : undefined;
    const listsAll = options.hard || straysOf !== undefined;
    const others = listsAll ? distinctAccounts(clouds.configuration.providers).map(accessOf) : [];
    // A run that only tells of unlisted machines does not wait for a provider that is down.
    const mustSeeAll = options.hard || options.prune || options.inspect;
    const knowledge = await survey(this.backend, clouds, {
      goal: 'create',
      targets: [...wanted.specs, ...wanted.prerequisites],
      alsoList: mustSeeAll ? others : [],
      mayActOn: (machine) =>
        options.hard === true || (straysOf !== undefined && isOfMap(machine, straysOf)),
    });
    return { ...knowledge, listings: await addBriefListings(clouds, knowledge.listings, others) };
  }

  /** Decides about the machines that the map does not list: a hard map or a prune destroys them. */
  private async planUnlisted(
    map: Wanted & MapFacts,
    knowledge: Knowledge,
    options: CreateOptions,
  ): Promise<Removal> {
    let removal: Removal = { actions: [], warnings: [] };
    if (options.hard) removal = this.removals.allBut(map, knowledge);
    else if (inspects(options)) removal = this.removals.strays(map, knowledge, options);
    if (!options.prune && !options.hard) return removal;
    const kept = await findDroppedKept(map, knowledge, this.backend.store, this.clouds);
    const warnings = [...removal.warnings, ...kept.warnings];
    return { ...removal, actions: [...removal.actions, ...kept.actions], warnings };
  }
}
