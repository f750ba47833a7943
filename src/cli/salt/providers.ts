import { suggest } from '../../base/suggest.ts';
import { badInput } from '../exit.ts';
import type { Owner } from '../service.ts';

const namesOf = ({ provider, driver }: Owner) => [provider, driver, `${provider}:${driver}`];

/** Those that a word means: an alias or `alias:driver`, or failing that a driver. Never none. */
export function providersNamed(word: string, providers: Owner[]): Owner[] {
  const byAlias = providers.filter(({ provider }) => provider === word);
  if (byAlias.length > 0) return byAlias;
  const named = providers.filter((one) => namesOf(one).includes(word));
  if (named.length > 0) return named;
  const advice = suggest(word, providers.flatMap(namesOf));
  throw badInput(`No usable provider has the alias or driver "${word}".${advice}`);
}

/** For the `--list-*` flags, where a word also means `all`, or every provider of that driver. */
export function providersListed(word: string, providers: Owner[]): Owner[] {
  if (word === 'all') return providers;
  const named = providersNamed(word, providers);
  return providers.filter((one) => named.includes(one) || one.driver === word);
}
