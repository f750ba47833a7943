/** Asks for the accounts that only a cloud can name, so that two aliases of one are one. */
import { isDeepStrictEqual } from 'node:util';
import type { Configuration } from '../../config/configuration.ts';
import type { Provider } from '../../config/model/spec.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import type { ProviderName } from '../../plan/targets.ts';
import { BRIEFLY, type Clouds } from './clouds.ts';

/** A command names the providers that it uses. A daemon asks for `all`, and asks again later. */
export type Used = readonly ProviderName[] | 'all';

export const awaitsAccounts = ({ providers }: Configuration): boolean =>
  providers.some(({ identity }) => identity !== undefined);

/**
 * Gives the configuration with the accounts of the used providers, or the very same one if nothing
 * is new. The other providers of their drivers may be aliases of theirs, so they are asked too, but
 * briefly. No other cloud is called. A provider that gets no answer keeps an account that it is
 * known to have, and otherwise fails whatever uses it.
 */
export async function identifyAccounts(clouds: Clouds, used: Used): Promise<Configuration> {
  const { configuration } = clouds;
  const answers = configuration.providers.map(async (provider) => {
    if (provider.identity === undefined) return [];
    const ofDriver = used === 'all' ? [] : used.filter(({ driver }) => driver === provider.driver);
    if (used !== 'all' && ofDriver.length === 0) return [];
    const isUsed = ofDriver.some((one) => one.provider === provider.alias);
    return newsOf(provider, isUsed ? clouds : clouds.within(BRIEFLY));
  });
  const news = (await Promise.all(answers)).flat();
  return news.length > 0 ? configuration.withAccounts(news) : configuration;
}

async function newsOf(provider: Provider, clouds: Clouds): Promise<Provider[]> {
  const { identity } = provider;
  try {
    const account = await clouds.askAccount(provider);
    const isNew = identity !== 'known' || account !== provider.account;
    return isNew ? [{ ...provider, account, identity: 'known' }] : [];
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    const isSame = identity instanceof Error && identity.message === error.message;
    return identity === 'known' || isSame ? [] : [{ ...provider, identity: error }];
  }
}

/** Gives a reloaded configuration the accounts of the providers that have not changed. */
export function withEarlierAccounts(fresh: Configuration, earlier: Configuration): Configuration {
  const isUnchanged = ({ alias, driver, connection }: Provider) =>
    fresh.providers.some(
      (one) =>
        one.alias === alias &&
        one.driver === driver &&
        isDeepStrictEqual(one.connection, connection),
    );
  return fresh.withAccounts(
    earlier.providers.filter((one) => one.identity === 'known' && isUnchanged(one)),
  );
}
