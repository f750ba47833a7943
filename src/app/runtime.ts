import type { Scope } from '../base/scope.ts';
import type { Configuration } from '../config/configuration.ts';
import { driversOf } from '../drivers/plugins/load.ts';
import { Engine, type EngineOptions, type Used } from '../engine/index.ts';
import type { Backend } from '../store/backend.ts';

export { countLiveWorkers } from '../engine/index.ts';

export type RuntimeOptions = Omit<EngineOptions, 'drivers'>;

/** Holds one process's configuration, store and engine. A front end hands it to the use cases. */
export class Runtime {
  /** Only the use cases in app/ call the engine. */
  readonly engine: Engine;

  /** The use cases show and touch only what it covers. */
  readonly scope?: Scope;

  constructor(source: RuntimeOptions | Engine, scope?: Scope) {
    this.engine =
      source instanceof Engine
        ? source
        : new Engine({ ...source, drivers: driversOf(source.configuration) });
    this.scope = scope;
  }

  /** Gives the runtime that a front end hands to the use cases on behalf of a caller with that scope. */
  within(scope: Scope | undefined): Runtime {
    return scope ? new Runtime(this.engine, scope) : this;
  }

  /** A daemon follows its files, so read this afresh for each use. */
  get configuration(): Configuration {
    return this.engine.configuration;
  }

  get backend(): Backend {
    return this.engine.backend;
  }

  /** Runs that are under way in this process keep the configuration that they began with. */
  reconfigure(configuration: Configuration): Promise<void> {
    return this.engine.reconfigure(configuration, driversOf(configuration));
  }

  /** Gives the configuration for a daemon's next run, with what Vault holds now. */
  readVault(): Promise<Configuration> {
    return this.engine.readVault();
  }

  /** Learns the accounts that only a cloud can name. Providers and machines are read after this. */
  identify(used: Used): Promise<void> {
    return this.engine.identify(used);
  }

  /** Calls that share the result also share their drivers, with their logins. */
  openClouds() {
    return this.engine.openClouds(this.scope);
  }

  close(): Promise<void> {
    return this.engine.close();
  }
}
