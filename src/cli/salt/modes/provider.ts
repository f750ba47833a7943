/** The modes that are about a provider and not a machine: `-f` and the `--list-*` flags. */
import { suggest } from '../../../base/suggest.ts';
import type { CatalogueKind } from '../../../drivers/contract/functions.ts';
import { byDriver } from '../../../app/api/salt-results.ts';
import type { DriverCall, Owner } from '../../service.ts';
import { badInput, EXIT } from '../../exit.ts';
import type { Invocation } from '../invocation.ts';
import { statusOf, tellOutcome } from '../outcomes.ts';

export async function runFunction(
  { service, output }: Invocation,
  word: string,
  call: DriverCall,
): Promise<number> {
  const owners = providersNamed(word, (await service.configured()).providers);
  const [owner] = owners;
  if (!owner || owners.length > 1) {
    const choices = owners.map(({ provider, driver }) => `${provider}:${driver}`).join(' or ');
    throw badInput(`"${word}" could be ${choices}. Name one of them.`);
  }
  const calls = await service.calls();
  const outcome = await calls.callFunction(owner, call);
  await output.result(byDriver([{ ...owner, value: tellOutcome(call.name, outcome) }]));
  return statusOf([outcome]);
}

export async function showCatalogue(
  { service, output }: Invocation,
  word: string,
  kind: CatalogueKind,
): Promise<number> {
  const owners = providersListed(word, (await service.configured()).providers);
  const calls = await service.calls();
  const outcomes = await calls.catalogues(owners, kind);
  const entries = outcomes.map((one) => ({ ...one, value: tellOutcome(one.provider, one) }));
  await output.result(byDriver(entries));
  return statusOf(outcomes);
}

export async function listProviders({ service, output }: Invocation): Promise<number> {
  const { providers } = await service.configured();
  await output.result(byDriver(providers.map((owner) => ({ ...owner, value: {} }))));
  return EXIT.done;
}

export async function listProfiles({ service, output }: Invocation, word: string): Promise<number> {
  const { providers, profiles } = await service.configured();
  const chosen = providersListed(word, providers);
  const entries = profiles
    .filter((own) =>
      chosen.some((one) => one.provider === own.provider && one.driver === own.driver),
    )
    .map(({ name, provider, driver }) => [name, { [driver === word ? driver : provider]: {} }]);
  await output.result(Object.fromEntries(entries));
  return EXIT.done;
}

const namesOf = ({ provider, driver }: Owner) => [provider, driver, `${provider}:${driver}`];

/** Gives the providers that a word means: an alias or `alias:driver`, or failing that a driver. */
function providersNamed(word: string, providers: Owner[]): Owner[] {
  const byAlias = providers.filter(({ provider }) => provider === word);
  if (byAlias.length > 0) return byAlias;
  const named = providers.filter((one) => namesOf(one).includes(word));
  if (named.length > 0) return named;
  const advice = suggest(word, providers.flatMap(namesOf));
  throw badInput(`No usable provider has the alias or driver "${word}".${advice}`);
}

/** In the `--list-*` flags, a word may also be `all`, or mean every provider of that driver. */
function providersListed(word: string, providers: Owner[]): Owner[] {
  if (word === 'all') return providers;
  const named = providersNamed(word, providers);
  return providers.filter((one) => named.includes(one) || one.driver === word);
}
