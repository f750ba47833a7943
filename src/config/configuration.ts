import type { DeploySite } from './main/deploy.ts';
import type { Diagnostic } from '../base/diagnostic.ts';
import type { HostSettings } from './inventory/profile.ts';
import type { InventoryRules } from './main/inventory.ts';
import type { SecretPlace } from './providers/known-secrets.ts';
import type { Reporting } from './main/reporting.ts';
import type { MigrationNote } from './migration/notes.ts';
import type { Playbook } from './model/playbook.ts';
import type { ReconciledMap } from './main/reconcile.ts';
import type { Snapshot } from './providers/snapshot.ts';
import type { DestroyOptions, MachineSpec, Provider, SecretReference } from './model/spec.ts';

/** The keys of the main `cloud` file that steer a command rather than describe a machine. */
export interface MainSettings {
  parallel: boolean;
  assumeYes: boolean;
  output?: string;
  reporting: Reporting;
  poolSize?: number;
  enableHardMaps: boolean;
  /** Absolute. */
  stateDir?: string;
  redisUrl?: string;
  server?: string;
  /** `request_timeout`: seconds that one cloud call may take. */
  requestTimeout?: number;
  /** `retry_timeout`: seconds for which a write is retried after passing errors. */
  retryTimeout?: number;
  /** `operation_timeout`: seconds that the cloud may take over one accepted write. */
  operationTimeout?: number;
  /** `replace_batch`: how many machines a run replaces or restarts at a time. */
  replaceBatch?: number;
  /** `history_runs`: finished runs to keep. */
  historyRuns?: number;
  /** `history_events`: events to keep. */
  historyEvents?: number;
  /** `query.selection`: the fields of a full node that a select query shows. */
  querySelection?: string[];
  /** Unset when no `sock_dir` applies. A master may or may not be listening. */
  saltBus?: SaltBus;
  reconcile: ReconciledMap[];
  webhooks: Webhook[];
  deploy: DeploySite;
  inventory: InventoryRules;
}

export interface SaltBus {
  /** The path of the socket at which a master takes events. */
  socket: string;
  /** `salt_length_prefix`: each frame follows its length. */
  lengthPrefix: boolean;
}

export interface UsableWebhook {
  name: string;
  url: string;
  /** The signing key, in base64. */
  key: string;
  /** Globs, of which an event's tag must match one. */
  tags: string[];
  /** Seconds that one attempt may take. */
  timeout: number;
}

/** `problem` tells of an sdb value that this process cannot look up. */
export type Webhook = UsableWebhook | { name: string; problem: string };

/** A provider entry that cannot be used: its driver is unknown, or it has errors. */
export interface UnusableProvider {
  alias: string;
  driver?: string;
  reason: 'unknown-driver' | 'invalid';
  /** Why the package that it names cannot be used in this process. */
  packageFault?: string;
}

export interface MachineRequestOptions {
  /** Keys set by typed flags, such as `deploy: false`. They beat every file. */
  flags?: Record<string, unknown>;
  /** Beats the map's `# cloudctl-map:` line. */
  mapId?: string;
  /** Reads a map's playbooks too, unless `names` selects only part of it. */
  withPlaybooks?: boolean;
}

export interface Selection {
  /** In map order. Incomplete when `diagnostics` has an error. */
  specs: MachineSpec[];
  /**
   * Machines of the map that `names` left out but a selected machine requires or refers to. They
   * are not created.
   */
  prerequisites: MachineSpec[];
  /** In order. Absent unless they were asked for and the map has some. */
  playbooks?: Playbook[];
  mapId?: string;
  /** It is of a map, and no names have narrowed it. */
  isWholeMap?: boolean;
  /** The files that the map includes or imports, and that hold nothing. */
  emptyIncludes?: string[];
  /**
   * Everything to show for this command, the configuration's own problems included: a fault in an
   * entry that the selection uses is an error, and in any other entry a warning.
   */
  diagnostics: Diagnostic[];
}

/** A file in maps/ or cloud.maps.d/. */
export interface HeldMap {
  /** The file's name without its extension. */
  name: string;
  /** From the configuration directory. */
  file: string;
  path: string;
}

/** A map anywhere below maps/ or cloud.maps.d/, as far as it could be read. */
export interface SurveyedMap extends Pick<Selection, 'mapId' | 'specs'> {
  /** From the configuration directory. */
  file: string;
  /** Set when it has errors. `mayList` says whether it may list a machine that `specs` lacks. */
  fault?: { problem: string; mayList(name: string): boolean };
}

/** A provider, a profile or a machine of a map, as it may be shown. */
export interface ShownEntry {
  name: string;
  /** Its own keys over those that it inherits. Secrets and whatever came from sdb are hidden. */
  settings: Record<string, unknown>;
}

export interface ShownMap {
  mapId?: string;
  machines: (ShownEntry & { profile: string })[];
  diagnostics: Diagnostic[];
}

/** A loaded configuration directory. No method throws for bad input. */
export interface Configuration {
  directory: string;
  main: MainSettings;
  /** In file order. One that has a `packageFault` is among them, and fails when it is opened. */
  providers: Provider[];
  unusableProviders: UnusableProvider[];
  /**
   * For a command that selects no machines. A fault in the main file is always an error. `uses`
   * says what else is: nothing, a fault in any provider, or a fault in any entry at all.
   */
  diagnostics(uses: 'main' | 'providers' | 'everything'): Diagnostic[];
  /** `names` selects part of the map; an empty list selects all of it. */
  readMap(file: string, options?: MachineRequestOptions & { names?: string[] }): Selection;
  readProfile(
    profile: string,
    names: string[],
    options?: MachineRequestOptions & { overrides?: Record<string, unknown> },
  ): Selection;
  /** Machines of a driver that needs no provider, described by the main file and `overrides` alone. */
  readHost: Configuration['readProfile'];
  /** Undefined for a profile that is unknown or has no usable provider. */
  describeProfile(profile: string): { provider: Provider; onDestroy: DestroyOptions } | undefined;
  /** What an inventory without a map takes from a profile. Undefined as for `describeProfile`. */
  describeHosts(profile: string): { settings: HostSettings; diagnostics: Diagnostic[] } | undefined;
  /** The faults that only an inventory would meet, with those machines of a map. */
  checkInventory(specs: MachineSpec[]): Diagnostic[];
  /** What behaves otherwise than under salt-cloud, apart from what `diagnostics` have told. */
  differences(map: string | undefined, diagnostics: Diagnostic[]): Promise<MigrationNote[]>;
  /** One machine of each profile that is complete without a map. */
  sampleMachines(): MachineSpec[];
  /** Those that the main file defines without an error. */
  listPlaybooks(): Playbook[];
  showProviders(): (ShownEntry & { driver?: string; isUsable: boolean })[];
  showProfiles(): ShownEntry[];
  showMap(file: string): ShownMap;
  /** The secrets of the files, to hide wherever else they turn up. */
  listSecrets(): string[];
  /** The keys that the files take from sdb for a machine of that profile, or of any. */
  listSecretPlaces(profile: string | undefined): SecretPlace[];
  /** Reads the folders afresh. */
  listMaps(): HeldMap[];
  /** Reads every map afresh, in subfolders too. */
  surveyMaps(): SurveyedMap[];
  /** Equal for two loads that found the same settings and faults. */
  fingerprint(): string;
  resolveSecret(reference: SecretReference): string | undefined;
  /** The files as they were read, for another process. It holds their secrets. */
  snapshot(): Snapshot;
}
