import type { Diagnostic } from '../base/diagnostic.ts';
import type { HostSettings } from './inventory/profile.ts';
import type { Identified } from './providers/identities.ts';
import type { SecretPlace } from './providers/known-secrets.ts';
import type { MigrationNote } from './migration/notes.ts';
import type { Playbook } from './model/playbook.ts';
import type { ConfigSnapshot } from './providers/snapshot.ts';
import type {
  DestroyOptions,
  LifecycleSettings,
  MachineSpec,
  Provider,
  SecretReference,
} from './model/spec.ts';
import type { MainSettings } from './main/settings.ts';
import type { UnusableProvider } from './providers/providers.ts';
import type { MachineRequestOptions, Selection } from './model/selection.ts';
import type { Lookup, Written } from './model/written.ts';
import type { HeldMap } from './maps/held.ts';
import type { ProfileChoice } from './maps/posted.ts';
import type { SurveyedMap } from './maps/survey.ts';
import type { ShownEntry, ShownMap, ShownProvider } from './show.ts';

/** A loaded configuration directory. No method throws for bad input. */
export interface Configuration {
  directory: string;
  main: MainSettings;
  /**
   * The providers, in file order. One whose plugin cannot be loaded is among them, and fails when
   * it is opened.
   */
  providers: Provider[];
  unusableProviders: UnusableProvider[];
  /**
   * Returns the problems to show for a command that selects no machines. A fault in the main file
   * is always an error. `uses` says what else is: nothing, a fault in any provider, or a fault in
   * any entry at all.
   */
  diagnostics(uses: 'main' | 'providers' | 'everything'): Diagnostic[];
  /** `names` selects part of the map; an empty list selects all of it. */
  readMap(file: string, options?: MachineRequestOptions & { names?: string[] }): Selection;
  /** Reads only the map's id, which costs far less than its machines. */
  idOfMap(file: string): string | undefined;
  /** Reads a map that a caller on this host gives as text or as an object. It has no `include`. */
  readMapData(
    map: string | object,
    options?: MachineRequestOptions & { names?: string[] },
  ): Selection;
  readProfile(
    profile: ProfileChoice,
    names: string[],
    options?: MachineRequestOptions & { overrides?: Record<string, unknown> },
  ): Selection;
  /** Machines of a driver that needs no provider, described by the main file and `overrides` alone. */
  readHost(
    driver: string,
    names: string[],
    options?: MachineRequestOptions & { overrides?: Record<string, unknown> },
  ): Selection;
  /** Returns undefined for a profile that is unknown or has no usable provider. */
  describeProfile(profile: string): { provider: Provider; onDestroy: DestroyOptions } | undefined;
  /**
   * Returns the probe and hooks that a profile gives a machine. The result is undefined if the profile
   * is unknown or unusable, or is for another account.
   */
  describeLifecycle(
    profile: string,
    machine: { account: string; name: string },
  ): LifecycleSettings | undefined;
  /**
   * Returns what an inventory without a map takes from a profile, or undefined for a profile that
   * is unknown or has no usable provider.
   */
  describeHosts(profile: string): { settings: HostSettings; diagnostics: Diagnostic[] } | undefined;
  /** Finds the faults that only an inventory would meet, with those machines of a map. */
  checkInventory(specs: MachineSpec[]): Diagnostic[];
  /**
   * Lists what behaves otherwise than under salt-cloud, apart from what `diagnostics` have told.
   */
  differences(map: string | undefined, diagnostics: Diagnostic[]): Promise<MigrationNote[]>;
  /** Returns one example machine for each profile that is complete without a map. */
  sampleMachines(): MachineSpec[];
  /** Returns the playbooks that the main file defines without an error. */
  listPlaybooks(): Playbook[];
  showProviders(): ShownProvider[];
  showProfiles(): ShownEntry[];
  showMap(file: string): ShownMap;
  /** Gives the main file's own settings, as far as they bear on what a run does. */
  writtenMain(): Written;
  /** Lists the secrets of the files, so that they can be hidden wherever else they turn up. */
  listSecrets(): string[];
  /** Lists those of them that come from sdb. */
  listLookups(): Lookup[];
  /** Lists the keys that the files take from sdb for a machine of that profile, or of any. */
  listSecretPlaces(profile: string | undefined): SecretPlace[];
  /** Reads the folders afresh. */
  listMaps(): HeldMap[];
  /** Reads every map afresh, in subfolders too. */
  surveyMaps(): SurveyedMap[];
  /** Returns a hash that is equal for two loads that found the same settings and faults, whatever Vault says. */
  fingerprint(): string;
  resolveSecret(reference: SecretReference): string | undefined;
  /**
   * Reads each secret that the files take from Vault, once, and gives the same files with those
   * values. Where Vault gives none, the value of `earlier` stays, so that listings outlast an outage.
   * The result is this very configuration if nothing has changed.
   */
  readVault(earlier?: Configuration): Promise<Configuration>;
  /** Says why the last read of Vault gave no value, by `sdb://` address. */
  vaultProblems: ReadonlyMap<string, string>;
  /** Leaves out the values that the last read of Vault did not confirm, since no run may use one. */
  forRun(): Configuration;
  /** Lists the regions of the account's providers, and the `location` of each of their profiles. */
  locationsOf(account: string): string[];
  /** Returns a copy in which those providers, and the machines read from it, have those accounts. */
  withAccounts(found: readonly Identified[]): Configuration;
  /**
   * Returns a copy whose providers have that region, where their driver has one of that name. If that
   * changes none, the result is undefined.
   */
  inRegion(location: string): Configuration | undefined;
  /**
   * Tells whether version 0.1.0 skipped the provider and served the directory's other clouds. Its
   * machines may then still be salt-cloud's, and its credential may be absent.
   */
  wasSkipped(provider: Provider): boolean;
  /** Returns the files as they were read, for another process. It holds their secrets. */
  snapshot(): ConfigSnapshot;
}
