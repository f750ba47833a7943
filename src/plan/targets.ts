/** The one rule by which a word that an operator gives picks a machine. */
import { addTo } from '../base/collections.ts';
import type { Configuration } from '../config/configuration.ts';
import type { Machine } from '../drivers/contract/driver.ts';
import { isAtPlace } from './identity.ts';

export interface ProviderName {
  /** The alias. */
  provider: string;
  driver: string;
}

export type SkippedProvider = ProviderName & { hasErrors?: boolean };

/** These are the fields of a machine by which a word can pick it. */
export type Findable = Pick<Machine, 'id' | 'name' | 'location' | 'incarnation'>;

/** A machine of one account. */
export interface Candidate<Found extends Findable = Machine> extends ProviderName {
  /** These are all the aliases that reach the account. */
  providers: string[];
  machine: Found;
}

/** A word is `[PROVIDER:][PLACE/]NAME`, where a provider is `ALIAS` or `ALIAS:DRIVER`. */
export interface Query {
  word: string;
  provider?: string;
  driver?: string;
  /** A location or an id. */
  place?: string;
  /** This is a machine's name or its id. */
  name: string;
}

/** A colon ends a provider only if one has that name, so a machine's own name may hold one. */
export function parseQuery(word: string, providers: ProviderName[]): Query {
  const prefixes: { provider: string; driver?: string }[] = [
    ...providers.map(({ provider, driver }) => ({ provider, driver })),
    ...providers.map(({ provider }) => ({ provider })),
  ];
  const named = prefixes.find((one) => word.startsWith(prefixOf(one)));
  const rest = named ? word.slice(prefixOf(named).length) : word;
  const slash = rest.indexOf('/');
  return {
    word,
    ...named,
    place: slash > 0 ? rest.slice(0, slash) : undefined,
    name: rest.slice(slash + 1),
  };
}

const prefixOf = ({ provider, driver }: { provider: string; driver?: string }): string =>
  driver === undefined ? `${provider}:` : `${provider}:${driver}:`;

/** Tells whether the word may mean a machine of that provider. */
export function asksProvider(query: Query, { provider, driver }: ProviderName): boolean {
  return (query.provider ?? provider) === provider && (query.driver ?? driver) === driver;
}

/** Gives a test for the machines that have one of these as their name or id. */
export function isAmong(names: string[]): (machine: Findable) => boolean {
  const wanted = new Set(names);
  return ({ name, id }) => wanted.has(name) || wanted.has(id);
}

/** These providers are passed over without an error. They may have any machine. */
export function skippedProviders({ unusableProviders }: Configuration): SkippedProvider[] {
  return unusableProviders.flatMap(({ alias, driver, reason, isForeign }) =>
    (reason === 'unknown-driver' || isForeign) && driver !== undefined
      ? { provider: alias, driver, ...(reason === 'invalid' && { hasErrors: true }) }
      : [],
  );
}

/** Names the unusable providers that may hold machines which cloudctl has marked. */
export function unseenProviders({ unusableProviders }: Configuration): string[] {
  return unusableProviders.flatMap(({ alias, isForeign }) => (isForeign ? [] : alias));
}

export const describeSkipped = ({ provider, driver, hasErrors }: SkippedProvider): string =>
  `Provider "${provider}" cannot be asked: ${hasErrors ? 'its entry has errors' : `cloudctl has no driver "${driver}"`}.`;

export class MachineFinder<One extends Candidate<Findable>> {
  private readonly byNameOrId = new Map<string, One[]>();

  constructor(candidates: One[]) {
    for (const one of candidates) {
      for (const key of new Set([one.machine.name, one.machine.id])) {
        addTo(this.byNameOrId, key, one);
      }
    }
  }

  /** Finds the machines that the word fits. Nothing may be done unless there is exactly one. */
  find(query: Omit<Query, 'word'>): One[] {
    const { provider, driver, place, name } = query;
    const fits = (this.byNameOrId.get(name) ?? []).filter(
      (one) =>
        (provider === undefined || one.providers.includes(provider)) &&
        (driver ?? one.driver) === one.driver &&
        (place === undefined || isAtPlace(one.machine, place)),
    );
    return fits.filter((one, index) => !fits.slice(0, index).some((other) => isSame(one, other)));
  }

  /** Says how to name each of the machines that one word fits. */
  describeAmbiguity(matches: One[]): string {
    const words = matches.map((one) => this.wordFor(one));
    return `It fits ${matches.length} machines: ${words.join(' and ')}. Name one of them in that way.`;
  }

  /** Returns the plainest word that fits this machine alone. */
  private wordFor({ provider, driver, machine: { name, location, id } }: One): string {
    const fullest = { provider, driver, place: id, name };
    const forms: Omit<Query, 'word'>[] = [
      { place: location, name },
      { provider, name },
      { place: id, name },
      { provider, place: location, name },
      { provider, place: id, name },
    ];
    return formatQuery(forms.find((form) => this.find(form).length === 1) ?? fullest);
  }
}

export function formatQuery({ provider, driver, place, name }: Omit<Query, 'word'>): string {
  const prefix = provider === undefined ? '' : prefixOf({ provider, driver });
  return place === undefined ? `${prefix}${name}` : `${prefix}${place}/${name}`;
}

/** Providers that spell one cloud in two ways count as two accounts, with the same machines. */
function isSame({ driver, machine }: Candidate<Findable>, other: Candidate<Findable>): boolean {
  const { incarnation, location } = other.machine;
  if (driver !== other.driver || incarnation === undefined) return false;
  return machine.incarnation === incarnation && machine.location === location;
}
