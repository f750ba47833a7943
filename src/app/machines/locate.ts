/** Finds the machines and addresses that a request to the daemon names. */
import { RefusedError } from '../../base/refused.ts';
import { withinScope } from '../../base/scope.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { Provider } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import {
  distinctAccounts,
  type Clouds,
  accessOf,
  isOwnResource,
  listAccount,
} from '../../engine/index.ts';
import { describeSkipped, formatQuery, skippedProviders } from '../../plan/targets.ts';
import { ownerOf, providersNamed, type ListRequest } from '../providers.ts';
import { Homes } from '../../plan/homes.ts';
import { matchWords } from './match.ts';
import {
  listMachines,
  listAddresses,
  meantBy,
  redactedNode,
  type ProviderAddresses,
} from './query.ts';
import { withoutConfidential } from '../../events/confidential.ts';
import { groupByName, isAtPlace } from '../../plan/identity.ts';

export const CHOOSE_BY_QUERY =
  'Under /v1/machines, "provider" and "location", which also takes an id, do the same.';

export interface LocatedMachine {
  machine: Machine;
  /** This is the alias of its profile if that reaches it, or else the first one that does. */
  provider: Provider;
  /** All these aliases reach it. */
  providers: string[];
  /** Where the aliases stand for regions, a query shows it under this one. */
  listedUnder?: string;
  /** It was listed through these, so a call about it needs no new login. */
  clouds: Clouds;
}

export interface MachinePlace {
  provider?: string;
  /** It may also be an id, for machines that share a name and a location. */
  location?: string;
}

/** Gives every provider when no alias is given. */
export function providersFor({ providers }: Configuration, alias?: string): Provider[] {
  return alias === undefined ? providers : providersNamed(providers, alias, 'never');
}

export function problemsView(listings: { provider: Provider; problems: string[] }[]) {
  return listings.flatMap(({ provider: { alias, driver }, problems }) =>
    problems.map((message) => ({ provider: alias, driver, message })),
  );
}

/** Lists each machine once, however many aliases point at its account. */
export async function locateMachines(
  clouds: Clouds,
  { provider: alias, location, addressesOf }: MachinePlace & Pick<ListRequest, 'addressesOf'>,
) {
  const { configuration } = clouds;
  const chosen = providersFor(configuration, alias);
  const isThere = (machine: Machine) => location === undefined || isAtPlace(machine, location);
  const isMeant = meantBy(clouds, addressesOf);
  const listings = await listMachines(clouds, chosen, (one) => isThere(one) && isMeant(one));

  const homes = new Homes(configuration);
  const machines = distinctAccounts(chosen).flatMap((first): LocatedMachine[] => {
    const peers = chosen.filter(({ account }) => account === first.account);
    const providers = peers.map((peer) => peer.alias);
    const listed = listings.find(({ provider }) => provider === first)?.machines ?? [];
    return listed.filter(isThere).map((machine) => {
      const listedUnder = homes.of(first, machine);
      const own = homes.aliasOfProfile(machine) ?? listedUnder;
      const provider = peers.find((peer) => peer.alias === own) ?? first;
      return { machine, provider, providers, listedUnder, clouds };
    });
  });
  machines.sort((a, b) => a.machine.name.localeCompare(b.machine.name, 'en'));
  return { machines, problems: problemsView(listings) };
}

/** Every metadata value is hidden: nobody can tell which of them a map or a person meant as secret. */
export function locatedNode({ machine, clouds }: Pick<LocatedMachine, 'machine' | 'clouds'>) {
  const node = redactedNode(machine, clouds.configuration);
  return { ...node, extra: withoutConfidential(node.extra) };
}

export function locatedView(located: LocatedMachine) {
  const { provider, providers, listedUnder } = located;
  const where = { providers, ...(listedUnder && { listed_under: listedUnder }) };
  return { ...locatedNode(located), ...ownerOf(provider), ...where };
}

/** Rejects if a word fits several machines, or fits none while a provider cannot be asked. */
export async function findAll(clouds: Clouds, words: string[], only?: string) {
  const { configuration } = clouds;
  const { machines, problems } = await locateMachines(clouds, {
    provider: only,
    addressesOf: words,
  });
  const skipped = skippedProviders(configuration);
  const matched = matchWords(words, {
    machines: machines.map((located) => ({ ...located, ...accessOf(located.provider), located })),
    providers: [...configuration.providers.map(accessOf), ...skipped],
    gaps: [...problems, ...skipped.map((one) => ({ ...one, message: describeSkipped(one) }))],
  });

  const chosen = new Set<LocatedMachine>();
  const unmatched: string[] = [];
  for (const { query, match, ambiguity, gaps } of matched) {
    if (ambiguity)
      throw new RefusedError('state', `${query.name}: ${ambiguity} ${CHOOSE_BY_QUERY}`);
    if (match) chosen.add(match.located);
    else if (!gaps[0]) unmatched.push(query.word);
    else {
      const message = `Whether ${query.name} exists is unknown. ${gaps[0].message}`;
      throw new RefusedError('cloud', message, { problems: gaps });
    }
  }
  return { chosen: [...chosen], unmatched };
}

export async function findOne(
  clouds: Clouds,
  name: string,
  place: MachinePlace,
): Promise<LocatedMachine> {
  const { provider, location } = place;
  const word = formatQuery({ provider, place: location, name });
  const [located] = (await findAll(clouds, [word], provider)).chosen;
  if (located) return located;
  throw new RefusedError('missing', `No machine${withinScope(clouds.scope)} is named "${name}".`);
}

export async function describeAddresses(clouds: Clouds, alias?: string) {
  const providers = distinctAccounts(providersFor(clouds.configuration, alias));
  const listings = await Promise.all(
    providers.map(async (one) => inScope(clouds, await listAddresses(clouds, one))),
  );
  const addresses = listings.flatMap(addressesView);
  addresses.sort((a, b) => a.name.localeCompare(b.name, 'en'));
  return { addresses, problems: problemsView(listings) };
}

/** An address goes with its machine, so a scope needs the machines listed too. */
async function inScope(clouds: Clouds, listed: ProviderAddresses): Promise<ProviderAddresses> {
  const store = clouds.scope?.maps && (await clouds.backendAtHand())?.store;
  if (!store) return listed;
  const { provider, addresses, problems } = listed;
  const { machines, strangers, problem } = await listAccount(clouds, accessOf(provider), {
    needsAddresses: () => false,
  });
  const listing = { machines: groupByName(machines), strangers };
  const scoped = { store, clouds, account: provider.account, listing };
  const areOwn = await Promise.all(addresses.map((one) => isOwnResource(scoped, one)));
  return {
    provider,
    addresses: addresses.filter((_, index) => areOwn[index]),
    problems: [...new Set([...problems, ...(problem ? [problem] : [])])],
  };
}

function addressesView({ provider, addresses }: ProviderAddresses) {
  return addresses.map(({ name, scope, ip, role, users, mark }) => ({
    name,
    provider: provider.alias,
    driver: provider.driver,
    region: scope,
    address: ip ?? null,
    type: role ?? null,
    users,
    reserved_for: mark?.machine ?? null,
  }));
}
