import { subscribe } from '../../client/events.ts';
import { RECONCILE_PATH, switchPath } from '../../client/reconcile.ts';
import { runPath, startRun } from '../../client/runs.ts';
import type {
  CloudNode,
  ReconciledMap,
  Run as RunJson,
  RunMachine as MachineJson,
} from '../../client/types.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import type { HistoryEntry, Recorded } from '../../app/runs/history.ts';
import type { LogPage } from '../../app/runs/logs.ts';
import type { Run, RunSummary } from '../../store/records/run-state.ts';
import type { PlanView } from '../../app/api/plan.ts';
import { badInput } from '../exit.ts';
import type {
  EventQuery,
  EventReader,
  InventoryQuery,
  Listing,
  ListRequest,
  LogReader,
  Owner,
  Proposal,
  Request,
  Service,
} from '../service.ts';
import { skippedListing } from '../service.ts';
import type { Server } from '../settings.ts';
import { sayWarning } from '../streams.ts';
import { RemoteDaemon, hasStatus } from './daemon.ts';
import { decodeMachine, decodeNode, decodeRun, decodeSummary, type SummaryJson } from './decode.ts';
import { remoteInventory } from './inventory.ts';
import { RemoteRequest } from './request.ts';
import { RemoteRun } from './run.ts';

type PlanJson = PlanView & { digest: string; diagnostics: Diagnostic[] };

interface ProvidersJson {
  providers: { name: string; driver: string; usable: boolean }[];
}

interface ProfilesJson {
  profiles: { name: string; settings: { provider?: unknown } }[];
}

interface MachinesJson {
  machines: (CloudNode & { driver: string; providers: string[] })[];
  problems: ({ message: string } & Owner)[];
}

/** Has a daemon do the work, with its providers and its store. */
export class RemoteService implements Service {
  private readonly daemon: RemoteDaemon;

  constructor(server: Server, token: string | undefined) {
    this.daemon = new RemoteDaemon(server, token);
  }

  async propose<T>(request: Request, use: (proposal: Proposal) => Promise<T>): Promise<T> {
    const daemon = this.daemon;
    const { keys = {}, showDeployArgs, inspect, ...postable } = request;
    if (request.action === 'create') {
      if (Object.keys(keys).length > 0) daemon.refuse('-L, -k or --script-args');
      if (showDeployArgs) daemon.refuse('--show-deploy-args');
    }
    const remote = new RemoteRequest(postable);
    const { plan, digest } = await this.dryRun(remote, inspect);
    return use({
      plan,
      async start({ isReliedOn }) {
        const body = { ...remote.body, plan_digest: isReliedOn ? digest : undefined };
        const starting = startRun(daemon.connection, body).catch(remote.explain);
        const run: RunJson & { warnings?: string[] } = await starting.catch(daemon.explain);
        // The daemon has planned afresh, and may now do less than was shown.
        const told = new Set(plan.warnings);
        for (const warning of run.warnings ?? []) if (!told.has(warning)) sayWarning(warning);
        return new RemoteRun(daemon, run);
      },
    });
  }

  async list({ map, deploy, mapId, withSkipped }: ListRequest): Promise<Listing[]> {
    const plan = map === undefined ? undefined : await this.planOf({ map, deploy, mapId });
    const [{ usable, skipped }, { machines, problems }] = await Promise.all([
      this.providers(),
      this.get<MachinesJson>('v1/machines'),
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
        machines: reached.map(decodeNode),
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

  inventory(query: InventoryQuery): Promise<string> {
    return remoteInventory(this.daemon, query);
  }

  async calls() {
    const { RemoteCalls } = await import('./calls.ts');
    return new RemoteCalls(this.daemon);
  }

  async runs(): Promise<Recorded<RunSummary>[]> {
    const runs: SummaryJson[] = [];
    for (let after = ''; ;) {
      const page = await this.get<{ runs: SummaryJson[]; next: string | null }>(
        `v1/runs?limit=1000${after}`,
      );
      runs.push(...page.runs);
      if (page.next === null) return runs.map(decodeSummary);
      after = `&after=${encodeURIComponent(page.next)}`;
    }
  }

  async run(id: string): Promise<Recorded<Run> | undefined> {
    try {
      return decodeRun(await this.daemon.ask<RunJson>({ path: runPath(id) }));
    } catch (error) {
      return hasStatus(error, 404) ? undefined : this.daemon.explain(error);
    }
  }

  async story(name: string): Promise<HistoryEntry[]> {
    const { history } = await this.get<{ history: { run: SummaryJson; machine: MachineJson }[] }>(
      `v1/machines/${encodeURIComponent(name)}/history`,
    );
    return history.map(({ run, machine }) => ({
      run: decodeSummary(run),
      machine: decodeMachine(name, machine),
    }));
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

  /** A daemon runs only with files that have no errors, so a driver that nothing uses is missing. */
  private async providers(): Promise<Record<'usable' | 'skipped', Owner[]>> {
    const { providers } = await this.get<ProvidersJson>('v1/providers');
    const ownerOf = ({ name, driver }: (typeof providers)[number]) => ({ provider: name, driver });
    const usable = providers.filter((one) => one.usable).map(ownerOf);
    const drivers = new Set(usable.map(({ driver }) => driver));
    const skipped = providers.filter(({ driver }) => driver && !drivers.has(driver)).map(ownerOf);
    return { usable, skipped };
  }

  private async dryRun(request: RemoteRequest, inspect = false) {
    const { digest, diagnostics, ...plan } = await this.daemon
      .ask<PlanJson>({ path: 'v1/runs', body: { ...request.body, dry_run: true, inspect } })
      .catch(request.explain)
      .catch(this.daemon.explain);
    request.report(diagnostics);
    return { plan, digest };
  }

  /** Only the daemon can read a map. The plan to destroy it lists each machine, and checks least. */
  private async planOf(source: Pick<Request, 'map' | 'deploy' | 'mapId'>) {
    const request = new RemoteRequest({ ...source, action: 'destroy', names: [], parallel: true });
    return (await this.dryRun(request)).plan;
  }
}
