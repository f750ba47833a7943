import type { Diagnostic } from '../../base/diagnostic.ts';
import type { Configuration } from '../../config/configuration.ts';
import { timeoutsOf } from '../../drivers/kit/timeouts.ts';
import { Pacer, type CallObserver } from '../../drivers/kit/pacing/pacer.ts';
import type { Selection } from '../../config/model/selection.ts';
import type { Provider } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Resource } from '../../drivers/contract/resources.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { driversOf } from '../../drivers/plugins/load.ts';
import {
  accessOf,
  Clouds,
  describeUnlisted,
  describeUnreachable,
  identifyAccounts,
  listAccount,
  type AccountMachines,
  type CloudOptions,
  Redactor,
} from '../../engine/index.ts';
import type { Target } from '../../plan/plan.ts';
import { isAmong, parseQuery, skippedProviders } from '../../plan/targets.ts';
import { Sealer } from '../../store/records/sealer.ts';
import { nodeView, type NodeView } from '../api/run.ts';
import {
  ownerOf,
  skippedListing,
  type ListedNode,
  type ListRequest,
  type Owner,
  type ProviderListing,
} from '../providers.ts';
import { Homes } from '../../plan/homes.ts';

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

/** A listing asks these providers. With a map, they are only those that the map uses. */
interface ListScope {
  providers: Provider[];
  map?: Selection;
  diagnostics: Diagnostic[];
}

export function scopeOf(
  configuration: Configuration,
  { map: path, mapId, names }: ListRequest,
): ListScope {
  const { providers } = configuration;
  if (path === undefined) return { providers, diagnostics: configuration.diagnostics('providers') };
  const map = configuration.readMap(path, { mapId, names, flags: { deploy: false } });
  const used = providers.filter((one) => namesUnder(one, map).length > 0);
  return { providers: used, map, diagnostics: map.diagnostics };
}

function namesUnder({ alias, driver }: Provider, { specs }: Selection): string[] {
  return specs
    .filter((spec) => spec.provider === alias && spec.driver === driver)
    .map(({ name }) => name);
}

/** `onNode` learns which machine each node stands for, since a node tells too little to act on it. */
export async function describeListings(
  clouds: Clouds,
  { providers, map }: ListScope,
  request: ListRequest,
  onNode: (node: ListedNode, machine: Machine) => void,
): Promise<ProviderListing[]> {
  const { configuration } = clouds;
  const homes = new Homes(configuration);
  const nodeOf = (provider: Provider, machine: Machine): ListedNode => {
    const view = request.isDetailed
      ? redactedNode(machine, configuration)
      : nodeView({ ...machine, extra: {} });
    const { incarnation } = machine;
    const node = { ...view, incarnation, listed_under: homes.of(provider, machine) };
    onNode(node, machine);
    return node;
  };
  clouds.cover(map?.specs ?? []);
  const listings = await queryMachines(clouds, providers, {
    isDetailed: request.isDetailed,
    addressesOf: request.addressesOf ?? map?.specs.map(({ name }) => name),
  });
  const listed = listings.map(({ provider, machines, problems }) => ({
    ...ownerOf(provider),
    account: provider.account,
    machines: machines.map((machine) => nodeOf(provider, machine)),
    problems,
    wanted: map && namesUnder(provider, map),
    mapId: map?.mapId,
  }));
  const skipped = request.withSkipped ? skippedProviders(configuration) : [];
  return [...listed, ...skipped.map(skippedListing)];
}

/** Providers that point at one account share one listing. `isDetailed` fetches the whole `extra`. */
export async function queryMachines(
  clouds: Clouds,
  providers: Provider[],
  { isDetailed, addressesOf }: Pick<ListRequest, 'isDetailed' | 'addressesOf'> = {},
): Promise<ProviderMachines[]> {
  const listings = await listMachines(clouds, providers, meantBy(clouds, addressesOf));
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

export interface ReadingOptions extends Omit<CloudOptions, 'drivers' | 'sealer'> {
  sealKeyFile?: string;
  onCall?: CallObserver;
}

/** Opens clouds for a command that only reads them, and so needs no engine. */
export function cloudsForReading(options: ReadingOptions): Clouds {
  const { configuration, sealKeyFile, onCall } = options;
  const sealer = sealKeyFile === undefined ? undefined : new Sealer(sealKeyFile);
  const pacer = new Pacer(() => timeoutsOf(configuration.main).retryMs, onCall);
  return new Clouds({ ...options, sealer, drivers: driversOf(configuration) }, pacer);
}

/** Does what `cloudsForReading` does, once the accounts of the listed providers are identified. */
export async function cloudsForListing(options: ReadingOptions, listed: Owner[]): Promise<Clouds> {
  const configuration = await identifyAccounts(cloudsForReading(options), listed);
  return cloudsForReading({ ...options, configuration });
}

/** Gives a test for the machines that the words may mean. Without words, every machine passes. */
export function meantBy(
  { configuration }: Clouds,
  words?: string[],
): (machine: Machine) => boolean {
  if (!words) return () => true;
  const providers = configuration.providers.map(accessOf);
  return isAmong(words.map((word) => parseQuery(word, providers).name));
}

export function listMachines(
  clouds: Clouds,
  providers: Provider[],
  needsAddresses = meantBy(clouds),
): Promise<ProviderMachines[]> {
  const listings = new Map<string, Promise<AccountMachines>>();

  return Promise.all(
    providers.map(async (provider) => {
      const listing =
        listings.get(provider.account) ??
        listAccount(clouds, accessOf(provider), { images: true, needsAddresses });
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
