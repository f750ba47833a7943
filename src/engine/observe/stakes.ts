/** Reads what each machine is made of, so that every action says what it loses and keeps. */
import type { Driver, Machine } from '../../drivers/contract/driver.ts';
import type { Resource } from '../../drivers/contract/resources.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import type { AttachedPart, Part, Reuse } from '../../drivers/contract/parts.ts';
import { meetsNeed } from '../../drivers/kit/addresses.ts';
import { isGated, type Creation } from '../../plan/create.ts';
import { keyPart } from '../../plan/minion-keys.ts';
import { emptiedBy } from '../../plan/drain.ts';
import { machineKey, type Action, type Plan } from '../../plan/plan.ts';
import { blocked } from '../../plan/blocked.ts';
import {
  addressParts,
  futureMachinePart,
  joinStakes,
  machinePart,
  NO_STAKES,
  resourcePart,
  stakesOfDestroy,
  stakesOfReplacement,
  stakesOfUpdate,
  type Stakes,
} from '../../plan/stakes.ts';
import type { Store } from '../../store/backend.ts';
import {
  isLeftover,
  machineRecords,
  type Leftover,
  type MachineRecord,
} from '../../store/records/ledger.ts';
import type { Clouds } from '../cloud/clouds.ts';

type Change =
  | Extract<Action, { kind: 'create' | 'destroy' }>
  | (Action & { kind: 'update' | 'replace' });

const isChange = (action: Action): action is Change =>
  ['create', 'update', 'replace', 'destroy'].includes(action.kind);

/** Adds to each action what it loses and keeps. An action whose losses cannot be read is blocked. */
export async function addStakes(plan: Plan, store: Store, clouds: Clouds): Promise<Plan> {
  const { actions } = plan;
  const changes = actions.filter(isChange);
  const keys = changes.map(({ target }) => machineKey(target));
  const records = await machineRecords.getMany(store, keys);

  const weighed = new Map<Action, Action>();
  const weigh = async (action: Change, record?: MachineRecord) => {
    try {
      const driver = await clouds.driverFor(action.target);
      const readLeftovers = leftoverReader(record, driver);
      const own = await stakesOf(action, readLeftovers, driver);
      const staked = { ...action, stakes: joinStakes(own, action.stakes ?? NO_STAKES) };
      weighed.set(
        action,
        staked.kind === 'create' ? await addReusedDisks(staked, readLeftovers, driver) : staked,
      );
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      weighed.set(action, withUnknownLosses(action, error));
    }
  };
  await Promise.all(changes.map((action, index) => weigh(action, records[index])));
  return { ...plan, actions: actions.map((action) => weighed.get(action) ?? action) };
}

async function stakesOf(
  action: Change,
  readLeftovers: LeftoverReader,
  driver: Driver,
): Promise<Stakes> {
  const leftovers = await leftoversOf(action, readLeftovers);
  const keys = action.oldKey ? [keyPart(action.oldKey)] : [];
  if (action.kind === 'create') return { loses: [...keys, ...leftovers], keeps: [] };

  const parts = [
    ...(await partsOf(action, driver)),
    ...keys.map((key) => ({ ...key, goesWithMachine: true })),
  ];
  if (action.kind === 'destroy') {
    const unheld = action.addresses.map((address) => resourcePart(address, 'volume'));
    const future = action.isBeingMade ? [futureMachinePart(action.target.name)] : [];
    const loses = [...future, ...unheld, ...leftovers];
    return joinStakes(stakesOfDestroy(parts, action.options), { loses });
  }
  if (action.kind === 'replace') {
    const { loses, keeps } = stakesOfReplacement(parts, action.inherited ?? []);
    const waits = driver.wayBack !== undefined && isGated(action.spec);
    return joinStakes({ loses: waits ? loses.map(onceReady) : loses, keeps }, { loses: leftovers });
  }
  const updated = action.drift.filter(({ remedy }) => remedy !== 'replace');
  const lost = updated.flatMap(({ loses = [] }) => loses);
  const emptied = emptiedBy(action);
  return joinStakes(stakesOfUpdate(parts, lost), { loses: emptied.map(itsData) });
}

const itsData = (part: Part): Part => ({ ...part, note: 'its data' });

function onceReady(part: Part): Part {
  if (part.kind !== 'boot_disk') return part;
  const note = [part.note, 'kept until the new machine is ready'].filter(Boolean).join(', ');
  return { ...part, note };
}

async function partsOf(action: Change, driver: Driver): Promise<AttachedPart[]> {
  const { found } = action;
  if (!found) return [];
  // A host that only SSH reaches is forgotten, and goes on as it is.
  if (driver.shell) return [{ ...machinePart(found), goesWithMachine: false }];

  const mustKnowAddresses = action.kind !== 'destroy' || action.options.releaseAddresses;
  const [attached, addresses] = await Promise.all([
    attachedPartsOf(driver, found),
    addressesOf(driver, found).catch((error: unknown) => {
      if (mustKnowAddresses || !isFailure(error, 'denied')) throw error;
      return addressParts(found, []).map((part) => ({ ...part, note: 'unless it is reserved' }));
    }),
  ]);
  const covered = attached.flatMap(({ ips = [] }) => ips);
  return [
    { ...machinePart(found), goesWithMachine: true },
    ...attached,
    ...addresses.filter(({ name }) => !covered.includes(name)),
  ];
}

/** If the driver does not list parts, only a boot disk that outlives its machine is known. */
async function attachedPartsOf(driver: Driver, machine: Machine): Promise<AttachedPart[]> {
  if (driver.partsOf) return driver.partsOf(machine);
  const disks = (await driver.resources?.heldBy(machine, ['disk'])) ?? [];
  return disks.map((disk) => ({ ...resourcePart(disk, 'boot_disk'), goesWithMachine: false }));
}

async function addressesOf({ resources }: Driver, machine: Machine): Promise<AttachedPart[]> {
  return addressParts(machine, (await resources?.heldBy(machine, ['address'])) ?? []);
}

/** Reads those of a record's leftovers that `isWanted` picks and that the cloud still has. */
type LeftoverReader = (isWanted: (leftover: Leftover) => boolean) => Promise<Resource[]>;

/** The reader asks the cloud about each leftover at most once. */
function leftoverReader(record: MachineRecord | undefined, { resources }: Driver): LeftoverReader {
  const reads = new Map<Leftover, Promise<Resource | undefined> | undefined>();
  const read = async (leftover: Leftover) => {
    if (!reads.has(leftover)) reads.set(leftover, resources?.find(leftover));
    const resource = await reads.get(leftover);
    return resource && isLeftover(leftover, resource) ? [resource] : [];
  };
  return async (isWanted) =>
    (await Promise.all((record?.leftovers ?? []).filter(isWanted).map(read))).flat();
}

/** Lists what earlier runs have left to be released, and this one would release. */
async function leftoversOf(action: Change, readLeftovers: LeftoverReader): Promise<Part[]> {
  if (action.kind === 'update') return [];
  const isNeeded = (resource: Resource) =>
    action.kind !== 'destroy' && action.spec.addresses.some((need) => meetsNeed(resource, need));

  // What was made for a machine that is still wanted is about to serve it.
  const candidates = await readLeftovers(({ madeBy }) => action.kind === 'destroy' || !madeBy);
  return candidates
    .filter((resource) => resource.users.length === 0 && !isNeeded(resource))
    .map((resource) => {
      const diskKind = resource.name === action.target.name ? 'boot_disk' : 'volume';
      return { ...resourcePart(resource, diskKind), note: 'left by an earlier run' };
    });
}

function withUnknownLosses(action: Change, { kind, message }: DriverError): Action {
  const { target, onlyAt, drift } = action;
  const goal = action.kind === 'destroy' ? { options: action.options } : { spec: action.spec };
  const failure = { kind, message: `Cannot tell what it would lose. ${message}` };
  return blocked({ target, onlyAt, drift, ...goal }, failure);
}

/** Adds the disks that a new machine reuses, or blocks it if it would take over any other. */
async function addReusedDisks(
  action: Creation,
  readLeftovers: LeftoverReader,
  driver: Driver,
): Promise<Action> {
  if (action.found || !driver.reuseOf) return action;
  const { target, spec } = action;

  let reuse: Reuse;
  try {
    // A create first releases the disks that earlier runs have left.
    const released = await readLeftovers(({ kind }) => kind === 'disk');
    const ignoredIds = [...(action.stakes?.kept ?? []), ...released].map(({ id }) => id);
    reuse = await driver.reuseOf(spec, ignoredIds);
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    const message = `Cannot tell whether a disk is in its way. ${error.message}`;
    return blocked({ target, spec }, { kind: error.kind, message });
  }
  if (reuse.obstacle)
    return blocked({ target, spec }, { kind: 'conflict', message: reuse.obstacle });
  return {
    ...action,
    stakes: joinStakes(action.stakes ?? NO_STAKES, { keeps: reuse.reused }),
    notes: [...(action.notes ?? []), ...reuse.notes],
  };
}
