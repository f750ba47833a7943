import type { Configuration } from '../../config/configuration.ts';
import { timeoutsOf } from '../../drivers/kit/timeouts.ts';
import { Pacer, type CallObserver } from '../../drivers/kit/pacing/pacer.ts';
import type { Provider } from '../../config/model/spec.ts';
import type { Machine, Resource } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import {
  accessOf,
  Clouds,
  describeUnlisted,
  describeUnreachable,
  listAccount,
  type AccountMachines,
  type CloudOptions,
  Redactor,
} from '../../engine/index.ts';
import type { Target } from '../../plan/plan.ts';
import { nodeView, type NodeView } from '../api/run.ts';

export interface ProviderMachines {
  provider: Provider;
  machines: Machine[];
  /** It is not empty when the listing failed or is partial. */
  problems: string[];
}

export interface ProviderAddresses {
  provider: Provider;
  addresses: Resource[];
  problems: string[];
}

/** Providers that point at one account share one listing. `isDetailed` fetches the whole `extra`. */
export async function queryMachines(
  clouds: Clouds,
  providers: Provider[],
  { isDetailed = false } = {},
): Promise<ProviderMachines[]> {
  const listings = await listMachines(clouds, providers);
  if (!isDetailed) return listings;
  return Promise.all(
    listings.map(async (listing) => ({
      ...listing,
      machines: await inDetail(clouds, accessOf(listing.provider), listing.machines),
    })),
  );
}

/** Gives the machines with all of their `extra`, for a full listing. */
export async function inDetail(
  clouds: Clouds,
  access: Omit<Target, 'name'>,
  machines: Machine[],
): Promise<Machine[]> {
  if (machines.length === 0) return machines;
  const driver = await clouds.driverFor(access);
  return driver.detail?.(machines) ?? machines;
}

/** A machine fresh from the cloud may hold secrets of the files, which this hides. */
export function redactedNode(machine: Machine, configuration: Configuration): NodeView {
  return nodeView(new Redactor(configuration).machine(machine));
}

/** A listing needs no store, unless a driver without a cloud keeps its machines there. */
export function cloudsWithoutStore(options: CloudOptions & { onCall?: CallObserver }): Clouds {
  const pacer = new Pacer(() => timeoutsOf(options.configuration.main).retryMs, options.onCall);
  return new Clouds(options, pacer);
}

export function listMachines(clouds: Clouds, providers: Provider[]): Promise<ProviderMachines[]> {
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

/** Lists every reserved address of the provider's account, whoever made it. */
export async function listAddresses(
  clouds: Clouds,
  provider: Provider,
): Promise<ProviderAddresses> {
  try {
    const driver = await clouds.driverFor(accessOf(provider));
    const { resources = [], unreachable = [] } = (await driver.resources?.list(['address'])) ?? {};
    const problems =
      unreachable.length > 0 ? [describeUnreachable(provider.alias, unreachable)] : [];
    return { provider, addresses: resources, problems };
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    return { provider, addresses: [], problems: [describeUnlisted(provider.alias, error)] };
  }
}
