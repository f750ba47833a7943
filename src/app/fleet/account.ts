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
  private byName = new Map<string, Sighting[]>();

  get sightings(): Sighting[] {
    return [...this.byName.values()].flat();
  }

  has(name: string): boolean {
    return this.named(name).length > 0;
  }

  /** `at` is when the listing began. One that a later listing has overtaken is dropped. */
  take({ machines, problem }: AccountMachines, at: number): void {
    if (at < this.listedAt) return;
    const listed = new Set(machines.map(keyOf));
    const unseen = problem ? this.sightings.filter((one) => !listed.has(keyOf(one.machine))) : [];
    const seen = machines.map((machine) => ({ machine: withoutDetails(machine), at }));
    this.byName = groupBy([...seen, ...unseen], ({ machine }) => machine.name);
    this.listedAt = at;
    if (!problem) this.wholeAt = at;
    this.problem = problem ? { message: problem, since: this.problem?.since ?? at } : undefined;
  }

  /** It is safe to repeat, and never undoes anything that was seen later. */
  learn(fact: Fact): void {
    const { target, at } = fact;
    if (at < this.wholeAt) return;
    const namesakes = this.named(target.name);
    const incarnation = fact.kind === 'seen' ? incarnationOf(fact.machine) : fact.incarnation;
    const meant = namesakes.filter(
      ({ machine }) => incarnation === undefined || incarnationOf(machine) === incarnation,
    );
    if (meant.some((one) => one.at > at)) return;
    const others = namesakes.filter((one) => !meant.includes(one));
    const machine = machineAfter(fact, meant[0]?.machine);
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

function machineAfter(fact: Fact, before: Machine | undefined): Machine | undefined {
  if (fact.kind === 'gone') return undefined;
  if (fact.kind === 'switched') return before && { ...before, notReady: undefined, ...fact.result };
  // A run stores neither of these for a machine that it found.
  const { labels = before?.labels, image } = fact.machine;
  return { ...withoutDetails(fact.machine), labels, image: image ?? before?.image ?? null };
}
