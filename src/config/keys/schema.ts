import type { Dialect } from '../model/dialect.ts';
import { BALANCERS_KEY, COMMON_MACHINE_KEYS, POSTED_KEYS, STRUCTURE_KEYS } from './names.ts';
import type { Report } from '../model/report.ts';
import { keyAdviser } from './hints.ts';
import { filterKeys, mapping, toPlain, type Mapping, type Node } from '../yaml/tree.ts';

export type EntryKind = 'provider' | 'profile' | 'map entry';

const WITHOUT_EFFECT: Record<EntryKind, readonly string[]> = {
  provider: ['name', 'profile'],
  profile: ['name'],
  'map entry': ['extends', 'profile'],
};

/** The keys that entries of one driver may have. */
export class KeySchema {
  readonly dialect: Dialect;
  private readonly accountKeys: ReadonlySet<string>;
  private readonly machineKeys: ReadonlySet<string>;
  private readonly generalKeys: ReadonlySet<string>;
  private readonly postedKeys: ReadonlySet<string>;
  private readonly advise: (key: string) => string;
  readonly isReadByTemplate: (key: string, entry: Mapping) => boolean;

  /** `eventKeys` are the user's own keys, which `filter_events` copies into events. */
  constructor(
    dialect: Dialect,
    eventKeys: readonly string[],
    isReadByTemplate: KeySchema['isReadByTemplate'] = () => false,
  ) {
    this.dialect = dialect;
    this.isReadByTemplate = isReadByTemplate;
    this.accountKeys = new Set(dialect.providerKeys);
    const generalKeys = [...COMMON_MACHINE_KEYS, ...eventKeys];
    this.machineKeys = new Set([
      ...dialect.machineKeys,
      ...generalKeys.filter((key) => !this.isAccountKey(key)),
    ]);
    this.generalKeys = new Set(generalKeys);
    // Naming `script` in `filter_events` must not hand it to posted maps.
    const builtIn = [
      dialect.machineKeys,
      dialect.providerKeys,
      COMMON_MACHINE_KEYS,
      STRUCTURE_KEYS,
    ];
    const ownKeys = eventKeys.filter((key) => !builtIn.flat().includes(key));
    this.postedKeys = new Set([...POSTED_KEYS, ...(dialect.posted?.keys ?? []), ...ownKeys]);
    this.advise = keyAdviser(
      () => [...this.machineKeys, ...STRUCTURE_KEYS, ...this.accountKeys],
      dialect,
    );
  }

  isAccountKey(key: string): boolean {
    return this.accountKeys.has(key);
  }

  isMachineKey(key: string): boolean {
    return this.machineKeys.has(key) && !STRUCTURE_KEYS.includes(key);
  }

  /**
   * Tells whether the main file can set the key for every provider, or every machine, of the
   * driver.
   */
  takesFromMain(key: string, what: 'account' | 'machine', value?: Node): boolean {
    const { ignoresMainFile, mainFile } = this.dialect;
    if (mainFile?.supplies(key, value && toPlain(value)) === false) return false;
    if (mainFile?.wins.includes(key)) return true;
    if (what === 'account')
      return !ignoresMainFile && this.isAccountKey(key) && !this.isMachineKey(key);
    return this.isMachineKey(key) && (!ignoresMainFile || this.generalKeys.has(key));
  }

  /** Returns the settings without those for which the main file has the last word. */
  unlessOutranked(settings: Mapping, main: Mapping, report: Report): Mapping {
    return filterKeys(settings, (key, node) => {
      const winner = this.dialect.mainFile?.wins.includes(key) && main.entries.get(key);
      if (!winner || !this.takesFromMain(key, 'machine', winner)) return true;
      if (toPlain(winner) !== toPlain(node)) {
        const detail = `As in salt-cloud, "${key}" of the main file wins over this one. To let this one count, move that to the providers.`;
        report.warn(node.at, 'Key has no effect', detail);
      }
      return false;
    });
  }

  mayBePosted(key: string): boolean {
    return this.postedKeys.has(key) && key !== BALANCERS_KEY;
  }

  /**
   * Returns the keys of an entry that describe machines, with a warning for each one that is lost.
   */
  machineSettings(entry: Mapping, kind: EntryKind, report: Report): Mapping {
    const kept = new Map<string, Node>();
    for (const [key, node] of entry.entries) {
      if (kind === 'provider' && this.isAccountKey(key)) continue;
      if (key === 'requires' || this.isMachineKey(key)) {
        kept.set(key, node);
      } else if (this.isAccountKey(key)) {
        report.warn(
          node.at,
          'Key has no effect',
          `"${key}" describes the account, so a ${kind} cannot set it. Move it to a provider.`,
        );
      } else if (key === BALANCERS_KEY) {
        report.error(
          node.at,
          'Unsupported key',
          `The ${this.dialect.driver} driver has no load balancers. Remove "${key}", and join and leave yours with "after_ready" and "before_stop".`,
        );
      } else if (WITHOUT_EFFECT[kind].includes(key)) {
        report.warn(
          node.at,
          'Key has no effect',
          `"${key}" has no effect in a ${kind}. Remove it.`,
        );
      } else if (!STRUCTURE_KEYS.includes(key) && !this.isReadByTemplate(key, entry)) {
        report.warn(
          node.at,
          'Unknown key',
          `"${key}" is not a key of the ${this.dialect.driver} driver and is ignored.${this.advise(key)}`,
        );
      }
    }
    return mapping(kept, entry.at);
  }
}
