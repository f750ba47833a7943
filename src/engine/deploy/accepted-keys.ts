/** The ledger names a minion's key before it is accepted or removed, so that a rerun can finish that. */
import { existsSync } from 'node:fs';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { machineKey } from '../../plan/plan.ts';
import { DeployError } from '../../ssh/error.ts';
import { shortFingerprint } from '../../ssh/minion-keys.ts';
import { claimKey, removeKey } from '../../ssh/pki.ts';
import { desiredStates, GONE, type StoredKey } from '../../store/records/ledger.ts';
import type { MachineOrder } from '../../store/records/runs.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { StepFailure } from '../machine/errors.ts';
import type { MachineLock } from '../machine/lock.ts';
import { fingerprintIn, ownerName } from './key-owners.ts';
import type { KeyService } from './key-service.ts';
import { markMinion } from './minion-mark.ts';

export interface KeyContext {
  lock: MachineLock;
  order: MachineOrder;
  clouds: Clouds;
}

/** `machine` is the incarnation that the key is for. */
type OwnedKey = StoredKey & { machine?: string };

/** A master that is not booting gets far less time to answer than a new machine. */
const CONNECT_SECONDS = 15;

/** The driver's errors are those of finding a master that the map has made. */
const isOfMaster = (error: unknown) => error instanceof DeployError || error instanceof DriverError;

/** Removes the key that the ledger records. If that fails, the record stays. */
export async function withdrawMinionKey(context: KeyContext, keyService: KeyService) {
  const { record } = context.lock;
  if (!record.minionKey) return;
  await removeFromMaster(context, keyService, record.minionKey);
  record.minionKey = undefined;
}

/** Removes the keys of a machine that is gone. A twin that is spared keeps its key. */
export async function removeKeysOf(context: KeyContext, keyService: KeyService): Promise<void> {
  const { lock, order } = context;
  const { onlyAt, pkiDir } = order.destroy ?? {};
  const recorded = lock.record.minionKey;
  const isOwn = recorded && (!onlyAt || recorded.machine === order.found?.id);
  const planned = order.oldKey ?? (pkiDir ? { pkiDir, id: order.target.name } : undefined);
  const key = isOwn ? recorded : planned;
  try {
    if (isOwn) await withdrawMinionKey(context, keyService);
    else if (key) await removeFromMaster(context, keyService, { ...key, machine: order.found?.id });
    await removeUnrecordedKey(context, keyService);
  } catch (error) {
    if (!isOfMaster(error)) throw error;
    const isGuess = key && !fingerprintIn(key);
    // No rerun on this store could do better, or learn that somebody has removed the key by hand.
    const isOutOfReach = key && !key.master && !lock.backend.sharesTasks && !existsSync(key.pkiDir);
    if (isOwn && (isGuess || isOutOfReach)) lock.record.minionKey = undefined;
    if (isGuess) {
      return lock.report.warn(`A minion key ${key.id} may still be accepted. ${error.message}`);
    }
    const message =
      `It is gone, but its minion key is still accepted. Destroy it again where the master can be ` +
      `reached, or use "salt-key -d" there. ${error.message}`;
    throw new StepFailure({ kind: 'deploy', message });
  }
}

/** The new machine is worth having even if this fails. Its deploy then finds the key in its way. */
export async function removePredecessorKey(
  context: KeyContext,
  keyService: KeyService,
  unrecorded?: OwnedKey,
): Promise<void> {
  try {
    if (unrecorded) await removeFromMaster(context, keyService, unrecorded);
    await withdrawMinionKey(context, keyService);
    await removeUnrecordedKey(context, keyService);
  } catch (error) {
    if (!isOfMaster(error)) throw error;
    context.lock.report.warn(`Its earlier minion key may still be accepted. ${error.message}`);
  }
}

async function removeUnrecordedKey(context: KeyContext, keyService: KeyService): Promise<void> {
  const { replacing } = context.lock.record;
  if (!replacing?.key) return;
  await removeFromMaster(context, keyService, { ...replacing.key, machine: replacing.machine });
  replacing.key = undefined;
}

async function removeFromMaster(context: KeyContext, keyService: KeyService, key: OwnedKey) {
  const { lock, order } = context;
  const { pkiDir, id, publicKey, master } = key;
  const own = ownKeyOf(context, key);
  let keptFor: string | undefined;
  if (master) {
    const pki = (await goesInThisRun(context, key)) ? undefined : await pkiOf(context, key);
    // A host that is only forgotten goes on as a master.
    if (!pki && context.clouds.definitionOf(master.body.target.driver).hasNoCloud) {
      const { name } = master.body.target;
      lock.report.warn(
        `Its minion key ${id} stays on ${name}. Remove it there with "salt-key -d".`,
      );
    }
    keptFor = pki && (await removeKey(pki, own));
  } else if (!(await isAnothersInLedger(context, keyService, key))) {
    ({ keptFor } = await keyService.ask(order.id, { action: 'remove', pkiDir, publicKey, ...own }));
  }
  if (keptFor && own.fingerprint) {
    lock.report.warn(`The minion key ${id} stays accepted, because it is that of ${keptFor}.`);
  }
}

/** Takes the accepted key as the machine's, and resolves to its fingerprint if it may be that. */
export async function claimMinionKey(
  context: KeyContext,
  keyService: KeyService,
  key: StoredKey & { machine: string },
): Promise<string | undefined> {
  const { lock, order } = context;
  const own = ownKeyOf(context, key);
  let publicKey: string | undefined;
  if (key.master) {
    const pki = await pkiOf(context, key);
    publicKey = pki && (await claimKey(pki, own));
  } else if (!(await isAnothersInLedger(context, keyService, key))) {
    const request = { action: 'claim', pkiDir: key.pkiDir, ...own } as const;
    ({ publicKey } = await keyService.ask(order.id, request));
  }
  if (!publicKey) return undefined;
  lock.record.minionKey = { ...key, publicKey };
  return shortFingerprint(publicKey);
}

/** Records the key of a machine that is not marked with one, and marks it. Nothing fails for want of that. */
export async function recordFoundKey(
  context: KeyContext,
  keyService: KeyService,
  { key, machine }: { key: StoredKey; machine: Machine },
): Promise<boolean> {
  const { lock } = context;
  const owned = { ...key, machine: incarnationOf(machine) };
  lock.record.keySought = owned.machine;
  try {
    const fingerprint = await claimMinionKey(context, keyService, owned);
    if (!fingerprint) return false;
    const master = key.master?.body.target.name;
    const mark = { id: key.id, fingerprint, ...(master && { master }) };
    if (!(await markMinion(lock, machine, mark))) return false;
    lock.report.note(`It is marked with its minion key ${key.id}.`);
    return true;
  } catch (error) {
    if (!isOfMaster(error)) throw error;
    lock.report.warn(
      `It was not marked with its minion key. "cloudctl adopt" tries again. ${error.message}`,
    );
    return false;
  }
}

function ownKeyOf({ lock, clouds }: KeyContext, key: OwnedKey) {
  const owner = ownerName(clouds, lock.target, key.machine);
  return { id: key.id, fingerprint: fingerprintIn(key), owner };
}

/** A successor that 0.1.0 deployed may have the id, and then no note on the master says so. */
async function isAnothersInLedger({ lock }: KeyContext, keyService: KeyService, key: StoredKey) {
  if (fingerprintIn(key)) return false;
  const holder = await keyService.holderOf(key.pkiDir, key.id);
  return holder !== undefined && holder !== lock.key;
}

/** Resolves to undefined if the master is gone, and its keys with it. */
async function pkiOf({ lock, clouds }: KeyContext, { master: stored }: StoredKey) {
  if (!stored) return undefined;
  const master = clouds.sealer.revealMaster(stored, clouds.configuration);
  const connectTimeout = Math.min(master.access.connectTimeout, CONNECT_SECONDS);
  const access = { ...master.access, connectTimeout };
  const { findMaster } = await import('./new-master.ts');
  return (await findMaster(lock.backend.store, clouds, { ...master, access }))?.pki;
}

async function goesInThisRun({ lock }: KeyContext, { master }: StoredKey): Promise<boolean> {
  if (!master) return false;
  const desired = await desiredStates.get(lock.backend.store, machineKey(master.body.target));
  return desired?.goal === GONE && desired.run === lock.report.runId;
}
