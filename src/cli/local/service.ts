import type { Backend } from '../../store/backend.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { MachineRequestOptions } from '../../config/model/selection.ts';
import type { Provider } from '../../config/model/spec.ts';
import { listRuns, showRun, historyOf } from '../../app/runs/history.ts';
import { readLog } from '../../app/runs/logs.ts';
import { driversOf } from '../../drivers/plugins/load.ts';
import { skippedProviders } from '../../plan/targets.ts';
import { reportDiagnostics } from '../diagnostics.ts';
import {
  skippedListing,
  type EventQuery,
  type EventReader,
  type InventoryQuery,
  type Listing,
  type ListRequest,
  type LogReader,
  type Owner,
  type Proposal,
  type Request,
  type Service,
} from '../service.ts';
import { logCall, withCloud, withStore, type Workspace } from '../workspace.ts';
import { readEvents } from './events.ts';

/** Works in this process, with the providers and the store that are configured here. */
export class LocalService implements Service {
  private readonly workspace: Workspace;

  constructor(workspace: Workspace) {
    this.workspace = workspace;
  }

  async propose<T>(request: Request, use: (proposal: Proposal) => Promise<T>): Promise<T> {
    const { configuration } = this.workspace;
    const selection = select(configuration, request);
    reportDiagnostics(selection?.diagnostics ?? configuration.diagnostics('providers'));

    const [{ withForwardingEngine }, { propose }] = await Promise.all([
      import('../forwarding.ts'),
      import('./proposal.ts'),
    ]);
    return withForwardingEngine(this.workspace, async (engine) =>
      use(await propose(engine, request, selection)),
    );
  }

  async list(request: ListRequest): Promise<Listing[]> {
    const { configuration } = this.workspace;
    const map =
      request.map === undefined
        ? undefined
        : configuration.readMap(request.map, machineOptionsOf({ ...request, deploy: false }));
    reportDiagnostics(map?.diagnostics ?? configuration.diagnostics('providers'));

    const wantedOf = ({ alias, driver }: { alias: string; driver: string }) =>
      map?.specs
        .filter((spec) => spec.provider === alias && spec.driver === driver)
        .map(({ name }) => name);
    const providers = configuration.providers.filter((one) => wantedOf(one)?.length !== 0);

    const drivers = driversOf(configuration);
    const hasNoCloud = ({ driver }: Provider) =>
      drivers.some((one) => one.dialect.driver === driver && one.hasNoCloud);

    const { queryMachines } = await import('../../app/machines/query.ts');
    const query = (backend?: Backend) =>
      withCloud(this.workspace, (rehearsal) =>
        queryMachines(
          { configuration, drivers, backend, rehearsal, onCall: logCall },
          providers,
          request,
        ),
      );
    const listings = await (providers.some(hasNoCloud)
      ? withStore(this.workspace, query)
      : query());
    const listed = listings.map(({ provider, machines, problems }) => ({
      ...ownerOf(provider),
      account: provider.account,
      machines,
      problems,
      wanted: wantedOf(provider),
      mapId: map?.mapId,
    }));
    const skipped = request.withSkipped ? skippedProviders(configuration) : [];
    return [...listed, ...skipped.map(skippedListing)];
  }

  async configured() {
    const { configuration } = this.workspace;
    reportDiagnostics(configuration.diagnostics('providers'));
    const profiles = configuration.showProfiles().flatMap(({ name }) => {
      const provider = configuration.describeProfile(name)?.provider;
      return provider ? { name, ...ownerOf(provider) } : [];
    });
    return { providers: configuration.providers.map(ownerOf), profiles };
  }

  async inventory(query: InventoryQuery): Promise<string> {
    const { localInventory } = await import('./inventory.ts');
    return localInventory(this.workspace, query);
  }

  async calls() {
    const { LocalCalls } = await import('./calls.ts');
    return new LocalCalls(this.workspace);
  }

  runs() {
    return withStore(this.workspace, listRuns);
  }

  run(id: string) {
    return withStore(this.workspace, (backend) => showRun(backend, id));
  }

  story(name: string) {
    return withStore(this.workspace, (backend) => historyOf(backend, name));
  }

  async reconciledMaps() {
    const { reconciledMaps } = await import('./reconcile.ts');
    return reconciledMaps(this.workspace);
  }

  async switchReconciling(name: string, action: 'pause' | 'resume') {
    const { switchReconciling } = await import('./reconcile.ts');
    return switchReconciling(this.workspace, name, action);
  }

  withLog<T>(name: string, use: (read: LogReader) => Promise<T>): Promise<T> {
    return withStore(this.workspace, (backend) => use((query) => readLog(backend, name, query)));
  }

  events(query: EventQuery, reader: EventReader): Promise<void> {
    return withStore(this.workspace, (backend) => readEvents(backend.events, query, reader));
  }
}

const ownerOf = ({ alias, driver }: Provider): Owner => ({ provider: alias, driver });

/** Undefined for a destroy by name. */
function select(configuration: Configuration, request: Request) {
  const { action, map, profile, names } = request;
  // A destroy must not need the password of a deploy.
  const options = machineOptionsOf({ ...request, deploy: request.deploy && action === 'create' });
  const withPlaybooks = action === 'create' && request.playbooks !== false;
  if (map !== undefined) return configuration.readMap(map, { ...options, names, withPlaybooks });
  if (action === 'destroy' || profile === undefined) return undefined;
  if (request.host)
    return configuration.readHost(profile, names, { ...options, overrides: request.host });
  return configuration.readProfile(profile, names, options);
}

function machineOptionsOf({
  mapId,
  deploy,
  keys,
}: Pick<Request, 'mapId' | 'deploy' | 'keys'>): MachineRequestOptions {
  return { mapId, flags: deploy ? keys : { ...keys, deploy } };
}
