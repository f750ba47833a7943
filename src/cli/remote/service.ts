import type { HistoryEntryView, NodeView, RunSummaryView, RunView } from '../../app/api/run.ts';
import {
  skippedListing,
  type ListRequest,
  type Owner,
  type ProviderListing,
} from '../../app/providers.ts';
import type { Review } from '../../app/review/review.ts';
import type { PlanRequest } from '../../app/runs/request.ts';
import { subscribe } from '../../client/events.ts';
import { auditPath } from '../../client/audit.ts';
import { inventoryPath, RECONCILE_PATH, switchPath } from '../../client/paths.ts';
import { runPath, startRun } from '../../client/runs.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import type { LogPage } from '../../app/runs/logs.ts';
import type { PlanView } from '../../app/api/plan.ts';
import type { ReconciledMap } from '../../client/types.ts';
import { badInput } from '../exit.ts';
import type {
  AuditReader,
  EventQuery,
  EventReader,
  InventoryQuery,
  LogReader,
  Proposal,
  Service,
} from '../service.ts';
import type { Server } from '../settings.ts';
import { sayWarning } from '../streams.ts';
import { RemoteDaemon, hasStatus } from './daemon.ts';
import { RemoteRequest } from './request.ts';
import { RemoteRun } from './run.ts';

/** Common proxies refuse a request line of more than 8 KiB. */
const LONGEST_QUERY = 6000;

type PlanJson = PlanView & { digest: string; review?: Review; diagnostics: Diagnostic[] };

interface ProvidersJson {
  providers: { name: string; driver: string; usable: boolean }[];
}

interface ProfilesJson {
  profiles: { name: string; settings: { provider?: unknown } }[];
}

interface MachinesJson {
  machines: (NodeView & { driver: string; providers: string[] })[];
  problems: ({ message: string } & Owner)[];
}

/** Has a daemon do the work, with its providers and its store. */
export class RemoteService implements Service {
  private readonly daemon: RemoteDaemon;

  constructor(server: Server, token: string | undefined) {
    this.daemon = new RemoteDaemon(server, token);
  }

  async propose<T>(request: PlanRequest, use: (proposal: Proposal) => Promise<T>): Promise<T> {
    const { daemon } = this;
    const { keys = {}, dry_run, review: withReview, show_deploy_args, ...postable } = request;
    // The daemon knows a reviewed plan by its digest.
    delete postable.is_reviewed;
    if (request.action === 'create') {
      if (Object.keys(keys).length > 0) daemon.refuse('-L, -k or --script-args');
      if (show_deploy_args) daemon.refuse('--show-deploy-args');
    }
    const remote = new RemoteRequest(postable);
    const { plan, digest, review } = await this.dryRun(remote, dry_run, withReview);
    /** A saved plan that no longer holds is bad input, however late that shows. */
    const explainConflict = (error: unknown): never => {
      throw withReview && hasStatus(error, 409) ? badInput(error.message) : error;
    };
    return use({
      plan,
      review,
      async start({ isReliedOn }) {
        const body = { ...remote.body, plan_digest: isReliedOn ? digest : undefined };
        const starting = startRun(daemon.connection, body)
          .catch(remote.explain)
          .catch(explainConflict);
        const run: RunView & { warnings?: string[] } = await starting.catch(daemon.explain);
        // The daemon has planned afresh, and may now do less than was shown.
        const told = new Set(plan.warnings);
        for (const warning of run.warnings ?? []) if (!told.has(warning)) sayWarning(warning);
        return new RemoteRun(daemon, run);
      },
    });
  }

  async list(request: ListRequest): Promise<ProviderListing[]> {
    const { map, withSkipped } = request;
    const plan = map === undefined ? undefined : await this.planOf(map, request);
    const addressesOf = request.addressesOf ?? plan?.actions.map(({ name }) => name);
    const [{ usable, skipped }, { machines, problems }] = await Promise.all([
      this.providers(),
      this.machines(addressesOf),
    ]);

    const listed = usable.flatMap(({ provider, driver }) => {
      const isOwn = (one: Owner) => one.provider === provider && one.driver === driver;
      const names = plan?.actions.filter(isOwn).map(({ name }) => name);
      if (names?.length === 0) return [];
      const reached = machines.filter(
        (one) => one.driver === driver && one.providers.includes(provider),
      );
      return {
        provider,
        driver,
        account: `${reached[0]?.providers[0] ?? provider}:${driver}`,
        machines: reached,
        problems: problems.filter(isOwn).map(({ message }) => message),
        wanted: names,
        mapId: plan?.map_id ?? undefined,
      };
    });
    return withSkipped ? [...listed, ...skipped.map(skippedListing)] : listed;
  }

  async configured() {
    const [{ usable: providers }, shown] = await Promise.all([
      this.providers(),
      this.get<ProfilesJson>('v1/profiles'),
    ]);
    const profiles = shown.profiles.flatMap(({ name, settings }) => {
      const owner = providers.find(
        ({ provider, driver }) =>
          settings.provider === provider || settings.provider === `${provider}:${driver}`,
      );
      return owner ? { name, ...owner } : [];
    });
    return { providers, profiles };
  }

  async inventory(query: InventoryQuery): Promise<string> {
    const { map, format } = query;
    const request = new RemoteRequest({ map_file: map });
    if (request.body.map !== undefined) {
      throw badInput(
        `A daemon gives the inventory only of a map that it holds, and ${map} is a file of this machine. Name one of the daemon's maps, with no slash or extension.`,
      );
    }
    const type = format === 'json' ? 'application/json' : 'text/plain';
    return this.daemon.connection
      .text({ path: inventoryPath(query), retryMs: 0, silenceMs: Infinity }, type)
      .catch(request.explain)
      .catch(this.daemon.explain);
  }

  async calls() {
    const { RemoteCalls } = await import('./calls.ts');
    return new RemoteCalls(this.daemon);
  }

  async runs(): Promise<RunSummaryView[]> {
    const runs: RunSummaryView[] = [];
    for (let after = ''; ;) {
      const page = await this.get<{ runs: RunSummaryView[]; next: string | null }>(
        `v1/runs?limit=1000${after}`,
      );
      runs.push(...page.runs);
      if (page.next === null) return runs;
      after = `&after=${encodeURIComponent(page.next)}`;
    }
  }

  async run(id: string): Promise<RunView | undefined> {
    try {
      return await this.daemon.ask<RunView>({ path: runPath(id) });
    } catch (error) {
      return hasStatus(error, 404) ? undefined : this.daemon.explain(error);
    }
  }

  async history(name: string): Promise<HistoryEntryView[]> {
    const path = `v1/machines/${encodeURIComponent(name)}/history`;
    return (await this.get<{ history: HistoryEntryView[] }>(path)).history;
  }

  withAudit<T>(use: (read: AuditReader) => Promise<T>): Promise<T> {
    return use((query) => this.get(auditPath(query)));
  }

  async reconciledMaps(): Promise<ReconciledMap[]> {
    return (await this.get<{ maps: ReconciledMap[] }>(RECONCILE_PATH)).maps;
  }

  async switchReconciling(name: string, action: 'pause' | 'resume'): Promise<ReconciledMap> {
    try {
      return await this.daemon.connection.json({ path: switchPath(name, action), body: {} });
    } catch (error) {
      if (hasStatus(error, 404)) throw badInput(error.message);
      return this.daemon.explain(error);
    }
  }

  withLog<T>(name: string, use: (read: LogReader) => Promise<T>): Promise<T> {
    return use(async ({ run, from = 0 }) => {
      const query = new URLSearchParams({ from: String(from), ...(run && { run }) });
      const path = `v1/machines/${encodeURIComponent(name)}/logs?${query.toString()}`;
      try {
        return await this.daemon.ask<LogPage>({ path });
      } catch (error) {
        return hasStatus(error, 404) ? undefined : this.daemon.explain(error);
      }
    });
  }

  async events(query: EventQuery, reader: EventReader): Promise<void> {
    const events = subscribe(this.daemon.connection, {
      ...query,
      firstRetryMs: 0,
      onOpen: () => reader.opened(),
      onGap: ({ after }) => reader.gap(after),
    });
    try {
      for await (const event of events) {
        if (!(await reader.read([event]))) return;
      }
    } catch (error) {
      if (!query.signal.aborted) this.daemon.explain(error);
    }
  }

  private get<Answer>(path: string): Promise<Answer> {
    return this.daemon.ask<Answer>({ path }).catch(this.daemon.explain);
  }

  /**
   * The daemon reads the addresses of every machine if the names are too many for a URL, or if it is
   * too old to know the parameter.
   */
  private async machines(addressesOf?: string[]): Promise<MachinesJson> {
    const names = addressesOf?.map(encodeURIComponent).join();
    if (names !== undefined && names.length <= LONGEST_QUERY) {
      try {
        return await this.daemon.ask<MachinesJson>({ path: `v1/machines?addresses_of=${names}` });
      } catch (error) {
        if (!hasStatus(error, 400)) this.daemon.explain(error);
      }
    }
    return this.get<MachinesJson>('v1/machines');
  }

  /** A daemon runs only with files that have no errors, so a driver that nothing uses is missing. */
  private async providers(): Promise<Record<'usable' | 'skipped', Owner[]>> {
    const { providers } = await this.get<ProvidersJson>('v1/providers');
    const ownerOf = ({ name, driver }: (typeof providers)[number]) => ({ provider: name, driver });
    const usable = providers.filter((one) => one.usable).map(ownerOf);
    const drivers = new Set(usable.map(({ driver }) => driver));
    const skipped = providers.filter(({ driver }) => driver && !drivers.has(driver)).map(ownerOf);
    return { usable, skipped };
  }

  private async dryRun(request: RemoteRequest, inspect = false, withReview?: boolean) {
    const body = { ...request.body, dry_run: true, inspect, review: withReview };
    const { digest, review, diagnostics, ...plan } = await this.daemon
      .ask<PlanJson>({ path: 'v1/runs', body })
      .catch(request.explain)
      .catch(this.daemon.explain);
    request.report(diagnostics);
    return { plan, digest, review };
  }

  /** Only the daemon can read a map. The plan to destroy it lists each machine, and checks least. */
  private async planOf(map: string, { mapId, names = [] }: ListRequest) {
    const part = names.length > 0 && { names };
    const request = new RemoteRequest({ action: 'destroy', map_file: map, map_id: mapId, ...part });
    return (await this.dryRun(request)).plan;
  }
}
