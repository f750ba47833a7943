import type { Configuration, MachineRequestOptions } from '../../config/configuration.ts';
import type { Provider } from '../../config/spec.ts';
import { drivers } from '../../drivers/builtin.ts';
import { listRuns, showRun, storyOf } from '../../engine/history.ts';
import { reportDiagnostics } from '../diagnostics.ts';
import type {
  EventQuery,
  EventReader,
  Listing,
  ListRequest,
  Owner,
  Proposal,
  Request,
  Service,
} from '../service.ts';
import { logCall, withCloud, withStore, type Workspace } from '../workspace.ts';
import { readEvents } from './events.ts';

/** Works in this process, with the providers and the store that are configured here. */
export class LocalService implements Service {
  readonly #workspace: Workspace;

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  async propose<T>(request: Request, use: (proposal: Proposal) => Promise<T>): Promise<T> {
    const { configuration } = this.#workspace;
    const selection = select(configuration, request);
    reportDiagnostics(selection?.diagnostics ?? configuration.diagnostics('providers'));

    const [{ withForwardingEngine }, { propose }] = await Promise.all([
      import('../forwarding.ts'),
      import('./proposal.ts'),
    ]);
    return withForwardingEngine(this.#workspace, async (engine) =>
      use(await propose(engine, request, selection)),
    );
  }

  async list(request: ListRequest): Promise<Listing[]> {
    const { configuration } = this.#workspace;
    const map =
      request.map === undefined
        ? undefined
        : configuration.readMap(request.map, machineOptionsOf(request));
    reportDiagnostics(map?.diagnostics ?? configuration.diagnostics('providers'));

    const wantedOf = ({ alias, driver }: { alias: string; driver: string }) =>
      map?.specs
        .filter((spec) => spec.provider === alias && spec.driver === driver)
        .map(({ name }) => name);
    const providers = configuration.providers.filter((one) => wantedOf(one)?.length !== 0);

    const { queryMachines } = await import('../../engine/query.ts');
    const listings = await withCloud(this.#workspace, (rehearsal) =>
      queryMachines({ configuration, drivers, rehearsal, onCall: logCall }, providers, request),
    );
    return listings.map(({ provider, machines, problems }) => ({
      ...ownerOf(provider),
      machines,
      problems,
      wanted: wantedOf(provider),
    }));
  }

  async configured() {
    const { configuration } = this.#workspace;
    reportDiagnostics(configuration.diagnostics('providers'));
    const profiles = configuration.showProfiles().flatMap(({ name }) => {
      const provider = configuration.describeProfile(name)?.provider;
      return provider ? { name, ...ownerOf(provider) } : [];
    });
    return { providers: configuration.providers.map(ownerOf), profiles };
  }

  async calls() {
    const { LocalCalls } = await import('./calls.ts');
    return new LocalCalls(this.#workspace);
  }

  runs() {
    return withStore(this.#workspace, listRuns);
  }

  run(id: string) {
    return withStore(this.#workspace, (backend) => showRun(backend, id));
  }

  story(name: string) {
    return withStore(this.#workspace, (backend) => storyOf(backend, name));
  }

  events(query: EventQuery, reader: EventReader): Promise<void> {
    return withStore(this.#workspace, (backend) => readEvents(backend.events, query, reader));
  }
}

const ownerOf = ({ alias, driver }: Provider): Owner => ({ provider: alias, driver });

/** Undefined for a destroy by name. */
function select(configuration: Configuration, request: Request) {
  const { action, map, profile, names } = request;
  const options = machineOptionsOf(request);
  if (map !== undefined) return configuration.readMap(map, { ...options, names });
  if (action === 'destroy' || profile === undefined) return undefined;
  return configuration.readProfile(profile, names, options);
}

function machineOptionsOf({
  mapId,
  deploy,
  keys,
}: Pick<Request, 'mapId' | 'deploy' | 'keys'>): MachineRequestOptions {
  return { mapId, flags: deploy ? keys : { ...keys, deploy } };
}
