import { steadyTimeOf } from '../../base/clock.ts';
import { groupBy } from '../../base/collections.ts';
import { messageOf } from '../../base/errors.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { groupByName } from '../../plan/identity.ts';
import type { AccountListing, Knowledge } from '../../plan/knowledge.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import { isAmong } from '../../plan/targets.ts';
import { keysByOwner } from '../../ssh/pki-dir.ts';
import type { Backend } from '../../store/backend.ts';
import {
  desiredStates,
  GONE,
  isOutOfService,
  machineRecords,
  type MachineRecord,
} from '../../store/records/ledger.ts';
import { liveRuns } from '../../store/records/runs.ts';
import { BRIEFLY, listAccount, type AccountMachines, type Clouds } from '../cloud/clouds.ts';
import { doubtMsOf } from '../machine/intents.ts';
import { findHeldNames } from './ownership.ts';
import { isUntried } from './untried.ts';

type Access = Omit<Target, 'name'>;

/** This bounds a listing that takes many calls, or that is throttled. */
const DEADLINE_MS = 15_000;

export interface SurveyRequest {
  goal: 'create' | 'destroy';
  targets: Target[];
  /** Accounts to list besides those of the targets. */
  alsoList?: Omit<Target, 'name'>[];
  /** Picks the other machines that the plan may act on, and whose addresses it needs too. */
  mayActOn?: (machine: Machine) => boolean;
}

/** Gathers what a plan rests on, with one listing for each account. */
export async function survey(
  backend: Backend,
  clouds: Clouds,
  request: SurveyRequest,
): Promise<Knowledge> {
  const { goal, targets } = request;
  // The store is read first: whatever another run finishes after that was still open in it.
  const keys = targets.map(machineKey);
  const [records, opposed] = await Promise.all([
    machineRecords.getMany(backend.store, keys),
    opposedByLiveRuns(backend, keys, goal),
  ]);
  // The master may still accept the key of a lost machine that another store has deployed.
  const owners = goal === 'destroy' && clouds.pkiDir ? await keysByOwner(clouds.pkiDir) : undefined;
  const unsettled = new Set(
    keys.filter((key, index) => opposed[index] || owners?.has(key) || isOpen(records[index], goal)),
  );

  const beingMade = new Set(
    keys.filter((_, index) => opposed[index] || records[index]?.intent?.purpose === 'make'),
  );
  const owedStarts = new Map<string, string>();
  for (const [index, key] of keys.entries()) {
    const restart = records[index]?.restart;
    if (restart) owedStarts.set(key, restart.machine);
  }

  const listedAt = performance.now();
  const listings = await listAccounts(clouds, request);
  for (const [account, listing] of listings) {
    if (listing.problem)
      listing.isUntried = await isUntried(clouds.configuration, backend.store, account);
  }
  if (clouds.scope?.maps) await addHeldNames(backend, clouds, listings, targets);
  const inFlux = await Promise.all(
    targets.map((target, index) => isInFlux(clouds, target, records[index], listedAt)),
  );
  const mayVanish = new Set(keys.filter((_, index) => opposed[index] || inFlux[index]));
  await Promise.all(
    targets.map((target, index) => confirmIfGone(clouds, listings, target, records[index])),
  );
  if (goal === 'destroy') {
    await Promise.all(
      targets.map((target, index) => addIfOverlooked(clouds, listings, target, records[index])),
    );
    for (const key of await begunMeanwhile(backend, listings, targets)) beingMade.add(key);
  }
  return { listings, unsettled, beingMade, mayVanish, owedStarts };
}

/** A listing that is not whole blocks every name that it lacks, whoever holds that. */
async function addHeldNames(
  { store }: Backend,
  clouds: Clouds,
  listings: Map<string, AccountListing>,
  targets: Target[],
): Promise<void> {
  for (const [account, own] of groupBy(targets, (target) => target.account)) {
    const listing = listings.get(account);
    if (!listing || listing.problem) continue;
    const held = await findHeldNames({ store, clouds, account, listing }, own);
    listing.strangers = new Set([...(listing.strangers ?? []), ...held]);
  }
}

/** Tells whether a whole listing shows the name to be free. */
const lacks = (listing: AccountListing, { name }: Target): boolean =>
  !listing.problem && !listing.machines.has(name) && !listing.strangers?.has(name);

/** Once a request has had its time to arrive and to show, the listing shows what came of it. */
async function isInFlux(
  clouds: Clouds,
  target: Target,
  { intent, replacing }: Partial<MachineRecord> = {},
  listedAt: number,
): Promise<boolean> {
  if (replacing || !intent) return replacing !== undefined;
  // The listing has already said why a driver could not be opened.
  const driver = await clouds.driverFor(target).catch(() => ({}));
  return listedAt - steadyTimeOf(intent.sentAt) < doubtMsOf(driver);
}

function isOpen(record: MachineRecord | undefined, goal: SurveyRequest['goal']): boolean {
  if (!record) return false;
  if (isOutOfService(record) || record.kept) return true;
  const hasKeyToRemove = goal === 'destroy' && record.minionKey !== undefined;
  return record.intent !== undefined || record.leftovers.length > 0 || hasKeyToRemove;
}

async function opposedByLiveRuns(
  backend: Backend,
  keys: string[],
  goal: SurveyRequest['goal'],
): Promise<boolean[]> {
  const live = await liveRuns(backend);
  if (live.size === 0) return [];
  const wanted = await desiredStates.getMany(backend.store, keys);
  return wanted.map(
    (desired) =>
      desired !== undefined &&
      live.has(desired.run) &&
      (desired.goal === GONE) === (goal === 'create'),
  );
}

async function listAccounts(
  clouds: Clouds,
  { targets, alsoList = [], mayActOn }: SurveyRequest,
): Promise<Map<string, AccountListing>> {
  const accesses = [...targets, ...alsoList];
  const firstByAccount = new Map(accesses.toReversed().map((access) => [access.account, access]));
  const listings = [...firstByAccount].map(async ([account, access]) => {
    const isTarget = isAmong(targets.flatMap((one) => (one.account === account ? one.name : [])));
    const needsAddresses = (machine: Machine) => isTarget(machine) || mayActOn?.(machine) === true;
    const listing = await listAccount(clouds, access, { needsAddresses });
    return [account, { ...listing, machines: groupByName(listing.machines) }] as const;
  });
  return new Map(await Promise.all(listings));
}

/** Once a lagging cloud has said that a machine is gone, a stale read cannot show it to the run. */
async function confirmIfGone(
  clouds: Clouds,
  listings: Map<string, AccountListing>,
  target: Target,
  { known }: Partial<MachineRecord> = {},
): Promise<void> {
  const listing = listings.get(target.account);
  if (!known || !listing || !lacks(listing, target)) return;
  const driver = await clouds.driverFor(target);
  if (!driver.readLagMs) return;
  await driver.isGone?.({ name: target.name, location: known.location, incarnation: known.id });
}

/** A run may have begun a machine since the store was read, and one so new may not show its disks. */
async function begunMeanwhile(
  { store }: Backend,
  listings: Map<string, AccountListing>,
  targets: Target[],
): Promise<string[]> {
  const isChanging = ({ account, name }: Target) =>
    listings
      .get(account)
      ?.machines.get(name)
      ?.some(({ changing }) => changing);
  const keys = targets.filter(isChanging).map(machineKey);
  if (keys.length === 0) return [];
  const records = await machineRecords.getMany(store, keys);
  return keys.filter((_, index) => records[index]?.intent?.purpose === 'make');
}

/** A listing can miss a machine that was made a moment ago, and a destroy must not. */
async function addIfOverlooked(
  clouds: Clouds,
  listings: Map<string, AccountListing>,
  target: Target,
  record: MachineRecord | undefined,
): Promise<void> {
  const listing = listings.get(target.account);
  if (!record?.known || !listing || !lacks(listing, target)) return;
  try {
    const driver = await clouds.driverFor(target);
    const { location, id: incarnation } = record.known;
    const machine = await driver.find({ name: target.name, location, incarnation });
    if (machine) listing.machines.set(target.name, [machine]);
  } catch (error) {
    listing.problem = `Provider "${target.provider}" could not be read: ${messageOf(error)}`;
  }
}

/**
 * Adds a listing for each of the accounts that has none yet. The run does not use these accounts, so
 * their listings give up early, and an outage of theirs cannot hold the run up.
 */
export async function addBriefListings(
  clouds: Clouds,
  listings: Knowledge['listings'],
  accesses: Access[],
): Promise<Knowledge['listings']> {
  const added = accesses
    .filter(({ account }) => !listings.has(account))
    .map(async (access) => [access.account, await listBriefly(clouds, access)] as const);
  return new Map([...listings, ...(await Promise.all(added))]);
}

async function listBriefly(clouds: Clouds, access: Access): Promise<AccountListing> {
  const problem = `Provider "${access.provider}" did not answer in time.`;
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<AccountMachines>((resolve) => {
    timer = setTimeout(() => resolve({ machines: [], problem }), DEADLINE_MS);
  });
  try {
    const reading = listAccount(clouds.within(BRIEFLY), access, { needsAddresses: () => false });
    const listing = await Promise.race([reading, late]);
    return { ...listing, machines: groupByName(listing.machines) };
  } finally {
    clearTimeout(timer);
  }
}
