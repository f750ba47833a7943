import { routeOfDeploy } from '../../config/machine/route.ts';
import type { Selection } from '../../config/model/selection.ts';
import { findReferred, planCreations, type Wanted } from '../../plan/create.ts';
import type { Remedies } from '../../plan/drift.ts';
import type { Knowledge } from '../../plan/knowledge.ts';
import type { Action, Plan } from '../../plan/plan.ts';
import { isOfMap } from '../../plan/removal.ts';
import { withMarkedRestarts } from '../../plan/restarts.ts';
import type { Backend } from '../../store/backend.ts';
import { accessOf, distinctAccounts, type Clouds } from '../cloud/clouds.ts';
import { checkCreations, inspects } from './create-checks.ts';
import { guardFixedIps } from './fixed-ips.ts';
import type { HookOptions } from './hooks.ts';
import { findDroppedKept } from './kept.ts';
import { warnOfEmulation } from './lifecycle-check.ts';
import { MoveFinder } from './moves.ts';
import { checkQuotas } from './quota-check.ts';
import type { PruneOptions, Removal, RemovalPlanner } from './removals.ts';
import { RollPlanner, type RollOptions } from './roll.ts';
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

/** An emulated machine cannot be connected to, so an emulated run knows nothing of deploys, probes or hooks. */
function withoutDeploys({ specs, prerequisites }: Wanted): Wanted {
  return {
    specs: specs.map((spec) => ({
      ...spec,
      route: spec.deployment ? routeOfDeploy(spec.deployment) : spec.route,
      deployment: undefined,
      lifecycle: undefined,
      awaitsPlaybooks: undefined,
    })),
    prerequisites,
  };
}

/** Drafts what makes the cloud match a selection: its creates, updates, replacements and prunes. */
export class CreationPlanner {
  private readonly backend: Backend;
  private readonly clouds: Clouds;
  private readonly removals: RemovalPlanner;

  constructor(backend: Backend, clouds: Clouds, removals: RemovalPlanner) {
    this.backend = backend;
    this.clouds = clouds;
    this.removals = removals;
  }

  /** `destructions` are the destroys that a retry takes up in the same plan. */
  async draft(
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
    const map = { specs, mapId, listings: knowledge.listings };
    const roll = new RollPlanner({ backend, clouds }, map, removals, options);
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
    if (options.hard) removal = await this.removals.allBut(map, knowledge);
    else if (inspects(options)) removal = await this.removals.strays(map, knowledge, options);
    if (!options.prune && !options.hard) return removal;
    const kept = await findDroppedKept(map, knowledge, this.backend.store, this.clouds);
    const warnings = [...removal.warnings, ...kept.warnings];
    return { ...removal, actions: [...removal.actions, ...kept.actions], warnings };
  }
}
