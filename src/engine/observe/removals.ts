import type { Backend } from '../../store/backend.ts';
import type { DestroyOptions, MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Resource } from '../../drivers/contract/resources.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { findAddress } from '../../drivers/kit/addresses.ts';
import { NAME_TAKEN } from '../../plan/blocked.ts';
import { planDestruction, type DestroyTarget } from '../../plan/destroy.ts';
import { lookUpMachine, type Knowledge } from '../../plan/knowledge.ts';
import { machineKey, targetOf, type Action, type Plan, type Target } from '../../plan/plan.ts';
import { gathered, someOf } from '../../base/wording.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { withinScope } from '../../base/scope.ts';
import { RefusedError } from '../../base/refused.ts';
import { findClaimants, type ClaimantOf } from './claims.ts';
import { DestroyOptionsReader } from './destroy-options.ts';
import type { MapAtHand } from './minion-files.ts';
import { NameSearch } from './named.ts';
import { findRemains, type TornDownMap } from './remains.ts';
import { mayHave } from './scope-check.ts';
import { findSpared } from './spared.ts';
import { findStrays, findUnlisted, refuseUncertain, type MapFacts } from './strays.ts';
import { survey } from './survey.ts';

const MAY_BE_STRAY = 'Left alone, since it cannot be told whether the map has dropped it.';

/** Each of the names is a word that `parseQuery` reads. */
export type DestroyRequest =
  | ({ specs: MachineSpec[] } & MapAtHand)
  | { names: string[]; profile?: string };

export interface PruneOptions {
  /** Like each of the remedies, it implies `inspect`. */
  prune?: boolean;
  /** Refuses a plan that destroys or rebuilds more machines. */
  maxDestroy?: number;
  /** A person sees the plan before it runs. Without that or `maxDestroy`, a large prune is refused. */
  isReviewed?: boolean;
  /** The map is a declared one, which prunes only what it can show to be its own. */
  isDeclared?: boolean;
}

/** What becomes of the machines that a map does not list. */
export type Removal = Pick<
  Plan,
  'actions' | 'notedMachines' | 'hasGaps' | 'unread' | 'spared' | 'doubt' | 'mayBeCopy' | 'warnings'
>;

/** Plans every destroy: by name, of a map, of a hard map, and of pruning. Changes nothing. */
export class RemovalPlanner {
  private readonly backend: Backend;
  private readonly clouds: Clouds;
  private readonly options: DestroyOptionsReader;

  constructor(backend: Backend, clouds: Clouds) {
    this.backend = backend;
    this.clouds = clouds;
    this.options = new DestroyOptionsReader(clouds);
  }

  async ofMap(specs: MachineSpec[], flags: DestroyOptions): Promise<Plan> {
    const knowledge = await this.survey(specs);
    const actions = specs.map(async (spec) => {
      const options = { ...spec.onDestroy, ...flags };
      const addresses = options.releaseAddresses ? await this.addressesLeftBy(spec, knowledge) : [];
      const toDestroy = { target: targetOf(spec), options, addresses, mapId: spec.mapId ?? null };
      return this.destructionOfListed(
        { ...toDestroy, reason: 'The map lists it.' },
        knowledge,
        spec,
      );
    });
    return {
      action: 'destroy',
      mapId: specs[0]?.mapId,
      actions: await Promise.all(actions),
      warnings: [],
    };
  }

  /** The first warning tells of a gap, if there is one. */
  async ofDeclared(map: TornDownMap): Promise<Plan> {
    const { mapId, specs } = map;
    const { knowledge, remains, spared, gaps } = await findRemains(this.backend, this.clouds, map);
    const entries = new Map(specs.map((spec) => [machineKey(spec), spec]));
    const actions = remains.map(async ({ target, location }) => {
      const spec = entries.get(machineKey(target));
      const toDestroy = { target, location, mapId, options: { ...spec?.onDestroy } };
      const own = this.underOwnAlias({ ...toDestroy, reason: 'Its map is torn down.' }, knowledge);
      return this.destructionOfListed(own, knowledge, spec);
    });
    const isLeft = (action: Action) =>
      action.kind === 'blocked' ? action.failure !== NAME_TAKEN : action.kind !== 'absent';
    const left = (await Promise.all(actions)).filter(isLeft);
    return {
      action: 'destroy',
      mapId,
      actions: left,
      spared,
      hasGaps: gaps.length > 0,
      warnings: gaps,
    };
  }

  async byName(names: string[], profile: string | undefined, flags: DestroyOptions): Promise<Plan> {
    const search = new NameSearch(this.clouds.configuration, names, profile);
    const knowledge = await this.survey(search.targets);
    const planned: Action[] = [];
    const unmatched: string[] = [];
    for (const [word, toDestroy] of search.resolve(knowledge, flags)) {
      const own = await Promise.all(
        toDestroy.map((one) =>
          this.destructionOfListed(this.underOwnAlias(one, knowledge), knowledge),
        ),
      );
      // A stranger's machine is answered for as one that does not exist.
      const seen = own.filter((one) => one.kind !== 'blocked' || one.failure !== NAME_TAKEN);
      planned.push(...seen);
      if (seen.every(({ kind }) => kind === 'absent')) unmatched.push(word);
    }

    const actions = withoutRepeats(planned);
    const where = profile === undefined ? '' : ` at the provider of the profile "${profile}"`;
    const within = withinScope(this.clouds.scope);
    const warnings =
      unmatched.length > 0 ? [`No machine${within}${where} is named ${someOf(unmatched)}.`] : [];
    for (const { problem, isUntried } of knowledge.listings.values()) {
      if (problem && isUntried && actions.every(({ kind }) => kind !== 'blocked'))
        warnings.push(problem);
    }
    return { action: 'destroy', actions, unmatched, warnings };
  }

  /** Plans again the destroys that a finished run has left undone. */
  async again(toDestroy: DestroyTarget[]): Promise<Action[]> {
    const knowledge = await this.survey(toDestroy.map(({ target }) => target));
    return Promise.all(toDestroy.map((one) => this.destructionOfListed(one, knowledge)));
  }

  checkHardMapAllowed(): void {
    const { main, unusableProviders } = this.clouds.configuration;
    if (!main.enableHardMaps) {
      throw new RefusedError(
        'request',
        '--hard destroys every machine that the map does not list. To allow that, set ' +
          '"enable_hard_maps: True" in the main cloud file.',
      );
    }
    if (unusableProviders.length > 0) {
      const aliases = unusableProviders.map(({ alias }) => `"${alias}"`).join(', ');
      throw new RefusedError(
        'request',
        `--hard must see every provider, and cannot use ${aliases}. Fix or remove that entry.`,
      );
    }
  }

  async allBut(selection: MapFacts, knowledge: Knowledge): Promise<Removal> {
    const { configuration } = this.clouds;
    const claimantOf = await this.claimantsBeyond(selection, knowledge);
    const { strays, warnings } = findUnlisted(selection, configuration, knowledge, claimantOf);
    const reason = 'The hard map does not list it.';
    const actions = strays
      .map(({ target, location }) =>
        this.underOwnAlias({ target, location, options: {}, reason }, knowledge),
      )
      .map((toDestroy) => this.destruction(toDestroy, knowledge));
    return { actions, warnings };
  }

  /** Without `prune`, they are only told of. */
  async strays(selection: MapFacts, knowledge: Knowledge, options: PruneOptions): Promise<Removal> {
    const { prune, maxDestroy, isReviewed, isDeclared } = options;
    const { configuration } = this.clouds;
    const { mapId, specs } = selection;
    const claimantOf = await this.claimantsBeyond(selection, knowledge);
    const spared =
      isDeclared && mapId !== undefined
        ? await findSpared(this.backend.store, configuration, { mapId, specs }, knowledge)
        : undefined;
    const search = findStrays(selection, configuration, knowledge, { claimantOf, spared });
    if (prune) refuseUncertain(search);
    const excess = prune && maxDestroy === undefined ? search.excess : undefined;
    if (excess && !isReviewed) throw new RefusedError('request', `${excess} Nothing was changed.`);

    const reason = 'The map no longer lists it.';
    const toDestroy = search.strays.map(({ target, location, found }) => ({
      ...this.underOwnAlias({ target, location, options: {}, reason }, knowledge),
      found,
    }));
    const pruning = (one: DestroyTarget): Action => {
      const action = this.destruction(one, knowledge);
      return action.kind === 'destroy' ? { ...action, ofMap: selection.mapId } : action;
    };
    const gaps = search.gaps.map(
      (gap) => `The map may have machines that it no longer lists. ${gap}`,
    );
    const unread = gathered(
      search.unread.map(({ found }) => [found.name, `${MAY_BE_STRAY} ${found.unreachable}`]),
    );
    const doubt = search.doubt && `--prune would be refused. ${search.doubt}`;
    return {
      actions: prune ? toDestroy.map(pruning) : [],
      notedMachines: prune ? [] : toDestroy,
      // A prune goes on with the machines that it can see, but its plan is not the whole story.
      hasGaps: gaps.length > 0 || (prune === true && unread.length > 0),
      unread: search.unread.map(({ target }) => machineKey(target)),
      ...(spared && { spared: [...spared].map(({ name }) => name) }),
      doubt: search.doubt,
      mayBeCopy: search.mayBeCopy,
      warnings: [...gaps, ...unread, ...search.warnings, doubt, excess].filter(
        (one) => one !== undefined,
      ),
    };
  }

  private claimantsBeyond({ specs }: MapFacts, { listings }: Knowledge): Promise<ClaimantOf> {
    const listed = new Set(specs.map(machineKey));
    const others = [...listings].flatMap(([account, { machines }]) =>
      [...machines].flatMap(([name, found]) =>
        listed.has(machineKey({ account, name })) ? [] : found,
      ),
    );
    return findClaimants(this.backend.store, others);
  }

  private survey(targets: Target[]): Promise<Knowledge> {
    return survey(this.backend, this.clouds, { goal: 'destroy', targets });
  }

  /** Aliases often share an account. A machine is shown and reached under its profile's alias. */
  private underOwnAlias(toDestroy: DestroyTarget, knowledge: Knowledge): DestroyTarget {
    const { found } = lookUpMachine(knowledge, toDestroy.target, toDestroy.location);
    const provider = found && this.profileOf(found)?.provider;
    if (provider?.account !== toDestroy.target.account) return toDestroy;
    return { ...toDestroy, target: { ...toDestroy.target, provider: provider.alias } };
  }

  /** `spec` is the machine's entry in the map that is being destroyed. */
  private destruction(toDestroy: DestroyTarget, knowledge: Knowledge, spec?: MachineSpec): Action {
    const { target, location } = toDestroy;
    const { found } = lookUpMachine(knowledge, target, location);
    const withdrawn = found && this.options.withdrawn(target, found, spec);
    const options = { ...withdrawn, ...toDestroy.options };
    return planDestruction({ ...toDestroy, options }, knowledge, (machine) =>
      this.options.ofProfile(target, machine),
    );
  }

  /** Plans the destroy of a machine that a map may still list, and so may object to. */
  private async destructionOfListed(
    toDestroy: DestroyTarget,
    knowledge: Knowledge,
    spec?: MachineSpec,
  ): Promise<Action> {
    const action = this.destruction(toDestroy, knowledge, spec);
    if (action.kind !== 'destroy' || !action.found) return action;
    const refusal = await this.options.objection(toDestroy.target, action.found, spec);
    return refusal ? this.destruction({ ...toDestroy, refusal }, knowledge, spec) : action;
  }

  private profileOf({ profile }: Machine) {
    return profile === undefined ? undefined : this.clouds.configuration.describeProfile(profile);
  }

  /** A machine that is already gone no longer says which addresses it had, but the map does. */
  private async addressesLeftBy(spec: MachineSpec, knowledge: Knowledge): Promise<Resource[]> {
    const { found, failure } = lookUpMachine(knowledge, spec);
    if (found || failure) return [];
    try {
      const { resources } = await this.clouds.driverFor(spec);
      const addresses = await Promise.all(
        spec.addresses.map((need) => findAddress(resources, need, { likelyAbsent: true })),
      );
      const unused = addresses.filter((one): one is Resource => one?.users.length === 0);
      const listing = knowledge.listings.get(spec.account);
      if (!this.clouds.scope?.maps || !listing) return unused;
      const scoped = {
        store: this.backend.store,
        clouds: this.clouds,
        account: spec.account,
        listing,
      };
      const areOwn = await Promise.all(unused.map((one) => mayHave(scoped, spec, one)));
      return unused.filter((_, index) => areOwn[index]);
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      throw new RefusedError('cloud', `Cannot read the addresses to release: ${error.message}`);
    }
  }
}

/** Two words, such as a name and an id, may mean one machine. */
function withoutRepeats(actions: Action[]): Action[] {
  const keyOf = (action: Action) =>
    action.kind === 'destroy' && action.found
      ? `${machineKey(action.target)}/${action.found.id}`
      : action;
  return [...new Map(actions.map((action) => [keyOf(action), action])).values()];
}
