/** Records what was lately done to an account's machines. */
import { Backoff } from '../../../base/time.ts';
import type { Driver, Machine, MachineRef } from '../../../drivers/contract/driver.ts';
import { DriverError } from '../../../drivers/contract/errors.ts';
import { incarnationOf } from '../../../plan/identity.ts';
import type { RecentMachine } from '../../../store/records/recent.ts';
import type { Sealer } from '../../../store/records/sealer.ts';
import type { Journal } from './journal.ts';
import { differences, isOlder, seal, type Path } from './readings.ts';
import type { RecentResources } from './resources.ts';
import { Sightings } from './sightings.ts';

export interface Making {
  madeBy: RecentMachine['madeBy'];
  hasSecrets: boolean;
  hasAddresses: boolean;
}

/** What one kind of write does to a machine. */
export interface Change {
  /** It can change only these fields. */
  fields: string[];
  /** It decides these among them, so they count as changed even if its first read had them so. */
  sets?: string[];
  /** Gives its plain effect, for a driver that does not tell `host.saw`. */
  assume?(machine: Machine): Machine;
}

export interface MachineParts {
  driver: Driver;
  journal: Journal<RecentMachine>;
  resources: RecentResources;
  sealer?: Sealer;
}

/** A mark has a field of its own, and a write of that field does not carry the label along. */
const isMarkLabel = ([key, label = '']: Path): boolean =>
  key === 'labels' && label.startsWith('cloudctl-');

const isWhole = (reading: RecentMachine['reading']): boolean =>
  reading !== undefined && reading.managed && !reading.unfinished && !reading.changing;

export class MachineWrites {
  readonly sightings = new Sightings();
  private readonly parts: MachineParts;
  private readonly findCorrected: Driver['find'];
  /** These are the readings that the driver has given of each machine which it is changing. */
  private readonly toldOf = new Map<string, Machine[]>();

  constructor(parts: MachineParts, findCorrected: Driver['find']) {
    this.parts = parts;
    this.findCorrected = findCorrected;
  }

  /** Records a new machine. */
  async made(machine: Machine, { madeBy, hasSecrets, hasAddresses }: Making): Promise<void> {
    const { journal, resources, sealer } = this.parts;
    const paths = [['name'], ['managed'], ...(hasAddresses ? [['publicIps']] : [])];
    await journal.put(machine.name, incarnationOf(machine), (entry) => ({
      ...(hasSecrets ? seal(machine, sealer) : { reading: machine }),
      // The later calls of a create can lag behind the mark that says that it is finished.
      changed: machine.changing
        ? []
        : [...(entry?.changed ?? []), ...paths.map((path) => ({ path, at: Date.now() }))],
      madeBy,
    }));
    if (hasAddresses) await resources.taken(machine, machine.publicIps);
    this.sightings.restart(machine);
  }

  /** Takes the driver's word that this reading shows a write. */
  async saw(machine: Machine): Promise<void> {
    const told = this.toldOf.get(incarnationOf(machine));
    if (told) told.push(machine);
    else await this.changed(machine);
  }

  /** Records the reading, with the paths, under `fields` if given, in which earlier ones differ. */
  private async changed(machine: Machine, { fields, sets = [] }: Partial<Change> = {}) {
    const id = incarnationOf(machine);
    const { first, last } = this.sightings.get(id) ?? {};
    const earlier = first && last ? [first, last] : [];
    // A new machine comes up by itself, so that is no change to insist on.
    const compared = earlier.filter(({ changing }) => !(changing && machine.unfinished));
    const differing = compared.flatMap((one) => differences(one, machine));
    const isOwn = ([key = '']: Path) => fields?.includes(key) ?? true;
    let paths = differing.filter(isOwn);
    // Nothing tells whether such a part of `extra` is newer or older, so it can judge no read.
    const doubtful = differing.filter((path) => path[0] === 'extra' && !isOwn(path));
    // With nothing to compare, any field may have changed.
    if (earlier.length === 0 && !machine.unfinished) {
      paths = differences({}, { ...machine, extra: undefined, image: undefined });
    }
    paths = [...paths.filter((path) => !isMarkLabel(path)), ...sets.map((key) => [key])];
    // A machine that is on its way will soon differ from this reading.
    await this.keep(machine, machine.changing ? [] : paths, { earlier, doubtful });

    const had = earlier.flatMap(({ publicIps }) => publicIps);
    // The holder of an address is recorded by name, so a renamed machine takes its own anew.
    const isNew = (ip: string) => first?.name !== machine.name || !first.publicIps.includes(ip);
    await this.parts.resources.taken(machine, machine.publicIps.filter(isNew));
    // Some clouds show no address on a stopped machine, although it holds one.
    if (machine.state === 'running' || first?.state === machine.state) {
      const lost = had.filter((ip) => !machine.publicIps.includes(ip));
      await this.parts.resources.letGo(machine.name, id, lost);
    }
    this.sightings.restart(machine);
  }

  /** Records a machine that an earlier request turns out to have made. */
  async found(machine: Machine): Promise<void> {
    await this.keep(machine);
    await this.parts.resources.taken(machine, machine.publicIps);
  }

  /** A machine that has been renamed is recorded under both names. */
  async keep(
    machine: Machine,
    paths: Path[] = [],
    { earlier = [], doubtful = [] }: { earlier?: Machine[]; doubtful?: Path[] } = {},
  ): Promise<void> {
    const { journal, sealer } = this.parts;
    for (const name of new Set([machine, ...earlier].map((one) => one.name))) {
      await journal.put(name, incarnationOf(machine), (entry) => {
        // A process that has stalled may tell of a half-made machine which another has finished.
        if (machine.unfinished && isWhole(entry?.reading)) return entry;
        const at = Date.now();
        const all = [...journal.within(entry?.changed, at), ...paths.map((path) => ({ path, at }))];
        const byPath = new Map(all.map((one) => [JSON.stringify(one.path), one]));
        for (const path of doubtful) byPath.delete(JSON.stringify(path));
        const changed = [...byPath.values()];
        const { madeBy, removal } = entry ?? {};
        return { ...seal(machine, sealer, entry), changed, madeBy, removal };
      });
    }
  }

  /** Has `write` change the machine, and records the change once it has succeeded. */
  async changing(ref: MachineRef, change: Change, write: () => Promise<void>): Promise<void> {
    const sighted = this.sightings.get(this.sightings.idOf(ref) ?? '')?.last;
    // The other fields stay as a corrected read shows them.
    const before = sighted ?? (await this.findCorrected(ref).catch(unlessUnreadable));
    if (!before) return write();
    const id = incarnationOf(before);
    const told: Machine[] = [];
    this.toldOf.set(id, told);
    await write().finally(() => this.toldOf.delete(id));

    const shown = told.at(-1) ?? change.assume?.(before);
    if (!shown) return;
    // A cloud's tags and states can lag apart, so the reading may be stale in any other field.
    const own = Object.fromEntries(change.fields.map((key) => [key, Reflect.get(shown, key)]));
    const after = { ...before, ...own };
    const { extra } = told.length > 0 ? await this.agreeing(shown, after, change.fields) : shown;
    await this.changed({ ...after, extra }, change);
  }

  /** Reads until one reading shows the earlier writes too, since `extra` cannot be pieced together. */
  private async agreeing(shown: Machine, after: Machine, fields: string[]): Promise<Machine> {
    const { driver, journal } = this.parts;
    const since = Date.now();
    const entry = (await journal.get(after.name, since)).find(
      ({ id }) => id === incarnationOf(after),
    );
    const earlier = journal.within(entry?.changed, since).map(({ path }) => path);
    const paths = [...earlier, ...fields.map((key) => [key])];
    const telling = paths.filter(([key]) => key !== 'extra');
    const backoff = new Backoff({ firstMs: 250, longestMs: 2000, limitMs: journal.lagMs });
    let read: Machine | undefined = shown;
    while (!(read && !isOlder(read, after, telling))) {
      if (!(await backoff.pause())) return shown;
      read = await driver.find(after).catch(unlessUnreadable);
    }
    return read;
  }

  /** Has `remove` take the machine away, such that its end is recorded even if this process dies. */
  async removing(ref: MachineRef, removal: string, remove: () => Promise<void>): Promise<void> {
    const id = this.sightings.idOf(ref);
    if (id === undefined) return remove();
    const { journal, sealer } = this.parts;
    const last = this.sightings.get(id)?.last;
    await journal.put(ref.name, id, (entry) => ({
      ...(entry ?? (last && seal(last, sealer))),
      removal,
    }));
    await remove();
    await this.gone(ref.name, id, last?.publicIps);
  }

  /** Records that an earlier request has taken effect, in case it was one to remove a machine. */
  async applied(name: string, request: string): Promise<void> {
    for (const { id, removal } of await this.parts.journal.get(name, Date.now())) {
      if (removal === request) await this.gone(name, id);
    }
  }

  /** Stops hiding a machine that was set aside, and has been put back under its old id. */
  async returned(name: string, id: string): Promise<void> {
    await this.parts.journal.put(name, id, (entry) =>
      entry?.isGone ? undefined : entry && { ...entry, removal: undefined },
    );
  }

  async gone(
    name: string,
    id: string,
    ips = this.sightings.get(id)?.last?.publicIps,
  ): Promise<void> {
    const { journal, resources } = this.parts;
    const entry = (await journal.get(name, Date.now())).find((one) => one.id === id);
    await resources.letGoOfAll(name, id, [...(ips ?? []), ...(entry?.reading?.publicIps ?? [])]);
    for (const key of new Set([name, entry?.reading?.name ?? name])) {
      await journal.put(key, id, () => ({ isGone: true }));
    }
    this.sightings.delete(id);
  }
}

function unlessUnreadable(error: unknown): undefined {
  if (!(error instanceof DriverError)) throw error;
}
