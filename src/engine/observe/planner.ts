import type { Backend } from '../../store/backend.ts';
import type { Selection } from '../../config/model/selection.ts';
import { formatDiagnostic } from '../../base/diagnostic.ts';
import type { Playbook } from '../../config/model/playbook.ts';
import type { DestroyOptions, MachineSpec } from '../../config/model/spec.ts';
import { planAdoptions } from '../../plan/adopt.ts';
import { findReferred, endsInDeploy, planCreations, type Wanted } from '../../plan/create.ts';
import type { Remedies } from '../../plan/drift.ts';
import type { Knowledge } from '../../plan/knowledge.ts';
import type { Action, Plan } from '../../plan/plan.ts';
import { accessOf, distinctAccounts, type Clouds } from '../cloud/clouds.ts';
import { RefusedError } from '../../base/refused.ts';
import { withBriefListings } from './brief-listings.ts';
import { describeDroppedKept } from './kept.ts';
import { checkNames } from './name-check.ts';
import { checkQuotas } from './quota-check.ts';
import {
  RemovalPlanner,
  type DestroyRequest,
  type PruneOptions,
  type Removal,
} from './removals.ts';
import type { UnfinishedWork } from './retry.ts';
import { checkPrunable, idOfWholeMap, type MapFacts } from './strays.ts';
import { survey } from './survey.ts';

export interface CreateOptions extends Remedies, PruneOptions {
  hard?: boolean;
  /** Compares the machines that exist, and finds those that the map no longer lists. */
  inspect?: boolean;
}

const ADOPTING_WITHOUT_ID =
  'The map has no id, so its machines are marked as belonging to no map, and --prune cannot ' +
  'find them. A line "# cloudctl-map: ID" gives it one.';

const TAKING_WITHOUT_ID =
  '--from-map moves machines to this map, which has no id. Give it a line "# cloudctl-map: ID", ' +
  'or use --map-id.';

/** A rehearsal has no machine to connect to, so its runs know nothing of deploys. */
function withoutDeploys({ specs, prerequisites }: Wanted): Wanted {
  return { specs: specs.map((spec) => ({ ...spec, deployment: undefined })), prerequisites };
}

/** Reads the cloud and the store, and has the pure functions of plan/ decide. Changes nothing. */
export class Planner {
  private readonly backend: Backend;
  private readonly clouds: Clouds;
  private readonly removals: RemovalPlanner;

  constructor(backend: Backend, clouds: Clouds) {
    this.backend = backend;
    this.clouds = clouds;
    this.removals = new RemovalPlanner(backend, clouds);
  }

  async create(selection: Wanted & MapFacts, options: CreateOptions = {}): Promise<Plan> {
    const { configuration, isRehearsal } = this.clouds;
    const { hard, update, replace, prune, start } = options;
    const inspects = Boolean(options.inspect || update || replace || prune || start);
    if (hard) this.removals.checkHardMapAllowed();
    if (prune) checkPrunable(selection, configuration);

    const wanted = isRehearsal ? withoutDeploys(selection) : selection;
    const { specs, prerequisites } = wanted;
    const listsAll = hard || (inspects && idOfWholeMap(selection) !== undefined);
    const others = listsAll ? distinctAccounts(configuration.providers).map(accessOf) : [];
    // A run that only tells of unlisted machines does not wait for a provider that is down.
    const mustSeeAll = hard || prune || options.inspect;
    const knowledge = await survey(this.backend, this.clouds, {
      goal: 'create',
      targets: [...specs, ...prerequisites],
      alsoList: mustSeeAll ? others : [],
    });
    knowledge.listings = await withBriefListings(this.clouds, knowledge.listings, others);
    let removal: Removal = { actions: [], warnings: [] };
    if (hard) removal = this.removals.allBut(selection, knowledge);
    else if (inspects) removal = this.removals.strays(selection, knowledge, options);
    const kept = prune ? await describeDroppedKept(selection, knowledge, this.clouds) : [];

    const planned = await checkNames(this.clouds, planCreations(wanted, knowledge), knowledge);
    const inspected = inspects
      ? await this.inspect(planned.actions, wanted, knowledge, options)
      : { ...planned, warnings: [] };
    const { actions, warnings } = await this.checkDeploys(inspected.actions);
    const missing = actions.flatMap((one) => (one.kind === 'create' && !one.found ? one.spec : []));
    // A rehearsal's quotas are made up.
    const headroom = await checkQuotas(this.clouds, missing, inspects && !isRehearsal);
    return {
      ...removal,
      action: 'create',
      mapId: selection.mapId,
      mends: Boolean(update || replace || prune),
      ...(replace && { replaces: true }),
      replaceBatch: configuration.main.replaceBatch,
      actions: [...actions, ...removal.actions],
      quotas: headroom.quotas,
      warnings: [
        ...removal.warnings,
        ...kept,
        ...planned.warnings,
        ...inspected.warnings,
        ...warnings,
        ...headroom.warnings,
      ],
      referred: findReferred(actions, prerequisites, knowledge),
    };
  }

  async adopt({ specs, mapId }: Selection, fromMap?: string): Promise<Plan> {
    if (fromMap !== undefined && mapId === undefined) {
      throw new RefusedError('request', TAKING_WITHOUT_ID);
    }
    const knowledge = await survey(this.backend, this.clouds, { goal: 'create', targets: specs });
    const marking = new Set<string>();
    for (const [account, spec] of new Map(specs.map((one) => [one.account, one]))) {
      // A driver that does not open has failed its listing, which blocks its machines.
      const driver = await this.clouds.driverFor(spec).catch(() => undefined);
      if (driver?.drift) marking.add(account);
    }
    const canMark = ({ account }: MachineSpec) => marking.has(account);
    const warnings = mapId === undefined ? [ADOPTING_WITHOUT_ID] : [];
    return {
      action: 'adopt',
      mapId,
      warnings,
      ...planAdoptions(specs, knowledge, { fromMap, canMark }),
    };
  }

  destroy(request: DestroyRequest, flags: DestroyOptions): Promise<Plan> {
    return 'specs' in request
      ? this.removals.ofMap(request.specs, flags)
      : this.removals.byName(request.names, request.profile, flags);
  }

  async retry({ action, selection, toDestroy, warnings }: UnfinishedWork): Promise<Plan> {
    const [creating, destructions] = await Promise.all([
      this.create({ ...selection, diagnostics: [] }),
      this.removals.again(toDestroy),
    ]);
    const actions = [...creating.actions, ...destructions];
    return { ...creating, action, actions, warnings: [...warnings, ...creating.warnings] };
  }

  /** Refuses playbooks that this process could not run. A rehearsal needs no Ansible. */
  async checkPlaybooks(playbooks: Playbook[], specs: MachineSpec[]): Promise<void> {
    const { configuration, isRehearsal } = this.clouds;
    const { problemsOf } = await import('../../ansible/playbooks/installation.ts');
    const problems = isRehearsal ? [] : await problemsOf(playbooks);
    const faults = configuration
      .checkInventory(specs)
      .filter(({ severity }) => severity === 'error');
    const messages = [...faults.map(formatDiagnostic), ...problems.map(({ message }) => message)];
    if (messages.length === 0) return;
    const advice = 'Nothing was created. --no-playbooks creates the machines alone.';
    throw new RefusedError('request', [...messages, advice].join('\n'));
  }

  private async inspect(
    actions: Action[],
    wanted: Wanted,
    knowledge: Knowledge,
    allowed: Remedies,
  ) {
    const { inspect } = await import('./inspect.ts');
    return inspect(actions, { clouds: this.clouds, wanted, knowledge, allowed });
  }

  private async checkDeploys(actions: Action[]) {
    if (!actions.some(endsInDeploy)) return { actions, warnings: [] };
    const { checkDeploys } = await import('./deploy-check.ts');
    return checkDeploys(this.backend.store, actions);
  }
}
