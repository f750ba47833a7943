import type { Provider } from '../config/spec.ts';
import type { Machine } from '../drivers/driver.ts';
import { accessOf, Clouds, type CloudOptions } from './clouds/clouds.ts';
import { listAccount, type AccountMachines } from './clouds/listing.ts';
import { Pacer } from './clouds/pacer.ts';
import { timeoutsOf } from './clouds/timeouts.ts';

export interface ProviderMachines {
  provider: Provider;
  machines: Machine[];
  /** Not empty when the listing failed or is partial. */
  problems: string[];
}

/** Needs no store. Providers that point at one account share one listing. */
export function queryMachines(
  options: CloudOptions,
  providers: Provider[] = options.configuration.providers,
): Promise<ProviderMachines[]> {
  const clouds = new Clouds(
    options,
    new Pacer(() => timeoutsOf(options.configuration.main).retryMs),
  );
  const listings = new Map<string, Promise<AccountMachines>>();

  return Promise.all(
    providers.map(async (provider) => {
      const listing =
        listings.get(provider.account) ?? listAccount(clouds, accessOf(provider), { images: true });
      listings.set(provider.account, listing);
      const { machines, problem } = await listing;
      return { provider, machines, problems: problem ? [problem] : [] };
    }),
  );
}
