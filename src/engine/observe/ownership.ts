/** Tells which names, addresses and disks are within a scope, where no machine bears a map id to say so. */
import { RefusedError } from '../../base/refused.ts';
import { coversMap } from '../../base/scope.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import type { Resource } from '../../drivers/contract/resources.ts';
import type { AccountListing } from '../../plan/knowledge.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import { keysByOwner } from '../../ssh/pki-dir.ts';
import type { Store } from '../../store/backend.ts';
import { desiredStates, machineRecords } from '../../store/records/ledger.ts';
import { mapOfName, nameOwners } from '../../store/records/owners.ts';
import { activeRuns } from '../../store/records/runs.ts';
import type { Clouds } from '../cloud/clouds.ts';

/** The clouds have a scope, and the listing is of the account under that scope. */
export interface ScopedAccount {
  store: Store;
  clouds: Clouds;
  account: string;
  listing: Pick<AccountListing, 'machines' | 'strangers'>;
}

/** Names the machine that an address or a disk was made or kept for. */
export const meantFor = ({ keptFor, mark, leftBy }: Resource): string | undefined =>
  keptFor ?? mark?.machine ?? leftBy;

/** A name goes with the machine that has it, or else with the map that last had one. */
async function isOwnName({ store, clouds, account, listing }: ScopedAccount, name: string) {
  if (listing.strangers?.has(name)) return false;
  if (listing.machines.has(name)) return true;
  return coversMap(clouds.scope, await mapOfName(store, machineKey({ account, name })));
}

/** An address or a disk goes with the machines that use it, or else with the name in its mark. */
export async function isOwnResource(scoped: ScopedAccount, resource: Resource): Promise<boolean> {
  const name = meantFor(resource);
  const names = resource.users.length === 0 && name !== undefined ? [name] : resource.users;
  const verdicts = await Promise.all(names.map((one) => isOwnName(scoped, one)));
  return verdicts.length > 0 && verdicts.every(Boolean);
}

/**
 * Finds the targets whose names a stranger holds without a machine. Whoever took such a name would be
 * given what is left under it, or would overrule the run that wants it.
 */
export async function findHeldNames(scoped: ScopedAccount, targets: Target[]): Promise<string[]> {
  const { store, clouds, listing } = scoped;
  const unlisted = targets.filter(({ name }) => !listing.strangers?.has(name));
  const areOwn = await Promise.all(unlisted.map(({ name }) => isOwnName(scoped, name)));
  const others = unlisted.filter((_, index) => !areOwn[index]);
  if (!others[0]) return [];

  const keys = others.map(machineKey);
  const [records, owners, desired, active, minionKeys, left] = await Promise.all([
    machineRecords.getMany(store, keys),
    nameOwners.getMany(store, keys),
    desiredStates.getMany(store, keys),
    activeRuns.keys(store),
    clouds.pkiDir === undefined ? undefined : keysByOwner(clouds.pkiDir),
    namesWithRemains(clouds, others[0]),
  ]);
  const isHeld = (target: Target, index: number) =>
    records[index] !== undefined ||
    // The reconciler stores no desired state, and release 0.1.0 stored no owner.
    active.some((run) => run === owners[index]?.run || run === desired[index]?.run) ||
    minionKeys?.has(machineKey(target)) ||
    left.has(target.name);
  return others.filter(isHeld).map(({ name }) => name);
}

/** Gives the names under which an address, a disk or a stranger's kept part is left in the account. */
export async function namesWithRemains(
  clouds: Clouds,
  access: Target,
): Promise<Set<string | undefined>> {
  const unknown = (cause: string) =>
    new RefusedError(
      'cloud',
      `Cannot tell whether another map has left an address or a disk under the name ${access.name}. ${cause}`,
    );
  try {
    const driver = await clouds.driverFor(access);
    const [{ resources = [], unreachable = [] } = {}, kept = []] = await Promise.all([
      driver.resources?.list(['address', 'disk']),
      driver.wayBack?.listKept(),
    ]);
    if (unreachable.length > 0) throw unknown(`No answer came from ${unreachable.join(', ')}.`);
    const foreign = kept.filter(({ mapId }) => !coversMap(clouds.scope, mapId));
    return new Set([...resources.map(meantFor), ...foreign.map(({ machine }) => machine)]);
  } catch (error) {
    throw error instanceof DriverError ? unknown(error.message) : error;
  }
}
