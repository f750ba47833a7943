/** Tells which providers are configured, and which of them a word means. Nothing here asks a cloud. */
import { RefusedError } from '../base/refused.ts';
import { suggest } from '../base/suggest.ts';
import type { Configuration } from '../config/configuration.ts';
import type { Provider } from '../config/model/spec.ts';
import { driversOf } from '../drivers/plugins/load.ts';
import { describeSkipped, type SkippedProvider } from '../plan/targets.ts';
import type { NodeView } from './api/run.ts';

/** An owner is a provider as the public shapes name it. */
export interface Owner {
  /** This is the provider's alias. */
  provider: string;
  driver: string;
}

export type ListedNode = NodeView & {
  /** A daemon does not tell the incarnation, by which two spellings of one cloud are known as one. */
  incarnation?: string;
  /** Every alias of its account lists it, but a query without a map shows it under this one alone. */
  listed_under?: string;
};

export interface ProviderListing extends Owner {
  /** It is equal for the aliases that reach the same machines. */
  account: string;
  /** Its driver is missing. */
  isSkipped?: boolean;
  machines: ListedNode[];
  /** It is not empty when the listing failed or is partial. */
  problems: string[];
  /** The map has these names under this provider. */
  wanted?: string[];
  mapId?: string;
}

export interface ListRequest {
  /** This is the map's path or name, as it was typed. */
  map?: string;
  mapId?: string;
  /** These words choose a part of the map. */
  names?: string[];
  /** Only the machines that these words may mean need their addresses. By default, all that are shown do. */
  addressesOf?: string[];
  /** It is true if the whole of each machine's `extra` is worth a further call. */
  isDetailed?: boolean;
  /** Adds a listing, which has only a problem, for each provider whose driver is missing. */
  withSkipped?: boolean;
}

export const ownerOf = ({ alias, driver }: Provider): Owner => ({ provider: alias, driver });

/** Gives the usable providers and profiles, in file order. */
export function describeConfigured(configuration: Configuration) {
  const profiles = configuration.showProfiles().flatMap(({ name }) => {
    const provider = configuration.describeProfile(name)?.provider;
    return provider ? { name, ...ownerOf(provider) } : [];
  });
  return { providers: configuration.providers.map(ownerOf), profiles };
}

export function skippedListing(skipped: SkippedProvider): ProviderListing {
  const owner = { provider: skipped.provider, driver: skipped.driver };
  const problems = [describeSkipped(skipped)];
  return { ...owner, account: owner.driver, isSkipped: true, machines: [], problems };
}

/** A listing needs no store, unless a driver without a cloud keeps its machines there. */
export function listsFromStore(
  configuration: Configuration,
  listed: { driver: string }[],
): boolean {
  const used = new Set(listed.map(({ driver }) => driver));
  return driversOf(configuration).some(
    ({ dialect, hasNoCloud }) => hasNoCloud && used.has(dialect.driver),
  );
}

const aliasOf = (one: Provider | Owner) => ('alias' in one ? one.alias : one.provider);
const fullNameOf = (one: Provider | Owner) => `${aliasOf(one)}:${one.driver}`;

/**
 * Gives the providers that a word means, and refuses a word that means none. `ALIAS` and
 * `ALIAS:DRIVER` always count. `orDriver` tells when a driver's name, or `all`, counts too.
 */
export function providersNamed<One extends Provider | Owner>(
  providers: One[],
  word: string,
  orDriver: 'never' | 'failing an alias' | 'always',
): One[] {
  const hasAlias = (one: One) => word === aliasOf(one) || word === fullNameOf(one);
  const takesDriver = orDriver === 'always' || (orDriver !== 'never' && !providers.some(hasAlias));
  if (takesDriver && word === 'all') return providers;
  const named = providers.filter((one) => hasAlias(one) || (takesDriver && word === one.driver));
  if (named.length > 0) return named;
  const known = providers.flatMap((one) => [
    aliasOf(one),
    fullNameOf(one),
    ...(takesDriver ? [one.driver] : []),
  ]);
  throw new RefusedError(
    'missing',
    `No usable provider is named "${word}".${suggest(word, known)}`,
  );
}

/** Gives the provider that a function is called on. `refuse` makes the error for a word that means several. */
export function onlyProviderNamed<One extends Provider | Owner>(
  providers: One[],
  word: string,
  refuse: (message: string) => Error,
): One {
  const named = providersNamed(providers, word, 'failing an alias');
  const [only, another] = named;
  if (only && !another) return only;
  if (!only) throw new RefusedError('missing', 'No provider is usable.');
  throw refuse(`"${word}" could be ${named.map(fullNameOf).join(' or ')}. Name one of them.`);
}
