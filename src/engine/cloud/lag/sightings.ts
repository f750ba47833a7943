import type { Machine, MachineRef } from '../../../drivers/contract/driver.ts';
import { incarnationOf } from '../../../plan/identity.ts';

/** The first and the last reading of a machine since this process last changed it. */
interface Sighting {
  /** This is the time of the first. */
  at: number;
  first: Machine;
  last: Machine;
}

/**
 * The machines that this process has been shown, by incarnation. One may be another store's, and so
 * new that the next read misses it.
 */
export class Sightings {
  private readonly sightings = new Map<string, Sighting>();
  private readonly idsByName = new Map<string, Set<string>>();

  get(id: string): Sighting | undefined {
    return this.sightings.get(id);
  }

  /** Lists the incarnations that have had that name, or all. */
  ids(name?: string): string[] {
    return [...(name === undefined ? this.sightings.keys() : (this.idsByName.get(name) ?? []))];
  }

  idOf({ name, location, incarnation }: MachineRef): string | undefined {
    return incarnation ?? this.ids(name).findLast((id) => this.get(id)?.last.location === location);
  }

  add(machine: Machine): void {
    const id = incarnationOf(machine);
    const { at = Date.now(), first = machine } = this.get(id) ?? {};
    this.sightings.set(id, { at, first, last: machine });
    this.idsByName.set(machine.name, (this.idsByName.get(machine.name) ?? new Set()).add(id));
  }

  /** Forgets the earlier readings of a machine that has been changed. */
  restart(machine: Machine): void {
    this.delete(incarnationOf(machine));
    this.add(machine);
  }

  delete(id: string): void {
    this.sightings.delete(id);
  }
}
