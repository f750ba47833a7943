import type { MasterMachine } from '../../config/model/deploy.ts';
import type { Driver, Machine } from '../../drivers/contract/driver.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { machineKey } from '../../plan/plan.ts';
import { DeployError } from '../../ssh/error.ts';
import { seedKey, unseedKey, type Seed } from '../../ssh/remote-pki.ts';
import { machineRecords } from '../../store/records/ledger.ts';
import type { Clouds } from '../cloud/clouds.ts';
import type { MachineLock } from '../machine/lock.ts';
import { addressOf, loginTo, pinInStore } from './reach.ts';

/**
 * The master that a map has made, as one minion's deploy uses it. All is read from the cloud and
 * from the master itself, so a minion can join in any later run.
 */
export interface NewMaster {
  address: string;
  /** Has it accept the key, and gives its own public key. */
  accept(id: string, publicKey: string): Promise<string>;
  withdraw(id: string): Promise<void>;
}

export async function findMaster(
  { backend: { store }, key: owner }: MachineLock,
  clouds: Clouds,
  master: MasterMachine,
): Promise<NewMaster> {
  const { target, access: settings, pkiDir } = master;
  const driver = await clouds.driverFor(target);
  const record = await machineRecords.get(store, machineKey(target));
  const machine = await locate(driver, target.name, [record?.known?.location, ...master.locations]);

  const incarnation = incarnationOf(machine);
  const pinned = await pinInStore(store, `${machineKey(target)}/${incarnation}`);
  if (record?.hostKey?.machine === incarnation) pinned.expected = [record.hostKey.key];
  const login = await loginTo({ store, driver, machine, settings, pinned });
  const seedOf = (id: string): Seed => ({ master: target.name, login, pkiDir, id, owner });
  return {
    address: addressOf(machine, settings.saltInterface),
    accept: (id, publicKey) => seedKey(seedOf(id), publicKey),
    withdraw: (id) => unseedKey(seedOf(id)),
  };
}

async function locate(driver: Driver, name: string, locations: (string | undefined)[]) {
  let machine: Machine | undefined;
  for (const location of new Set(locations)) {
    if (location !== undefined) machine ??= await driver.find({ name, location });
  }
  if (machine?.state === 'running') return machine;
  throw new DeployError(`Its master ${name} is ${machine?.state ?? 'gone'}.`);
}
