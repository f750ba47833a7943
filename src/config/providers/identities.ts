/** Puts what the clouds have said of the providers' accounts in place of the dialects' guesses. */
import type { Provider } from '../model/spec.ts';
import type { Definitions } from './definitions.ts';

export type Identified = Pick<Provider, 'alias' | 'driver' | 'account' | 'identity'>;

export function withAccounts(definitions: Definitions, found: readonly Identified[]): Definitions {
  const providers = definitions.providers.map((entry) => {
    const { usable } = entry;
    const own = found.find(({ alias, driver }) => alias === entry.name && driver === entry.driver);
    if (!usable || !own) return entry;
    const provider = { ...usable.provider, account: own.account, identity: own.identity };
    return { ...entry, usable: { ...usable, provider } };
  });
  return { ...definitions, providers };
}

export function identifiedIn({ providers }: Definitions): Identified[] {
  return providers.flatMap(({ usable }) => {
    if (usable?.provider.identity !== 'known') return [];
    const { alias, driver, account, identity } = usable.provider;
    return { alias, driver, account, identity };
  });
}
