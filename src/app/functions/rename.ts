/** A machine is its account and name, so a new name concerns the ledger and the master's keys too. */
import { existsSync } from 'node:fs';
import type { Machine } from '../../drivers/contract/driver.ts';
import { definiteConflict, DriverError } from '../../drivers/contract/errors.ts';
import { listAccount, MachineLock, MachineReport, type Clouds } from '../../engine/index.ts';
import { PkiDir } from '../../ssh/pki-dir.ts';
import { passKey } from '../../ssh/pki.ts';
import type { MachineRecord } from '../../store/records/ledger.ts';
import { untouched } from '../../store/records/runs.ts';
import { giveUpAfterTimeout } from '../machines/power.ts';

interface Renaming {
  clouds: Clouds;
  /** This is the lock of the name that the machine has so far. */
  lock: MachineLock;
  machine: Machine;
  newName: string;
}

const hasOpenWork = ({ intent, restart, replacing, kept, leftovers }: MachineRecord): boolean =>
  Boolean(intent ?? restart ?? replacing ?? kept) || leftovers.length > 0;

/** Runs `rename`, which changes the name in the cloud, while no run can make a machine of the new name. */
export async function withNewName<T>(renaming: Renaming, rename: () => Promise<T>): Promise<T> {
  const { lock, machine, newName } = renaming;
  const { backend, driver, timeouts, origin, record } = lock;
  if (newName === machine.name) throw definiteConflict('It has that name already.');
  if (hasOpenWork(record) || machine.unfinished || machine.pendingDeploy || machine.isSuccessor) {
    throw definiteConflict('A run has not finished with it. Run its map or profile again first.');
  }
  // Two machines that were to swap their names would otherwise wait for each other's lock.
  await checkMayTake(renaming);
  const key = minionKeyOf(renaming);

  const target = { ...lock.target, name: newName };
  const report = new MachineReport(lock.report.runId, { target }, untouched());
  const whileWaiting = giveUpAfterTimeout(timeouts, `A run is still working on ${newName}.`);
  return MachineLock.hold(
    { backend, driver, timeouts, report, origin, whileWaiting },
    async (successor) => {
      const { minionKey } = successor.record;
      if (hasOpenWork(successor.record) || (minionKey && minionKey.machine !== machine.id)) {
        throw definiteConflict(
          `An earlier ${newName} has left something behind. "-d ${newName}" clears it.`,
        );
      }
      await checkMayTake(renaming);

      // Both names have the record during the change, so that no kill leaves the machine without it.
      forget(successor.record);
      Object.assign(successor.record, record);
      await successor.save();
      await key?.pass(lock.key, successor.key);
      const result = await rename().catch(async (error: unknown) => {
        // After any other failure, the request may yet take effect.
        if (!(error instanceof DriverError)) throw error;
        if ((await driver.find(machine))?.name === machine.name) {
          await key?.pass(successor.key, lock.key);
          forget(successor.record);
          await successor.save();
        } else {
          forget(record);
        }
        throw error;
      });
      forget(record);

      if (key) lock.report.warn(`Its minion keeps the id ${key.id}.`);
      if (machine.mapId !== undefined) {
        lock.report.warn(
          `It has left the map ${machine.mapId}, which will make another ${machine.name} for as long as it ` +
            `names one. Write ${newName} there, and run "cloudctl adopt".`,
        );
      }
      return result;
    },
  );
}

function forget(record: MachineRecord): void {
  for (const field of Object.keys(record)) Reflect.deleteProperty(record, field);
  record.leftovers = [];
}

async function checkMayTake({ clouds, lock, machine, newName }: Renaming): Promise<void> {
  const { machines, problem } = await listAccount(clouds, lock.target, {
    needsAddresses: () => false,
  });
  if (problem) throw new DriverError('transient', problem);
  const namesake = machines.find(({ name }) => name === newName);
  if (namesake)
    throw definiteConflict(`${namesake.id} in ${namesake.location} is named ${newName} already.`);
  const minion = machines.find(
    (one) => one.minion !== 'none' && one.minion?.master === machine.name,
  );
  if (minion) throw definiteConflict(`${minion.name} knows it by its name, as its master.`);
}

/** The minion keeps its id, since the machine itself has that. Only the note of its owner changes. */
function minionKeyOf({ clouds, lock, machine }: Renaming) {
  const { minion } = machine;
  if (minion === 'none') return undefined;
  const { minionKey } = lock.record;
  const pkiDir = minionKey?.pkiDir ?? clouds.configuration.main.deploy.pkiDir;
  const id = minion?.id ?? minionKey?.id;
  if (id === undefined) {
    lock.report.warn(`A minion on it keeps its id. "-d" will leave that minion's key.`);
    return undefined;
  }
  if (minion?.master ?? minionKey?.master) {
    throw definiteConflict(
      'Its minion key is on a master that "make_master" made, which knows it by its name.',
    );
  }
  if (!pkiDir || !existsSync(pkiDir)) {
    throw definiteConflict(
      "Its minion key is noted under its name. Rename it on its master's host.",
    );
  }
  const pass = (owner: string, newOwner: string) =>
    passKey(new PkiDir(pkiDir), { id, owner, fingerprint: minion?.fingerprint }, newOwner);
  return { id, pass };
}
