import { formatPlace } from '../../base/diagnostic.ts';
import { hexDigestOf } from '../../base/digest.ts';
import { displayPath, readText, resolvePath } from './read.ts';
import { isOn } from './salt-options.ts';
import { findCiphertext } from '../yaml/ciphertext.ts';
import { overlay } from '../yaml/merge.ts';
import { parseYaml, plainSource } from '../yaml/parse.ts';
import {
  childOf,
  EMPTY,
  isNull,
  mapping,
  mapScalars,
  scalar,
  stringOf,
  toPlain,
  type Mapping,
  type Node,
  type Scalar,
} from '../yaml/tree.ts';
import { NOWHERE } from '../model/report.ts';

export interface Sdb {
  /** Replaces every `sdb://NAME/KEY` string by its value, or marks it as unresolved. */
  resolveAll(root: Mapping): Mapping;
  /** A string says why there is no value. */
  lookUp(uri: string): Node | string;
  /** A load waits for no server, so these lookups stay unresolved until `withAnswers`. */
  vault: VaultLookups;
}

export interface VaultLookups {
  /** Salt's `vault` option, with its own lookups resolved. */
  settings?: Node;
  /** The key in Vault of each address that `resolveAll` has met. */
  keys: Map<string, string>;
}

interface SdbContext {
  /**
   * These options are the main file laid over the master's. Its top-level keys define the stores.
   */
  options: Mapping;
  env: Readonly<Record<string, string | undefined>>;
  directory: string;
  cwd: string;
  /** An emulation reaches nothing outside, so it gets stand-ins for what is in Vault. */
  isEmulated?: boolean;
}

/** A string says why there is no value. */
type Store = (key: string) => Node | string;

const ADDRESS = /^sdb:\/\/([^/]+)\/(.+)$/;
const NOT_READ = 'Vault has not been read for it';

export const isSdbUri = (text: string): boolean => text.startsWith('sdb://');

export function createSdb(context: SdbContext): Sdb {
  const stores = new Map<string, Store>();
  const keys = new Map<string, string>();
  const standIns = new Map<string, Node>();

  function lookUp(uri: string): Node | string {
    const [, name, key] = ADDRESS.exec(uri) ?? [];
    if (!name || !key) return 'it does not have the form sdb://NAME/KEY';
    const store = stores.get(name) ?? openStore(name, context);
    stores.set(name, store);
    return standIns.get(uri) ?? store(key);
  }

  function resolve(leaf: Scalar, path: string[]): Node {
    if (!isSdbUri(leaf.text)) return leaf;
    const uri = leaf.text;
    if (lookUp(uri) === NOT_READ) {
      if (context.isEmulated) standIns.set(uri, standInFor(leaf, path));
      else keys.set(uri, uri.replace(ADDRESS, '$2'));
    }
    return answered(leaf, lookUp(uri));
  }

  const written = context.options.entries.get('vault');
  const settings =
    written &&
    mapScalars(written, (leaf) => (isSdbUri(leaf.text) ? answered(leaf, lookUp(leaf.text)) : leaf));
  return { resolveAll: (root) => mapLeaves(root, resolve), lookUp, vault: { settings, keys } };
}

/** Gives an sdb whose `resolveAll` puts Vault's answers in the places that `sdb` left unresolved. */
export function withAnswers(sdb: Sdb, answers: ReadonlyMap<string, Node | string>): Sdb {
  function resolve(leaf: Scalar): Node {
    const answer = leaf.unresolved === NOT_READ ? answers.get(leaf.text) : undefined;
    return answer === undefined ? leaf : answered(leaf, answer);
  }
  return {
    resolveAll: (root) => mapLeaves(root, resolve),
    lookUp: (uri) => answers.get(uri) ?? sdb.lookUp(uri),
    vault: sdb.vault,
  };
}

function mapLeaves(root: Mapping, resolve: (leaf: Scalar, path: string[]) => Node): Mapping {
  const entries = [...root.entries].map(([key, node]) => [key, mapScalars(node, resolve)] as const);
  return mapping(new Map(entries), root.at);
}

function answered(leaf: Scalar, found: Node | string): Node {
  if (typeof found === 'string') return { ...leaf, unresolved: found };
  const { at, text: sdb } = leaf;
  return { ...mapScalars(found, (each, path) => ({ ...each, at, source: { sdb, path } })), at };
}

/** The text passes for a name, a label or a password. A token may need an id before its secret. */
function standInFor({ text, at }: Scalar, path: string[]): Node {
  const standIn = `vault-stand-in-${hexDigestOf(text, 8)}`;
  return scalar(path.join() === 'token' ? `id=${standIn}` : standIn, at);
}

function openStore(name: string, context: SdbContext): Store {
  const definition = context.options.entries.get(name);
  const driver = stringOf(childOf(definition, 'driver'));
  if (driver === 'vault') return () => NOT_READ;
  if (driver === 'yaml') return openYamlStore(definition, context);
  if (driver === 'env') {
    // CI systems set a secret that they lack to the empty string.
    return (key) => {
      const value = context.env[key];
      if (typeof value === 'string' && value !== '') return scalar(value, NOWHERE);
      return `the environment variable ${key} is unset or empty`;
    };
  }
  if (driver) {
    return () => `the sdb driver "${driver}" is not supported, only "env", "yaml" and "vault" are`;
  }
  return () =>
    `no store is named "${name}". Define it in the main cloud file, as in "${name}: {driver: env}"`;
}

function openYamlStore(definition: Node | undefined, { directory, cwd }: SdbContext): Store {
  const files = childOf(definition, 'files');
  if (files?.kind !== 'sequence') return () => 'its store has no "files" list';
  if (files.items.length > 1 && !mergesAsUsual(childOf(definition, 'merge'))) {
    return () => `its store has a "merge" option, which cloudctl lacks. Put the values in one file`;
  }
  let data = EMPTY;
  for (const item of files.items) {
    const path = resolvePath(directory, stringOf(item) ?? '');
    const file = displayPath(cwd, path);
    const text = readText(path);
    if (typeof text !== 'string') return () => `${file} cannot be read: ${text.problem}`;
    const {
      root = EMPTY,
      faults: [fault],
    } = parseYaml(plainSource(file, text));
    if (fault || root.kind !== 'mapping') {
      return () => `${formatPlace(fault?.at ?? root.at)} is not a valid YAML mapping`;
    }
    data = overlay(data, root);
  }
  return (key) => {
    const node = key.split(':').reduce<Node | undefined>(childOf, data);
    if (!node || isNull(node)) return `no file of its store sets "${key}"`;
    const isEncrypted =
      isOn(childOf(definition, 'gpg')) && findCiphertext(JSON.stringify(toPlain(node))) >= 0;
    return isEncrypted ? 'it is encrypted, and cloudctl does not run gpg. Decrypt the file' : node;
  };
}

function mergesAsUsual(options: Node | undefined): boolean {
  const strategy = stringOf(childOf(options, 'strategy')) ?? 'smart';
  return ['smart', 'recurse'].includes(strategy) && !isOn(childOf(options, 'merge_lists'));
}
