/**
 * Gives the engine fresh reads of a cloud whose own reads lag. Each write is recorded in the store,
 * and for the length of the lag that record outranks a read which lacks the write.
 */
import type { Driver, Machine, MachineRef, WriteTarget } from '../../../drivers/contract/driver.ts';
import type { Resource, ResourceDriver } from '../../../drivers/contract/resources.ts';
import type { Kept, WayBackDriver } from '../../../drivers/contract/way-back.ts';
import { incarnationOf } from '../../../plan/identity.ts';
import type { Backend } from '../../../store/backend.ts';
import { recentTablesOf, type Recent } from '../../../store/records/recent.ts';
import type { Sealer } from '../../../store/records/sealer.ts';
import { FINISHING, switching, withChangesRecorded } from './changes.ts';
import { Journal } from './journal.ts';
import { MachineReads } from './machine-reads.ts';
import { MachineWrites } from './machine-writes.ts';
import { overriding } from './overriding.ts';
import { RecentResources } from './resources.ts';

interface Correction {
  plain: Driver;
  machines: MachineWrites;
  resources: RecentResources;
}

const corrections = new WeakMap<Driver, Correction>();

/** Gives the driver as it was opened, which is the one that its own functions expect. */
export const plainDriverOf = (driver: Driver): Driver => corrections.get(driver)?.plain ?? driver;

/** Does what `host.saw` promises. */
export async function recordChange(
  driver: Driver,
  machine: Machine,
  fields?: (keyof Machine)[],
): Promise<void> {
  const { machines } = corrections.get(driver) ?? {};
  if (!machines || !fields) return machines?.saw(machine);
  await machines.changing(machine, { fields }, () => machines.saw(machine));
}

/** Does what `host.sawGone` promises. */
export async function recordGone(driver: Driver, name: string, incarnation: string): Promise<void> {
  await corrections.get(driver)?.machines.gone(name, incarnation);
}

/** Records what a request has made, when its sender did not hear of that. */
export async function recordMade(driver: Driver, made: Machine | Resource): Promise<void> {
  const { machines, resources } = corrections.get(driver) ?? {};
  await ('kind' in made ? resources?.made(made) : machines?.found(made));
}

/** Records that a request to remove the target has taken effect, when its sender did not hear of that. */
export async function recordRemoved(
  driver: Driver,
  target: WriteTarget,
  request: string,
): Promise<void> {
  const { machines, resources } = corrections.get(driver) ?? {};
  if ('machine' in target) await machines?.applied(target.machine.name, request);
  else await resources?.applied(target.resource, request);
}

/** Records that a request to stop the machine has taken effect, when its sender did not hear of that. */
export async function recordStopped(driver: Driver, ref: MachineRef): Promise<void> {
  await corrections.get(driver)?.machines.changing(ref, switching('stopped'), async () => {});
}

/**
 * Records that somebody else has deleted a machine which a read lacks, so that no stale read passes for
 * its successor's twin. A driver that can tell is asked, since the machine may only have been renamed.
 */
export async function recordIfGone(
  driver: Driver,
  ref: MachineRef & { incarnation: string },
): Promise<void> {
  const { plain, machines } = corrections.get(driver) ?? {};
  if (plain?.isGone) await driver.isGone?.(ref);
  else await machines?.gone(ref.name, ref.incarnation);
}

export function withFreshReads(
  plain: Driver,
  { backend, sealer, account }: { backend: Backend; sealer?: Sealer; account: string },
): Driver {
  const lagMs = plain.readLagMs ?? 0;
  const tables = recentTablesOf(account, lagMs);
  const journal = new Journal(backend, tables.machines, lagMs);
  const resources = new RecentResources(plain.resources, {
    machines: journal,
    resources: new Journal(backend, tables.resources, lagMs),
    users: new Journal(backend, tables.users, lagMs),
  });
  const parts = { driver: plain, journal, resources, sealer };
  const machines = new MachineWrites(parts, (ref) => reads.find(ref));
  const reads: MachineReads = new MachineReads(parts, machines);
  const unkept = new Journal(backend, tables.unkept, lagMs);

  const driver = overriding<Driver>(plain, {
    list: (options) => reads.list(options),
    find: (ref, options) => reads.find(ref, options),
    namesakesOf: plain.namesakesOf && ((machine) => reads.namesakesOf(machine)),
    isGone: (ref) => reads.isGone(ref),
    async create(request, write) {
      const { spec, location, addresses } = request;
      const machine = await plain.create(request, write);
      const madeBy = { write: write.id, location };
      const making = { hasSecrets: spec.secrets.length > 0, hasAddresses: addresses.length > 0 };
      if (machine) await machines.made(machine, { ...making, madeBy });
      return machine;
    },
    destroy: (ref, write) => machines.removing(ref, write.id, () => plain.destroy(ref, write)),
    ...withChangesRecorded(plain, machines),
    resources: plain.resources && correctResources(plain.resources, resources),
    wayBack: plain.wayBack && correctWayBack(plain.wayBack, machines, unkept),
  });
  corrections.set(driver, { plain, machines, resources });
  return driver;
}

function correctResources(plain: ResourceDriver, recent: RecentResources): ResourceDriver {
  return overriding(plain, {
    find: (ref, options) => recent.find(ref, options),
    findAddressByIp: (region, ip) => recent.findAddressByIp(region, ip),
    heldBy: (machine, kinds) => recent.heldBy(machine, kinds),
    list: (kinds) => recent.list(kinds),
    async reserve(need, spec, write) {
      const address = await plain.reserve(need, spec, write);
      if (address) await recent.made(address);
      return address;
    },
    release: (ref, write) => recent.releasing(ref, write.id, () => plain.release(ref, write)),
  });
}

function correctWayBack(
  plain: WayBackDriver,
  machines: MachineWrites,
  unkept: Journal<Recent>,
): WayBackDriver {
  const unkeep = ({ machine, id }: Kept) => unkept.put(machine, id, () => ({}));
  return overriding(plain, {
    async setAside(machine, write, ...rest) {
      for (const { id } of await unkept.get(machine.name, Date.now())) {
        await unkept.put(machine.name, id, () => undefined);
      }
      const ref = { ...machine, incarnation: incarnationOf(machine) };
      await machines.removing(ref, write.id, () => plain.setAside(machine, write, ...rest));
    },
    async putBack(request, write) {
      await plain.putBack(request, write);
      for (const kept of request.kept) {
        await unkeep(kept);
        if (kept.kind === 'machine') await machines.returned(kept.machine, kept.id);
      }
    },
    markFinished: (machine, write) =>
      machines.changing(machine, FINISHING, () => plain.markFinished(machine, write)),
    async discard(kept, write) {
      await plain.discard(kept, write);
      await unkeep(kept);
    },
    async listKept() {
      const since = Date.now();
      const listed = await plain.listKept();
      const entries = await unkept.all(since);
      return listed.filter(
        ({ machine, id }) => !entries.get(machine)?.some((one) => one.id === id),
      );
    },
  });
}
