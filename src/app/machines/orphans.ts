import type { Provider } from '../../config/model/spec.ts';
import type { Driver } from '../../drivers/contract/driver.ts';
import type { Resource } from '../../drivers/contract/resources.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { describeResource } from '../../drivers/kit/addresses.ts';
import {
  accessOf,
  askRelease,
  asLeftover,
  describeUnlisted,
  describeUnreachable,
  distinctAccounts,
  dropLeftover,
  MachineLock,
  MachineReport,
  settleMachine,
  sweep,
  type Clouds,
} from '../../engine/index.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import type { Backend } from '../../store/backend.ts';
import {
  desiredStates,
  isLeftover,
  isSameRef,
  machineLease,
  machineRecords,
  resourceKey,
  resourceLease,
  resourceRecords,
} from '../../store/records/ledger.ts';
import { mapOfName } from '../../store/records/owners.ts';
import { liveRuns, newRunId, untouched } from '../../store/records/runs.ts';
import { recordAction } from '../audit/actions.ts';
import { failureOf } from './power.ts';

/** An orphan is something that cloudctl made and that nothing uses. */
export interface Orphan {
  resource: Resource;
  /** It was made for this machine. */
  machine: Target;
  /**
   * `leftover`: the store shows that it never served a machine, or that its release was asked for.
   * `kept`: it may have served one, and so may be in DNS or hold data.
   */
  standing: 'leftover' | 'kept';
}

export interface OrphanListing {
  orphans: Orphan[];
  /** It is not empty when a listing failed or is partial. */
  problems: string[];
  /** These describe machines without a mark that a cloud has made for cloudctl, which only `-d` removes. */
  strays: string[];
}

export const describeOrphan = ({ resource }: Orphan): string => describeResource(resource);

/** These fields are public. */
export function orphanView({ resource: { kind, scope, name, ip }, machine, standing }: Orphan) {
  return {
    kind,
    name,
    scope,
    ip: ip ?? null,
    provider: machine.provider,
    machine: machine.name,
    standing,
  };
}

/** Leaves out whatever a live run is working with, or a replacement keeps as its way back. */
export async function listOrphans(backend: Backend, clouds: Clouds): Promise<OrphanListing> {
  const providers = distinctAccounts(clouds.configuration.providers);
  const listings = await Promise.all(providers.map((one) => listAccount(backend, clouds, one)));
  return {
    orphans: listings.flatMap(({ orphans }) => orphans),
    problems: listings.flatMap(({ problems }) => problems),
    strays: listings.flatMap(({ strays }) => strays),
  };
}

async function listAccount(
  backend: Backend,
  clouds: Clouds,
  provider: Provider,
): Promise<OrphanListing> {
  try {
    const driver = await clouds.driverFor(accessOf(provider));
    // A run that ends during the listing may have put what it shows to use.
    const liveBefore = await liveRuns(backend);
    const { resources = [], unreachable = [] } =
      (await driver.resources?.list(['address', 'disk'])) ?? {};
    const live = new Set([...liveBefore, ...(await liveRuns(backend))]);

    const unused = await withoutWaysBack(
      driver,
      resources.filter(({ mark, keptFor, users }) => (mark || keptFor) && users.length === 0),
    );
    const judged = await Promise.all(unused.map((one) => judge(backend, provider, one, live)));
    return {
      orphans: judged.filter((orphan) => orphan !== undefined),
      problems: unreachable.length > 0 ? [describeUnreachable(provider.alias, unreachable)] : [],
      strays: (await driver.resources?.describeStrays?.()) ?? [],
    };
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    return { orphans: [], problems: [describeUnlisted(provider.alias, error)], strays: [] };
  }
}

/** The replacement may be another store's, so the successor's mark is asked. */
async function withoutWaysBack(driver: Driver, unused: Resource[]): Promise<Resource[]> {
  if (!unused.some(({ keptFor }) => keptFor)) return unused;
  const { machines, unreachable } = await driver.list({ needsAddresses: () => false });
  const marked = machines.filter(({ isSuccessor, isLeaving }) => isSuccessor || isLeaving);
  const isNeeded = (name: string) =>
    unreachable.length > 0 || marked.some((one) => one.name === name);
  return unused.filter(({ keptFor }) => !keptFor || !isNeeded(keptFor));
}

async function judge(
  { store, leases }: Backend,
  provider: Provider,
  resource: Resource,
  live: Set<string>,
): Promise<Orphan | undefined> {
  const key = resourceKey(provider.account, resource);
  const { claimedBy } = (await resourceRecords.get(store, key)) ?? {};
  const owner = resource.keptFor ?? resource.mark?.machine ?? '';
  const name = claimedBy?.slice(provider.account.length + 1) ?? owner;
  const machine = { ...accessOf(provider), name };

  const [record, desired, held] = await Promise.all([
    machineRecords.get(store, machineKey(machine)),
    desiredStates.get(store, machineKey(machine)),
    leases.held([resourceLease(key), machineLease(machineKey(machine))]),
  ]);
  if (held.includes(true) || (desired && live.has(desired.run))) return undefined;
  const isKept = resource.keptFor && record?.kept?.some(({ id }) => id === resource.id);
  if (isKept || record?.replacing?.wayBack) return undefined;

  const leftover = record?.leftovers.find((one) => isLeftover(one, resource));
  const lostClaim = resource.kind === 'address' && !claimedBy;
  return { resource, machine, standing: leftover && !lostClaim ? 'leftover' : 'kept' };
}

/**
 * Deletes an orphan under its machine's lease, if it is still unused. A leftover must also still be
 * one once any open write has been settled; a kept one is deleted because it was asked for by name.
 * Resolves to the reason if it was not deleted.
 */
export async function deleteOrphan(
  backend: Backend,
  clouds: Clouds,
  orphan: Orphan,
  requestedBy: string,
): Promise<string | undefined> {
  const { configuration, timeouts } = clouds;
  const { machine: target } = orphan;
  const name = describeOrphan(orphan);
  const driver = await clouds.driverFor(target);
  const report = new MachineReport(newRunId(), { target }, untouched(), configuration);
  const mapId = await mapOfName(backend.store, machineKey(target));
  const origin = { caller: requestedBy, machine: target.name, mapId };
  const options = {
    backend,
    driver,
    timeouts,
    report,
    origin,
    whileWaiting: async () => undefined,
  };
  const recorded = { kind: 'call', subject: `orphans --delete ${name}`, origin, report } as const;

  const outcome = await recordAction(backend, configuration, recorded, async () => {
    try {
      const message = await MachineLock.hold(options, (lock) => release(lock, orphan));
      return message ? { failure: { kind: 'conflict' as const, message } } : { result: true };
    } catch (error) {
      const { kind, message } = failureOf(error);
      return { failure: { kind, message: `The ${name} could not be released: ${message}` } };
    }
  });
  return outcome.failure?.message;
}

/** Resolves to the reason if the orphan was left. */
async function release(lock: MachineLock, { resource, standing }: Orphan) {
  await settleMachine(lock);
  if (standing === 'kept') await askRelease(lock, [asLeftover(resource)]);
  const { released, problems } = await sweep(lock, {
    only: (leftover) => isSameRef(leftover, resource),
    machineExists: true,
  });
  if (standing === 'kept') dropLeftover(lock, resource);
  if (released.length > 0) return undefined;
  const name = describeResource(resource);
  return problems[0] ?? `The ${name} was left: it has been used or deleted since it was listed.`;
}
