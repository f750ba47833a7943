import { planView } from '../../app/api/plan.ts';
import { localCaller } from '../../app/audit/local-caller.ts';
import type { ReadingOptions } from '../../app/machines/query.ts';
import {
  describeConfigured,
  listsFromStore,
  ownerOf,
  type ListRequest,
  type ListedNode,
  type Owner,
  type ProviderListing,
} from '../../app/providers.ts';
import {
  describeHistory,
  describeRun,
  describeRuns,
  type HistorySource,
} from '../../app/runs/history.ts';
import { readLog } from '../../app/runs/logs.ts';
import { checkRequest, type PlanRequest } from '../../app/runs/request.ts';
import type { Runtime } from '../../app/runtime.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { reportDiagnostics, explainRefusal } from '../diagnostics.ts';
import type {
  AuditReader,
  EventQuery,
  EventReader,
  InventoryQuery,
  LogReader,
  Proposal,
  Service,
} from '../service.ts';
import {
  logCall,
  sealKeyFileOf,
  withCloud,
  withStore,
  withStoreAtHand,
  type Workspace,
  withForwardingRuntime,
} from '../workspace.ts';
import { readEvents } from './events.ts';

type OpenClouds = ReturnType<Runtime['openClouds']>;

/** Works in this process, with the providers and the store that are configured here. */
export class LocalService implements Service {
  private readonly workspace: Workspace;
  /** An action is for the very machine that was listed, of which the public node tells too little. */
  private readonly listed = new WeakMap<ListedNode, Machine>();

  constructor(workspace: Workspace) {
    this.workspace = workspace;
  }

  async propose<T>(request: PlanRequest, use: (proposal: Proposal) => Promise<T>): Promise<T> {
    const read = await checkRequest(this.workspace.configuration, request).catch(explainRefusal);
    reportDiagnostics(read.diagnostics);

    const { withAccounts } = await import('../../app/runs/accounts.ts');
    const { planRun, reviewOf, startRun, finishRun, cancelRun } =
      await import('../../app/runs/lifecycle.ts');
    return withForwardingRuntime(this.workspace, async (runtime) => {
      const checked = await withAccounts(runtime, read).catch(explainRefusal);
      const planned = await planRun(runtime, checked).catch(explainRefusal);
      const describe = () => reviewOf(runtime, checked, planned.plan);
      const review = request.review || request.is_reviewed ? await describe() : undefined;
      return use({
        plan: planView(planned.plan, planned.written),
        review,
        async start() {
          // A script or a playbook may have been edited while the question stood.
          if (review && request.is_reviewed) {
            const { checkUnchanged } = await import('../../app/review/digest.ts');
            await describe()
              .then((now) => checkUnchanged(review, now))
              .catch(explainRefusal);
          }
          const { id } = await startRun(runtime, planned, { requestedBy: localCaller() });
          return {
            id,
            finish: (observer) => finishRun(runtime, id, observer),
            cancel: () => cancelRun(runtime, id, localCaller()),
          };
        },
      });
    });
  }

  async list(request: ListRequest): Promise<ProviderListing[]> {
    const { scopeOf, describeListings } = await import('../../app/machines/query.ts');
    const { configuration } = this.workspace;
    const read = scopeOf(configuration, request);
    reportDiagnostics(read.diagnostics);
    return this.withListable(read.providers.map(ownerOf), (clouds) => {
      const scope =
        clouds.configuration === configuration ? read : scopeOf(clouds.configuration, request);
      return describeListings(clouds, scope, request, (node, one) => this.listed.set(node, one));
    });
  }

  async configured() {
    const { configuration } = this.workspace;
    reportDiagnostics(configuration.diagnostics('providers'));
    return describeConfigured(configuration);
  }

  async inventory({ map, format }: InventoryQuery): Promise<string> {
    const { configuration } = this.workspace;
    const selection = map === undefined ? undefined : configuration.readMap(map);
    reportDiagnostics(selection?.diagnostics ?? configuration.diagnostics('providers'));
    const { describeInventory } = await import('../../app/machines/inventory.ts');
    return this.withListable(selection?.specs ?? configuration.providers.map(ownerOf), (clouds) => {
      const isStale = map !== undefined && clouds.configuration !== configuration;
      const specs = (isStale ? clouds.configuration.readMap(map) : selection)?.specs;
      return describeInventory(clouds, format, { specs });
    }).catch(explainRefusal);
  }

  async calls() {
    const { LocalCalls } = await import('./calls.ts');
    return new LocalCalls(this.workspace, this.listed);
  }

  runs() {
    return this.withHistory(describeRuns);
  }

  run(id: string) {
    return this.withHistory((source) => describeRun(source, id));
  }

  history(name: string) {
    return this.withHistory((source) => describeHistory(source, name));
  }

  async withAudit<T>(use: (read: AuditReader) => Promise<T>): Promise<T> {
    const { readAudit } = await import('../../app/audit/read.ts');
    return this.withHistory((source) => use((query) => readAudit(source, query)));
  }

  async reconciledMaps() {
    const { describeMaps } = await import('../../app/reconcile/control.ts');
    return withStore(this.workspace, (backend) =>
      describeMaps(backend, this.workspace.configuration),
    );
  }

  async switchReconciling(name: string, action: 'pause' | 'resume') {
    const { switchReconciling } = await import('../../app/reconcile/control.ts');
    const { configuration } = this.workspace;
    return withStore(this.workspace, (backend) =>
      switchReconciling({ backend, configuration }, name, action, localCaller()),
    ).catch(explainRefusal);
  }

  withLog<T>(name: string, use: (read: LogReader) => Promise<T>): Promise<T> {
    return withStore(this.workspace, (backend) => use((query) => readLog(backend, name, query)));
  }

  events(query: EventQuery, reader: EventReader): Promise<void> {
    return withStore(this.workspace, (backend) => readEvents(backend.events, query, reader));
  }

  /** Opens the clouds for a listing, and the store only if one of those drivers needs it. */
  private async withListable<T>(
    listed: Owner[],
    use: (clouds: OpenClouds) => Promise<T>,
  ): Promise<T> {
    const { workspace } = this;
    const { configuration } = workspace;
    const { cloudsForListing } = await import('../../app/machines/query.ts');
    const options = { configuration, sealKeyFile: sealKeyFileOf(workspace), onCall: logCall };
    const open = (store: Pick<ReadingOptions, 'backend' | 'openBackend'>) =>
      withCloud(workspace, async (emulation) => {
        const clouds = await cloudsForListing({ ...options, ...store, emulation }, listed);
        // An action on a listed machine goes by the accounts that were identified here.
        workspace.configuration = clouds.configuration;
        return use(clouds);
      });
    return listsFromStore(configuration, listed)
      ? withStore(workspace, (backend) => open({ backend }))
      : withStoreAtHand(workspace, (openBackend) => open({ openBackend }));
  }

  private withHistory<T>(use: (source: HistorySource) => Promise<T>): Promise<T> {
    const { configuration } = this.workspace;
    return withStore(this.workspace, (backend) => use({ backend, configuration }));
  }
}
