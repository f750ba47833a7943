import type { Machine } from '../../drivers/contract/driver.ts';
import { groupBy } from '../../base/collections.ts';
import { incarnationOf } from '../../plan/identity.ts';
import type { AccountMachines } from '../../engine/index.ts';
import type { Fact } from './news.ts';

export interface Sighting {
  machine: Machine;
  /** It was as described at this time. */
  at: number;
}

/** Remembers one account's machines. Only a whole listing, or a fact, makes it forget one. */
export class KnownAccount {
  /** The latest listing that has ended began at this time. */
  listedAt = 0;
  /** The latest whole listing began at this time. */
  wholeAt = 0;
  /** It is set while the listings fail or are partial, and `since` is the time of the first. */
  problem?: { message: string; since: number };
  /** Machines of these names may exist, though nobody has seen them. */
  readonly unsure = new Set<string>();
  private byName = new Map<string, Sighting[]>();

  get sightings(): Sighting[] {
    return [...this.byName.values()].flat();
  }

  has(name: string): boolean {
    return this.named(name).length > 0;
  }

  /** After the clock has been set back, what was seen earlier must not pass for newer. */
  keepBefore(now: number): void {
    if (this.listedAt <= now) return;
    this.listedAt = now - 1;
    this.wholeAt = Math.min(this.wholeAt, now - 1);
    for (const sighting of this.sightings) sighting.at = Math.min(sighting.at, now - 1);
  }

  /** `at` is when the listing began. One that a later listing has overtaken is dropped. */
  take({ machines, problem }: AccountMachines, at: number): void {
    if (at < this.listedAt) return;
    const listed = new Set(machines.map(keyOf));
    const unseen = problem ? this.sightings.filter((one) => !listed.has(keyOf(one.machine))) : [];
    const seen = machines.map((machine) => ({ machine: withoutDetails(machine), at }));
    this.byName = groupBy([...seen, ...unseen], ({ machine }) => machine.name);
    this.listedAt = at;
    if (!problem) {
      this.wholeAt = at;
      this.unsure.clear();
    }
    this.problem = problem ? { message: problem, since: this.problem?.since ?? at } : undefined;
  }

  /** Facts must come oldest first. They may be repeated, and undo nothing that was seen later. */
  learn(fact: Fact): void {
    const { target, at } = fact;
    if (at < this.wholeAt || at > Date.now()) return;
    if (fact.kind === 'unsure') return void this.unsure.add(target.name);
    this.unsure.delete(target.name);
    const namesakes = this.named(target.name);
    const incarnation = fact.kind === 'seen' ? incarnationOf(fact.machine) : fact.incarnation;
    const meant = namesakes.filter(
      ({ machine }) => incarnation === undefined || incarnationOf(machine) === incarnation,
    );
    if (meant.some((one) => one.at > at)) return;
    const others = namesakes.filter((one) => !meant.includes(one));
    const machine = fact.kind === 'seen' && updated(meant[0]?.machine, fact.machine);
    this.byName.set(target.name, machine ? [...others, { machine, at }] : others);
  }

  private named(name: string): Sighting[] {
    return this.byName.get(name) ?? [];
  }
}

const keyOf = (machine: Machine) => `${machine.name}/${incarnationOf(machine)}`;

const withoutDetails = (machine: Machine): Machine => ({
  ...machine,
  extra: {},
  saltFields: undefined,
});

/** A run or an action stores neither labels nor image of a machine that it found. */
function updated(before: Machine | undefined, machine: Machine): Machine {
  const { labels = before?.labels, image } = machine;
  return { ...withoutDetails(machine), labels, image: image ?? before?.image ?? null };
}
