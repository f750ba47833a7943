import type { Diagnostic } from '../../base/diagnostic.ts';
import type { AddressNeed, DestroyOptions, MachineSpec } from './spec.ts';
import type { DriverMigration } from './migration.ts';

/**
 * Typed access to one merged record. A getter returns undefined for a key that is absent or null.
 * For a value of the wrong type it reports an error at the line that set it, and returns undefined.
 */
export interface SettingsReader {
  /** @internal Whether salt-cloud may have run these files, so that what it ignored is worth a warning. */
  readonly isMigrated: boolean;
  /** Lists every key of the record, including those that are null. */
  keys(): string[];
  /** Returns the value as written: null for a YAML null, undefined when the key is absent. */
  raw(key: string): unknown;
  string(key: string): string | undefined;
  boolean(key: string): boolean | undefined;
  integer(key: string): number | undefined;
  /** Lists and mappings are native YAML or a string that holds a Python or JSON literal. */
  list(key: string): unknown[] | undefined;
  mapping(key: string): Record<string, unknown> | undefined;
  /** Reads a mapping as a record of its own, so that a fault is reported at its line. */
  section(key: string): SettingsReader | undefined;
  /** @internal Reads a list of mappings, or one on its own, as `section` does. `advice` shows an item. */
  sections(key: string, advice: string): SettingsReader[];
  stringList(key: string): string[] | undefined;
  /** Numbers and booleans among the values become strings. */
  stringMapping(key: string): Record<string, string> | undefined;
  /**
   * Returns an absolute path: `~` is expanded, and a relative path starts at the configuration
   * directory.
   */
  path(key: string): string | undefined;
  /** @internal Whether the value was a literal in a string, the only form that salt-cloud read for some keys. */
  isLiteral(key: string): boolean;
  /** Returns ` Did you mean "x"?`, or an empty string when no candidate is close. */
  suggest(word: string, candidates: Iterable<string>): string;
  /** Reports an error at the line that set `key`, or at the entry when the key is absent. */
  error(key: string, summary: string, detail: string): void;
  warn(key: string, summary: string, detail: string): void;
}

export interface ProviderReading<Connection> {
  account: string;
  /** With this, `account` only stands in until the driver's `identifyAccount` has asked the cloud. */
  identity?: 'guessed';
  /**
   * The alias stands for this region of the account, and `-Q` shows that region's machines under it.
   * The names of the region's zones must start with it.
   */
  region?: string;
  connection: Connection;
}

export interface MachineReading<Settings> {
  locations: string[];
  addresses: AddressNeed[];
  onDestroy: DestroyOptions;
  settings: Settings;
  /**
   * These are the things that no two machines of an account can both have. Each starts a sentence:
   * `The id 120`.
   */
  claims?: string[];
  /** A driver that has `balancers` reads this from `load_balancers`. It is absent if that is left out. */
  loadBalancers?: string[];
  /**
   * This is what the driver's own keys say of the SSH login. `ssh_host` wins over this host, and
   * this password wins over `password`. It is hidden only if its key is named as a secret.
   */
  login?: { host?: string; password?: string; family?: 'ipv6' };
}

/** What a map or overrides that were posted to the daemon may ask of a driver. */
export interface PostedRules<Connection> {
  /** The machine keys that they may set. Any other key of the driver is refused. */
  keys: readonly string[];
  /** Finds the values of those keys that reach further than the operator's own files do. */
  check(
    posted: SettingsReader,
    granted: { profile: SettingsReader; connection: Connection },
  ): { key: string; detail: string }[];
}

/** How one driver reads its keys. It makes no cloud call and loads no SDK. */
export interface Dialect<Connection = unknown, Settings = unknown> {
  driver: string;
  /** Keys that describe the account. They never reach a machine's spec, and a map cannot set them. */
  providerKeys: readonly string[];
  /**
   * Keys that describe a machine, beyond those that every driver has. One that is among
   * `providerKeys` too is the account's in a provider, and the machine's anywhere else.
   */
  machineKeys: readonly string[];
  /**
   * The machine keys whose values may hold `${cloudctl:NAME.FIELD}`. `a.b` is `b` under `a`.
   * `readMachine` must copy that text into `settings` unchanged, and `create` gets it resolved.
   */
  referenceKeys?: readonly string[];
  /** @internal The main file supplies none of these keys, apart from the machine keys of every driver. */
  ignoresMainFile?: boolean;
  /** @internal For a driver that takes only some of its keys from the main file. */
  mainFile?: {
    /** Without a value, it tells whether the main file could supply the key. */
    supplies(key: string, value?: unknown): boolean;
    /** For these keys the main file wins over a provider, a profile and a map. */
    wins: readonly string[];
  };
  /** @internal Version 0.1.0 skipped this driver's providers. See `Configuration.wasSkipped`. */
  wasSkipped?: boolean;
  /** @internal Returns the texts that the settings hold in place of keys' values, references and all. */
  textsOf?(reader: SettingsReader, settings: Settings): Record<string, string>;
  /** @internal Returns the text that an entry gives for `render`. */
  templateIn?(reader: SettingsReader): string | undefined;
  /** @internal Returns the other paths under which a machine's `extra` shows a key of the files. */
  pathsInCloud?(path: string[]): string[][];
  /** @internal Returns the texts of the settings that are secrets, whatever they hold. */
  secretsOf?(settings: Settings): string[];
  /** @internal Returns the memory in MB of one of the cloud's named sizes, where that is known. */
  memoryOf?(size: string): number | undefined;
  /** @internal What the driver does otherwise than salt-cloud's driver for the same cloud. */
  migration?: DriverMigration;
  /** @internal Says why a deploy could not reach a new machine, as far as the files show. */
  checkReach?(spec: MachineSpec<Settings>): Pick<Diagnostic, 'severity' | 'detail'> | undefined;
  /** The SSH key of a machine that names no way to log in. */
  defaultKeyFile?: string;
  /** @internal This key of the driver's names the SSH key file too. `ssh_keyfile` wins over it. */
  keyFileKey?: string;
  /** @internal A login tries these users after those of `ssh_username`, which may then be a list. */
  fallbackUsernames?: readonly string[];
  /** With deploy off the login is still tested, since nothing else shows that the machine exists. */
  alwaysLogsIn?: boolean;
  /** Without these rules, a posted map may set none of `machineKeys`. */
  posted?: PostedRules<Connection>;
  /** Returns undefined after reporting an error. Reads no credential file. */
  readProvider(reader: SettingsReader): ProviderReading<Connection> | undefined;
  /** Returns undefined after reporting every error of the record. */
  readMachine(
    reader: SettingsReader,
    machine: {
      name: string;
      profile: string;
      connection: Connection;
      /** A caller of the daemon has chosen its name and overrides. */
      isPosted?: boolean;
      /** @internal Renders Jinja with the machine's keys in `opts`. It reports a fault under `key`. */
      render?: (key: string, source: string) => string | undefined;
    },
  ): MachineReading<Settings> | undefined;
  /** Does the part of `readMachine` that a destroy needs, for a profile on its own. */
  readDestroyOptions(reader: SettingsReader): DestroyOptions;
}
