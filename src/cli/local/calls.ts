import { logInTo, readConsole, type LoginSource } from '../../app/machines/access.ts';
import { localCaller } from '../../app/audit/local-caller.ts';
import type { LocatedMachine } from '../../app/machines/locate.ts';
import { describeHooksOf, type ActionOptions } from '../../app/machines/power.ts';
import type { Provider } from '../../config/model/spec.ts';
import type { DriverDefinition, Machine } from '../../drivers/contract/driver.ts';
import type { CatalogueKind } from '../../drivers/contract/functions.ts';
import {
  callActionOn,
  callFunction,
  explainMissingAction,
  listCatalogue,
} from '../../app/functions/functions.ts';
import { cloudsForReading } from '../../app/machines/query.ts';
import { listsFromStore, type ListedNode, type Owner } from '../../app/providers.ts';
import { driversOf } from '../../drivers/plugins/load.ts';
import type { Backend } from '../../store/backend.ts';
import { explainRefusal } from '../diagnostics.ts';
import type { Act, ActOptions, Calls, DriverCall } from '../service.ts';
import {
  logCall,
  withCloud,
  type Workspace,
  withForwardingRuntime,
  withRuntime,
} from '../workspace.ts';

type Locate = (
  owner: Owner,
  node: ListedNode,
) => [Omit<LocatedMachine, 'providers'>, ActionOptions];

export class LocalCalls implements Calls {
  private readonly workspace: Workspace;
  private readonly listed: WeakMap<ListedNode, Machine>;

  constructor(workspace: Workspace, listed: WeakMap<ListedNode, Machine>) {
    this.listed = listed;
    this.workspace = workspace;
  }

  catalogues(owners: Owner[], kind: CatalogueKind) {
    const { configuration } = this.workspace;
    return withCloud(this.workspace, (emulation) => {
      const clouds = cloudsForReading({ configuration, emulation, onCall: logCall });
      const outcomes = owners.map(async (owner) => ({
        ...owner,
        ...(await listCatalogue(clouds, this.providerOf(owner), kind)),
      }));
      return Promise.all(outcomes);
    });
  }

  callFunction(owner: Owner, { name, args }: DriverCall) {
    return withForwardingRuntime(this.workspace, async (runtime) => {
      await runtime.identify([owner]);
      const provider = this.providerOf(owner, runtime.configuration);
      return callFunction(
        runtime.backend,
        runtime.openClouds(),
        provider,
        name,
        args,
        localCaller(),
      );
    }).catch(explainRefusal);
  }

  checkAction({ driver }: Owner, { name, args }: DriverCall) {
    return explainMissingAction(this.definitionOf(driver), name, args).catch(explainRefusal);
  }

  readConsole(owner: Owner, node: ListedNode) {
    const { workspace } = this;
    const { configuration } = workspace;
    const read = (clouds: LocatedMachine['clouds']) =>
      readConsole({ clouds, ...this.subjectOf(owner, node) }).catch(explainRefusal);
    return listsFromStore(configuration, [owner])
      ? withRuntime(workspace, (runtime) => read(runtime.openClouds()))
      : withCloud(workspace, (emulation) =>
          read(cloudsForReading({ configuration, emulation, onCall: logCall })),
        );
  }

  /** No daemon offers this, since the session would have to pass through it. */
  logIn(owner: Owner, node: ListedNode, source: LoginSource) {
    return withRuntime(this.workspace, (runtime) => {
      const subject = { clouds: runtime.openClouds(), ...this.subjectOf(owner, node) };
      return logInTo(runtime.backend, subject, source);
    }).catch(explainRefusal);
  }

  hooksOf(targets: (Owner & { machine: ListedNode })[], options: ActOptions) {
    return this.withMachines(options, (backend, locate) =>
      Promise.all(targets.map((one) => describeHooksOf(backend, ...locate(one, one.machine)))),
    );
  }

  withAction<T>(
    { name, args }: DriverCall,
    options: ActOptions,
    use: (act: Act) => Promise<T>,
  ): Promise<T> {
    return this.withMachines(options, (backend, locate) =>
      use((owner, node) => {
        const [located, how] = locate(owner, node);
        return callActionOn(backend, located, name, args, { ...how, requestedBy: localCaller() });
      }),
    );
  }

  /** `locate` gives the very machine that was listed, and its entry in the map of `-m`. */
  private withMachines<T>(
    { map, mapId, noHooks, interrupt: signal }: ActOptions,
    use: (backend: Backend, locate: Locate) => Promise<T>,
  ): Promise<T> {
    const { configuration } = this.workspace;
    const reading = { mapId, flags: { deploy: false } };
    const specs = map === undefined ? [] : configuration.readMap(map, reading).specs;
    return withForwardingRuntime(this.workspace, (runtime) => {
      const clouds = runtime.openClouds();
      return use(runtime.backend, (owner, node) => {
        const located = { clouds, ...this.subjectOf(owner, node) };
        return [located, { noHooks, signal, spec: specs.find(({ name }) => name === node.name) }];
      });
    });
  }

  private subjectOf(owner: Owner, node: ListedNode) {
    const machine = this.listed.get(node);
    if (!machine) throw new Error(`The machine ${node.name} was not listed by this command.`);
    return { provider: this.providerOf(owner), machine };
  }

  private providerOf(
    { provider, driver }: Owner,
    { providers } = this.workspace.configuration,
  ): Provider {
    const found = providers.find((one) => one.alias === provider && one.driver === driver);
    if (!found) throw new Error(`There is no provider ${provider}:${driver}.`);
    return found;
  }

  private definitionOf(driver: string): DriverDefinition {
    const drivers = driversOf(this.workspace.configuration);
    const definition = drivers.find(({ dialect }) => dialect.driver === driver);
    if (!definition) throw new Error(`There is no driver ${driver}.`);
    return definition;
  }
}
