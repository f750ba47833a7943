import type { Provider } from '../../config/model/spec.ts';
import type { DriverDefinition } from '../../drivers/contract/driver.ts';
import type { CatalogueKind } from '../../drivers/contract/functions.ts';
import { accessOf } from '../../engine/index.ts';
import { RefusedError } from '../../base/refused.ts';
import {
  actionsOf,
  callAction,
  callFunction,
  checkCall,
  listCatalogue,
} from '../../app/functions/functions.ts';
import { cloudsWithoutStore } from '../../app/machines/query.ts';
import { driversOf } from '../../drivers/plugins/load.ts';
import type { Act, DriverCall, Calls } from '../calls.ts';
import { withForwardingEngine } from '../forwarding.ts';
import type { Owner } from '../service.ts';
import { logCall, withCloud, type Workspace } from '../workspace.ts';
import { explainRefusal } from './proposal.ts';

export class LocalCalls implements Calls {
  private readonly workspace: Workspace;

  constructor(workspace: Workspace) {
    this.workspace = workspace;
  }

  catalogues(owners: Owner[], kind: CatalogueKind) {
    const { configuration } = this.workspace;
    return withCloud(this.workspace, (rehearsal) => {
      const drivers = driversOf(configuration);
      const clouds = cloudsWithoutStore({ configuration, drivers, rehearsal, onCall: logCall });
      const outcomes = owners.map(async (owner) => ({
        ...owner,
        ...(await listCatalogue(clouds, this.providerOf(owner), kind)),
      }));
      return Promise.all(outcomes);
    });
  }

  callFunction(owner: Owner, { name, args }: DriverCall) {
    return withForwardingEngine(this.workspace, (engine) =>
      callFunction(engine.backend, engine.openClouds(), this.providerOf(owner), name, args),
    ).catch(explainRefusal);
  }

  async checkAction(driver: string, { name, args }: DriverCall): Promise<string | undefined> {
    const definition = this.definitionOf(driver);
    try {
      await checkCall(definition, 'action', name, args);
      return undefined;
    } catch (error) {
      const isKnown = (await actionsOf(definition)).some((action) => action.name === name);
      return !isKnown && error instanceof RefusedError ? error.message : explainRefusal(error);
    }
  }

  withAction<T>({ name, args }: DriverCall, use: (act: Act) => Promise<T>): Promise<T> {
    return withForwardingEngine(this.workspace, (engine) => {
      const clouds = engine.openClouds();
      return use((owner, machine) => {
        const target = { ...accessOf(this.providerOf(owner)), name: machine.name };
        return callAction(engine.backend, clouds, target, machine, name, args);
      });
    });
  }

  private providerOf({ provider, driver }: Owner): Provider {
    const { providers } = this.workspace.configuration;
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
