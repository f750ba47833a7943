/** What the files as a whole say is secret, for hiding it wherever else it turns up. */
import type { Definitions } from './definitions.ts';
import { findSecrets, type FoundSecret } from '../keys/secrets.ts';
import { referenceOf } from '../keys/written.ts';
import type { Lookup } from '../model/written.ts';
import { childOf, filterKeys, type Mapping, type Node } from '../yaml/tree.ts';

/** A key that the files take from sdb. Whatever a machine has there is secret, an old value too. */
export interface SecretPlace {
  /** The key's path, such as `['labels', 'team']`. Positions in a list are left out. */
  path: string[];
  /** The items that the files write openly in the same list. */
  except: string[];
}

export interface KnownSecrets {
  values: string[];
  lookups: Lookup[];
  /** These come from Vault, and each has its source. */
  ofVault: FoundSecret[];
  /** Any profile's places count for a machine whose profile is unknown. */
  placesOf(profile: string | undefined): SecretPlace[];
}

const known = new WeakMap<Definitions, KnownSecrets>();

export function knownSecrets(definitions: Definitions): KnownSecrets {
  const secrets = known.get(definitions) ?? gather(definitions);
  known.set(definitions, secrets);
  return secrets;
}

function gather(definitions: Definitions): KnownSecrets {
  const { sources, providers, profiles, sensitiveKeys, schemas } = definitions;
  const entries = [...providers, ...profiles.values()].map(({ settings }) => settings);
  const options = [sources.master.root, sources.main.root].flatMap(withOnlyLoginOfVault);
  const found = [...options, ...entries].flatMap((settings) =>
    findSecrets(settings, sensitiveKeys),
  );

  const withAliases = (place: SecretPlace): SecretPlace[] => [
    place,
    ...schemas
      .flatMap(({ dialect }) => dialect.pathsInCloud?.(place.path) ?? [])
      .map((path) => ({ ...place, path })),
  ];
  const placesIn = (settings: Mapping) => lookupsIn(settings, []).flatMap(withAliases);
  // A map's entry may choose any provider.
  const defaults = providers.flatMap(({ usable }) => usable?.defaults ?? []);
  const shared = [sources.main.root, ...defaults].flatMap(placesIn);
  const own = new Map([...profiles].map(([name, { settings }]) => [name, placesIn(settings)]));
  const all = [...own.values()].flat();
  return {
    values: [...new Set(found.map(({ value }) => value))],
    lookups: found.flatMap(({ value, source }) =>
      source ? { value, reference: referenceOf(source) } : [],
    ),
    ofVault: found.filter(({ source }) => source && sources.sdb.vault.keys.has(source.sdb)),
    placesOf: (profile = '') => [...shared, ...(own.get(profile) ?? all)],
  };
}

/** Most of Salt's `vault` option is secret only by its names, as in `token_backend: disk`. */
function withOnlyLoginOfVault(options: Mapping): Mapping[] {
  const auth = childOf(childOf(options, 'vault'), 'auth');
  if (auth?.kind !== 'mapping') return [options];
  return [
    filterKeys(options, (key) => key !== 'vault'),
    filterKeys(auth, (key) => key === 'token' || key === 'secret_id'),
  ];
}

const isLookup = (node: Node): boolean =>
  node.kind === 'scalar' && (node.source !== undefined || node.unresolved !== undefined);

function lookupsIn(node: Node, path: string[], except: string[] = []): SecretPlace[] {
  if (node.kind === 'mapping') {
    return [...node.entries].flatMap(([key, child]) => lookupsIn(child, [...path, key]));
  }
  if (node.kind === 'scalar') return isLookup(node) ? [{ path, except }] : [];
  const open = node.items.flatMap((item) =>
    item.kind === 'scalar' && !isLookup(item) ? item.text : [],
  );
  return node.items.flatMap((item) => lookupsIn(item, path, open));
}
