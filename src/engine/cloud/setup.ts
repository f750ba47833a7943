import type { Scope } from '../../base/scope.ts';
import type { Configuration } from '../../config/configuration.ts';
import { Pacer, type CallObserver } from '../../drivers/kit/pacing/pacer.ts';
import { timeoutsOf } from '../../drivers/kit/timeouts.ts';
import { driversOf, withVaultRead } from '../../drivers/plugins/load.ts';
import { Sealer } from '../../store/records/sealer.ts';
import { awaitsAccounts, identifyAccounts, withEarlierAccounts, type Used } from './accounts.ts';
import { Clouds, type CloudOptions, type Lookups } from './clouds.ts';

export interface SetupOptions extends Omit<CloudOptions, 'sealer' | 'scope'> {
  /** The key in this file seals the secrets written in maps. It is made on first need. */
  sealKeyFile: string;
  onCall?: CallObserver;
}

interface Opening {
  /** The default is the current one. */
  configuration?: Configuration;
  scope?: Scope;
  lookups?: Lookups;
}

/** Keeps a process's configuration and drivers current, and opens clouds with them. */
export class CloudSetup {
  readonly pacer: Pacer;
  private readonly sealer: Sealer;
  private options: SetupOptions;
  private readingVault?: Promise<void>;

  constructor(options: SetupOptions) {
    this.options = options;
    this.pacer = new Pacer(() => timeoutsOf(this.configuration.main).retryMs, options.onCall);
    this.sealer = new Sealer(options.sealKeyFile, { isEmulated: options.emulation !== undefined });
  }

  get configuration(): Configuration {
    return this.options.configuration;
  }

  open({ configuration = this.configuration, scope, lookups }: Opening = {}): Clouds {
    const options = { ...this.options, configuration, sealer: this.sealer, scope };
    return new Clouds(options, this.pacer, lookups);
  }

  async reconfigure(fresh: Configuration, drivers: SetupOptions['drivers']): Promise<void> {
    const configuration = awaitsAccounts(fresh) ? await this.identified(fresh, drivers) : fresh;
    this.options = { ...this.options, configuration, drivers };
  }

  /** A long-lived process does this once for each run. Runs that begin together share one read. */
  async readVault(): Promise<Configuration> {
    this.readingVault ??= this.takeUpVault().finally(() => (this.readingVault = undefined));
    await this.readingVault;
    return this.configuration.forRun();
  }

  async identify(used: Used): Promise<void> {
    const before = this.configuration;
    const configuration = await identifyAccounts(this.open(), used);
    if (this.configuration === before) this.options = { ...this.options, configuration };
  }

  private async takeUpVault(): Promise<void> {
    const before = this.configuration;
    const fresh = await withVaultRead(before);
    if (fresh === before) return;
    const drivers = driversOf(fresh);
    const configuration = await this.identified(fresh, drivers);
    // Files that were reloaded in the meantime have had a read of their own.
    if (this.configuration.main !== before.main) return;
    this.options = { ...this.options, configuration, drivers };
  }

  private async identified(fresh: Configuration, drivers: SetupOptions['drivers']) {
    const configuration = withEarlierAccounts(fresh, this.configuration);
    const clouds = new Clouds({ ...this.options, configuration, drivers }, this.pacer);
    return identifyAccounts(clouds, 'all');
  }
}
