import type { Scope } from '../../base/scope.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { Check } from '../../config/model/lifecycle.ts';
import type { MachineSpec, Provider } from '../../config/model/spec.ts';
import type {
  Driver,
  DriverDefinition,
  ListOptions,
  Machine,
} from '../../drivers/contract/driver.ts';
import type { DriverHost, Records } from '../../drivers/contract/host.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import type { Pacer } from '../../drivers/kit/pacing/pacer.ts';
import { timeoutsOf, type Timeouts } from '../../drivers/kit/timeouts.ts';
import type { Target } from '../../plan/plan.ts';
import type { Backend } from '../../store/backend.ts';
import { hostsOf } from '../../store/records/ledger.ts';
import type { Sealer } from '../../store/records/sealer.ts';
import { recordChange, recordGone, withFreshReads } from './lag/driver.ts';
import { confineFinds, confineListing } from './confine.ts';
import { Slots } from './slots.ts';
import { keepMarksInStore } from './stored-marks.ts';

/** Answers a probe or a hook. Resolves to undefined if that succeeds, and otherwise to a sentence. */
export type Prober = (check: Check, machine: Machine) => Promise<string | undefined>;

export interface CloudOptions {
  configuration: Configuration;
  drivers: readonly DriverDefinition[];
  /** A driver that has no cloud keeps its hosts in this store. */
  backend?: Backend;
  /** Without a `backend`, this opens the store for a driver whose reads lag, if there is a store. */
  openBackend?: () => Promise<Backend | undefined>;
  /** The sealer holds the logins to the hosts of such a driver. */
  sealer?: Sealer;
  /** The origin of the emulator that stands in for every cloud. */
  emulation?: string;
  /** A simulation lends this in place of sockets and shells, as it lends a driver its transport. */
  prober?: Prober;
  /** The clouds then list and find only the machines that it covers. */
  scope?: Scope;
}

/** What drivers have looked up for a run, as plain data. */
export type Lookups = Record<string, unknown>;

type Access = Omit<Target, 'name'>;

/** A provider that the command does not use is given this long, so that its outage holds nothing up. */
export const BRIEFLY = { requestMs: 4000, lastTryMs: 500 };

/** The drivers of one run or query, and the lookups that they share. */
export class Clouds {
  readonly configuration: Configuration;
  readonly timeouts: Timeouts;
  readonly lookups: Lookups;
  readonly slots: Slots;
  private readonly options: CloudOptions;
  private readonly pacer: Pacer;
  private readonly opened = new Map<string, Promise<Driver>>();
  private readonly loading = new Map<string, Promise<unknown>>();
  private lastTryMs?: number;

  constructor(options: CloudOptions, pacer: Pacer, lookups: Lookups = {}) {
    this.configuration = options.configuration;
    this.timeouts = timeoutsOf(options.configuration.main);
    this.lookups = lookups;
    this.options = options;
    this.pacer = pacer;
    this.slots = new Slots(options.backend?.leases);
  }

  /** Returns a copy of these clouds whose reads give up sooner. */
  within({ requestMs, lastTryMs }: { requestMs: number; lastTryMs: number }): Clouds {
    const clouds = new Clouds(this.options, this.pacer);
    clouds.timeouts.requestMs = Math.min(requestMs, this.timeouts.requestMs);
    clouds.lastTryMs = lastTryMs;
    return clouds;
  }

  /** Returns a copy of these clouds for other files of the same drivers. */
  withFiles(configuration: Configuration): Clouds {
    return new Clouds({ ...this.options, configuration }, this.pacer);
  }

  get isEmulated(): boolean {
    return this.options.emulation !== undefined;
  }

  get scope(): Scope | undefined {
    return this.options.scope;
  }

  get prober(): Prober | undefined {
    return this.options.prober;
  }

  get sealer(): Sealer {
    if (!this.options.sealer) throw new Error('These clouds were opened without a sealer.');
    return this.options.sealer;
  }

  /** An emulated run has no `pki_dir`, so that it cannot change a real master's keys. */
  get pkiDir(): string | undefined {
    return this.isEmulated ? undefined : this.configuration.main.deploy.pkiDir;
  }

  /** Gives the store if there is one, without making it. */
  async backendAtHand(): Promise<Backend | undefined> {
    return this.options.backend ?? this.options.openBackend?.();
  }

  /** Rejects if this process's provider of that name points at another account than the run's. */
  driverFor(access: Access): Promise<Driver> {
    const key = `${access.provider}:${access.account}`;
    let driver = this.opened.get(key);
    if (!driver) {
      driver = this.open(access);
      this.opened.set(key, driver);
      driver.catch((error: unknown) => isFailure(error, 'transient') && this.opened.delete(key));
    }
    return driver;
  }

  /** Asks the cloud which account the provider's credential belongs to. */
  async askAccount(provider: Provider): Promise<string> {
    const driver = await this.definitionOf(provider.driver).open(provider, this.hostFor(provider));
    return driver.identifyAccount?.() ?? provider.account;
  }

  /** Adds the machines' locations to those that a listing of their accounts covers, for the whole run. */
  cover(specs: readonly MachineSpec[]): void {
    for (const { account, region } of distinctAccounts(this.configuration.providers)) {
      if (region === undefined) continue;
      const named = specs.flatMap((spec) => (spec.account === account ? spec.locations : []));
      if (named.length === 0) continue;
      this.lookups[`${account}/locations`] = [...new Set([...this.coveredIn(account), ...named])];
    }
  }

  definitionOf(driver: string): DriverDefinition {
    const definition = this.options.drivers.find(({ dialect }) => dialect.driver === driver);
    if (definition) return definition;
    const { unusableProviders, directory } = this.configuration;
    const fault = unusableProviders.find((one) => one.driver === driver)?.pluginFault;
    const lack = `The configuration in ${directory} has no driver "${driver}".`;
    throw new DriverError('invalid', fault ?? lack);
  }

  /** In an emulation, this makes what the machines take for granted, such as a reserved IP. */
  async prepareEmulation(specs: readonly MachineSpec[]): Promise<void> {
    const { emulation } = this.options;
    if (emulation === undefined) return;
    for (const provider of distinctAccounts(this.configuration.providers)) {
      const own = specs.filter(({ account }) => account === provider.account);
      if (own.length === 0) continue;
      await this.definitionOf(provider.driver).prepareEmulation?.(emulation, provider, own);
    }
  }

  private async open({ provider: alias, driver, account }: Access): Promise<Driver> {
    const { providers, directory } = this.configuration;
    const definition = this.definitionOf(driver);
    const provider = definition.hasNoCloud
      ? { alias, driver, account, connection: null, at: { file: directory, line: 1, column: 1 } }
      : providers.find((one) => one.alias === alias && one.driver === driver);
    if (!provider) {
      const message = `The worker's configuration (${directory}) has no usable provider "${alias}".`;
      const [unread] = this.configuration.vaultProblems;
      const cause = unread ? ` It has no value for ${unread.join(': ')}.` : '';
      throw new DriverError('invalid', message + cause);
    }
    const actual = await this.accountOf(provider, account);
    if (actual !== account) {
      throw new DriverError(
        'invalid',
        `The run is for ${account}, but the worker's provider "${alias}" (${directory}) ` +
          `points at ${actual}.`,
      );
    }
    let opened: Driver | undefined;
    const saw: DriverHost['saw'] = async (...told) => opened && recordChange(opened, ...told);
    const sawGone: DriverHost['sawGone'] = async (...told) => opened && recordGone(opened, ...told);
    opened = await definition.open(provider, { ...this.hostFor({ account }), saw, sawGone });
    if (opened.readLagMs) {
      const backend = await this.backendAtHand();
      if (backend)
        opened = withFreshReads(opened, { backend, sealer: this.options.sealer, account });
    }
    const store = this.options.backend?.store;
    if (store && !opened.setMarks) keepMarksInStore(opened, store, account);
    if (this.scope?.maps) confineFinds(opened, this.scope);
    return opened;
  }

  /**
   * A credential from outside the files may have changed since it was identified, and a worker may
   * not have identified it yet. So the driver is asked, unless the guess itself is `expected`.
   */
  private async accountOf(provider: Provider, expected: string): Promise<string> {
    const { account, identity } = provider;
    if (identity === undefined || (identity === 'guessed' && account === expected)) return account;
    if (identity instanceof Error && account === expected) throw identity;
    return this.askAccount(provider);
  }

  private coveredIn(account: string): string[] {
    return (this.lookups[`${account}/locations`] as string[] | undefined) ?? [];
  }

  private hostFor({ account }: Pick<Provider, 'account'>): DriverHost {
    return {
      read: (call, send) => this.pacer.read(account, call, send, this.lastTryMs),
      write: (call, send, follow) => this.pacer.write(account, call, send, follow),
      once: (key, load) => this.once(`${account}/${key}`, load),
      limit: (key, size, work) => this.slots.run(`${account}/${key}`, size, work),
      records: this.recordsOf(account),
      locations: () => [...this.configuration.locationsOf(account), ...this.coveredIn(account)],
      aliases: () => this.configuration.providers.filter((one) => one.account === account),
      requestTimeoutMs: this.timeouts.requestMs,
      operationTimeoutMs: this.timeouts.operationMs,
      rehearsal: this.options.emulation,
    };
  }

  private recordsOf(account: string): Records | undefined {
    const store = this.options.backend?.store;
    if (!store) return undefined;
    const table = hostsOf(account);
    return {
      all: async () => [...(await table.all(store)).values()],
      get: (name) => table.get(store, name),
      put: (name, value) => store.commit({ writes: [table.put(name, value)] }),
    };
  }

  /** A failure is not kept: the next caller asks again. */
  private async once<T>(key: string, load: () => Promise<T>): Promise<T> {
    if (key in this.lookups) return this.lookups[key] as T;

    let loading = this.loading.get(key);
    if (!loading) {
      loading = load()
        .then((value) => (this.lookups[key] = value))
        .finally(() => this.loading.delete(key));
      this.loading.set(key, loading);
    }
    return loading as Promise<T>;
  }
}

export const accessOf = ({ alias, driver, account }: Provider): Access => ({
  provider: alias,
  driver,
  account,
});

/** Returns the first provider of each account. */
export function distinctAccounts(providers: Provider[]): Provider[] {
  return providers.filter(
    ({ account }, index) => providers.findIndex((other) => other.account === account) === index,
  );
}

export interface AccountMachines {
  machines: Machine[];
  /** Under a scope, these are the names of the machines that are left out. */
  strangers?: Set<string>;
  /** The marks of these strangers cannot be read, so they may be within the scope after all. */
  unread?: Set<string>;
  /** This is set when the listing failed or is partial. */
  problem?: string;
}

export const describeUnreachable = (provider: string, places: string[]): string =>
  `The listing of provider "${provider}" is partial: no answer from ${places.join(', ')}.`;

export const describeUnlisted = (provider: string, error: Error): string =>
  `Provider "${provider}" could not be listed: ${error.message}`;

/** A caller must say whose addresses it needs, since to ask a machine for them can take seconds. */
export async function listAccount(
  clouds: Clouds,
  access: Omit<Target, 'name'>,
  options: ListOptions & Required<Pick<ListOptions, 'needsAddresses'>>,
): Promise<AccountMachines> {
  try {
    const driver = await clouds.driverFor(access);
    const { machines, unreachable } = await driver.list(options);
    const { scope } = clouds;
    const store = scope && (await clouds.backendAtHand())?.store;
    const { account } = access;
    const seen = scope?.maps
      ? await confineListing(machines, { scope, store, account })
      : { machines };
    if (unreachable.length === 0) return seen;
    return { ...seen, problem: describeUnreachable(access.provider, unreachable) };
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    return { machines: [], problem: describeUnlisted(access.provider, error) };
  }
}
