/** Corrects what is read of an account's machines, by what was lately done to them. */
import { groupBy } from '../../../base/collections.ts';
import type {
  FindOptions,
  Listing,
  ListOptions,
  Machine,
  MachineRef,
} from '../../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../../drivers/contract/errors.ts';
import { incarnationOf } from '../../../plan/identity.ts';
import { twinFailure } from '../../../plan/knowledge.ts';
import type { RecentMachine } from '../../../store/records/recent.ts';
import type { MachineParts, MachineWrites } from './machine-writes.ts';
import { isOlder, unseal } from './readings.ts';
import type { Sightings } from './sightings.ts';

export class MachineReads {
  private readonly parts: MachineParts;
  private readonly writes: MachineWrites;
  private readonly sightings: Sightings;

  constructor(parts: MachineParts, writes: MachineWrites) {
    this.parts = parts;
    this.writes = writes;
    this.sightings = writes.sightings;
  }

  async list(options?: ListOptions): Promise<Listing> {
    const since = Date.now();
    const listing = await this.parts.driver.list(options);
    const entries = [...(await this.parts.journal.all(since)).values()].flat();
    const sighted = this.sightings.ids();
    return { ...listing, machines: await this.correct(listing.machines, entries, sighted, since) };
  }

  async find(ref: MachineRef, options?: FindOptions): Promise<Machine | undefined> {
    const since = Date.now();
    let read: Machine | undefined;
    try {
      read = await this.parts.driver.find(ref, options);
    } catch (error) {
      if (!isFailure(error, 'conflict') || ref.incarnation) throw error;
      // One of the namesakes may be a machine that has just been deleted.
      const needsAddresses = ({ name }: Machine) => name === ref.name;
      const { machines, unreachable } = await this.list({ needsAddresses });
      if (unreachable.length > 0) throw error;
      return onlyOne(machines.filter(needsAddresses));
    }

    const isMeant = (id: string, ...locations: (string | undefined)[]) =>
      ref.incarnation ? id === ref.incarnation : locations.includes(ref.location);
    const entries = (await this.parts.journal.get(ref.name, since)).filter(
      ({ id, isGone, reading, madeBy }) =>
        isGone ||
        (read && id === incarnationOf(read)) ||
        isMeant(id, reading?.location, madeBy?.location),
    );
    const sighted = this.sightings
      .ids(ref.name)
      .filter((id) => isMeant(id, this.sightings.get(id)?.last?.location));
    const machines = await this.correct(read ? [read] : [], entries, sighted, since);
    return onlyOne(machines.filter(({ name }) => ref.incarnation || name === ref.name));
  }

  async namesakesOf(machine: Machine): Promise<Machine[]> {
    const since = Date.now();
    const read = (await this.parts.driver.namesakesOf?.(machine)) ?? [];
    const isOther = (id: string) => id !== incarnationOf(machine);
    const entries = (await this.parts.journal.get(machine.name, since)).filter(({ id }) =>
      isOther(id),
    );
    const others = await this.correct(
      read,
      entries,
      this.sightings.ids(machine.name).filter(isOther),
      since,
    );
    return others.filter(({ name }) => name === machine.name);
  }

  /** Tells whether the store or the cloud says that the machine is gone, which no later read then undoes. */
  async isGone(ref: MachineRef & { incarnation: string }): Promise<boolean> {
    const entries = await this.parts.journal.get(ref.name, Date.now());
    if (entries.some(({ id, isGone }) => isGone && id === ref.incarnation)) return true;
    if (!(await this.cloudSaysGone(ref))) return false;
    await this.writes.gone(ref.name, ref.incarnation);
    return true;
  }

  /** Corrects the machines that were read, and adds those of `entries` and `sighted` that they lack. */
  private async correct(
    machines: Machine[],
    entries: RecentMachine[],
    sighted: string[],
    since: number,
  ): Promise<Machine[]> {
    const reads = new Map(machines.map((one) => [incarnationOf(one), one]));
    const entriesById = groupBy(entries, ({ id }) => id);
    const ids = new Set([...reads.keys(), ...entriesById.keys(), ...sighted]);
    const judged = [...ids].map(async (id) => {
      const entry = entriesById.get(id)?.reduce((one, other) => (other.at > one.at ? other : one));
      if (entry?.isGone) return [];
      const machine = await this.judge(id, reads.get(id), entry, since);
      if (machine) this.sightings.add(machine);
      return machine ?? [];
    });
    return (await Promise.all(judged)).flat();
  }

  private async judge(
    id: string,
    read: Machine | undefined,
    entry: RecentMachine | undefined,
    since: number,
  ): Promise<Machine | undefined> {
    const { journal, sealer } = this.parts;
    const { reading, sealed, changed: timed } = entry ?? {};
    const paths = journal.within(timed, since).map(({ path }) => path);
    const stored = reading && unseal({ reading, sealed }, paths, { read, sealer });
    if (read && !(stored && isOlder(read, stored.known, stored.changed))) return read;
    if (read && !read.changing) return stored?.known;

    const sighting = this.sightings.get(id);
    const known = stored?.known ?? sighting?.last;
    if (!known || (!entry && sighting && journal.within([sighting], since).length === 0)) {
      return undefined;
    }
    const mayHaveGone = !entry?.madeBy && (entry?.removal !== undefined || known.changing);
    const isGone = (await this.cloudSaysGone({ ...known, incarnation: id })) ?? mayHaveGone;
    if (!isGone) return known;
    // It holds its addresses until the cloud has finished with it.
    if (read) await this.writes.keep(read, [['changing']]);
    else await this.writes.gone(known.name, id);
    return read;
  }

  /** Resolves to undefined if the driver has no way to tell. A read that fails tells nothing new. */
  private async cloudSaysGone(ref: MachineRef & { incarnation: string }) {
    const { name, location, incarnation } = ref;
    try {
      return await this.parts.driver.isGone?.({ name, location, incarnation });
    } catch (error) {
      if (error instanceof DriverError) return false;
      throw error;
    }
  }
}

function onlyOne(machines: Machine[]): Machine | undefined {
  if (machines.length > 1) throw new DriverError('conflict', twinFailure(machines).message);
  return machines[0];
}
