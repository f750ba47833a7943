import type { Machine, MachineRef, Write } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { watchLag } from '../api/lag.ts';
import type { Instance } from '../api/sdk.ts';
import {
  asBeforeLeaving,
  isDoomed,
  isMachine,
  isTerminated,
  nameOf,
  shownBy,
  toMachine,
} from '../machine.ts';
import { MARKS, tagsOf, type TagChanges } from '../tags/marks.ts';
import { writeTags } from '../tags/write.ts';

/** A machine will do for this. `location` is a zone or a region. */
export interface InstanceRef {
  id: string;
  location: string;
  /** A new instance may be shown without its tags. With a name, such a reading is passed over. */
  name?: string;
}

/** Reads instances, whose reads may lag, and turns them into machines. */
export class Instances {
  private readonly api: Ec2Api;
  /** `extra` has salt-cloud's shape, so each reading is kept for as long as its machine is. */
  private readonly readings = new WeakMap<Machine['extra'], Instance>();
  /** A terminated instance never comes back, whatever a later read says. */
  private readonly terminated = new Map<string | undefined, Instance>();

  constructor(api: Ec2Api) {
    this.api = api;
  }

  machineOf(reading: Instance): Machine {
    const instance = asBeforeLeaving(reading);
    const machine = toMachine(instance);
    this.readings.set(machine.extra, instance);
    return machine;
  }

  /** Gives the machines among the readings. One that is shutting down is no twin of its successor. */
  machinesAmong(readings: Instance[]): Machine[] {
    const instances = readings.map((one) => this.latest(one)).filter(isMachine);
    const lasting = new Set(instances.filter((one) => !isDoomed(one)).map(nameOf));
    return instances
      .filter((one) => !isDoomed(one) || !lasting.has(nameOf(one)))
      .map((one) => this.machineOf(one));
  }

  /** Gives the reading that the machine was made from. One from the store may lack its `extra`. */
  async of(machine: Machine): Promise<Instance> {
    const stored = () => ('instanceId' in machine.extra ? shownBy(machine) : this.fresh(machine));
    return this.readings.get(machine.extra) ?? stored();
  }

  /** Rejects if the instance is gone. */
  async fresh(ref: InstanceRef): Promise<Instance> {
    const instance = await this.known(ref);
    if (!instance || isDoomed(instance)) throw gone(ref);
    return instance;
  }

  /** Reads once, and finds an instance in any state. */
  async read(location: string, id: string): Promise<Instance | undefined> {
    const instance = await this.api.in(location).instances.byId(id);
    return instance ? this.latest(instance) : this.terminated.get(id);
  }

  /** Reads an instance that EC2 has named before, and so waits out a lag that hides it. */
  known(ref: InstanceRef): Promise<Instance | undefined> {
    const region = this.api.in(ref.location);
    return region.watch(this.readerOf(ref), region.readLagMs);
  }

  /** Finds the instances of that name in any state. One without a `Name` tag goes by its id. */
  async named(location: string, name: string): Promise<Instance[]> {
    const { instances } = this.api.in(location);
    const tagged = await instances.byName(name);
    const untagged = /^i-[\da-f]+$/.test(name) ? await instances.where('instance-id', name) : [];
    return [...tagged, ...untagged.filter((one) => nameOf(one) === name)].map((one) =>
      this.latest(one),
    );
  }

  /** Finds what a write has launched, in any state. Somebody may have copied its tags to another. */
  async launchedBy(location: string, token: string): Promise<Instance | undefined> {
    const marked = await this.api.in(location).instances.where(`tag:${MARKS.request}`, token);
    const instance = marked.find(({ ClientToken }) => ClientToken === token);
    return instance && this.latest(instance);
  }

  async find({ name, location, incarnation }: MachineRef): Promise<Machine | undefined> {
    const readings = incarnation
      ? [(await this.read(location, incarnation)) ?? []].flat()
      : await this.named(location, name);
    const machines = this.machinesAmong(readings).filter((one) => one.name === name);
    // Machines that are all shutting down leave nothing to choose from.
    if (machines.length < 2 || readings.every(isDoomed)) return machines[0];
    const places = machines.map(({ id, location: zone }) => `${id} in ${zone}`).toSorted();
    throw new DriverError(
      'conflict',
      `Several instances are named ${name}: ${places.join(', ')}. Destroy all but one, with "cloudctl -d ID/${name}".`,
    );
  }

  /**
   * Reads until `isDone` accepts a reading, and tells the engine of that one. `what` describes it,
   * as in "stopped", and `fields` is as for `host.saw`. Rejects if the instance is terminated first.
   */
  async until(
    ref: InstanceRef,
    isDone: (instance: Instance) => boolean,
    what: string,
    fields?: (keyof Machine)[],
  ): Promise<Instance> {
    const instance = await this.poll(ref, (one) => isDoomed(one) || isDone(one), what);
    if (isDoomed(instance)) throw gone(ref);
    if (isMachine(instance)) await this.api.host.saw?.(this.machineOf(instance), fields);
    return instance;
  }

  /** Does what `until` does for an instance in any state, and tells nobody. */
  poll(
    ref: InstanceRef,
    isDone: (instance: Instance) => boolean,
    what: string,
    limitMs?: number,
  ): Promise<Instance> {
    const read = this.readerOf(ref);
    return this.api.in(ref.location).until(
      `${ref.id} as ${what}`,
      async () => {
        const instance = await read();
        return instance && isDone(instance) && instance;
      },
      limitMs,
    );
  }

  /** Resolves to a reading that shows the changes. Rejects if the instance is gone. */
  async setTags(
    ref: InstanceRef & Partial<Pick<Machine, 'extra'>>,
    changes: TagChanges,
    write: Pick<Write, 'record' | 'repeated'>,
    fields?: (keyof Machine)[],
  ): Promise<Instance> {
    await writeTags(this.api, ref.location, [ref.id], changes, write);
    const isPastLag = watchLag(this.api.connection.readLagMs);
    // A reading from before the last start may have had the same tags.
    const startedAt = Date.parse(String(ref.extra?.['launchTime'])) || 0;
    const isShown = (instance: Instance) => {
      const tags = tagsOf(instance);
      const hasChanges = Object.entries(changes).every(([key, to]) => (tags[key] ?? null) === to);
      return hasChanges && startOf(instance) >= startedAt;
    };
    // Once the lag is over, other tags mean that somebody has changed them again.
    return this.until(ref, (one) => isShown(one) || isPastLag(), 'tagged', fields);
  }

  private readerOf({ id, location, name = id }: InstanceRef) {
    const lagEndsAt = performance.now() + this.api.connection.readLagMs;
    return async () => {
      const instance = await this.read(location, id);
      const lacksTags = name !== id && !instance?.Tags?.length && performance.now() < lagEndsAt;
      return lacksTags ? undefined : instance;
    };
  }

  private latest(instance: Instance): Instance {
    if (isTerminated(instance)) this.terminated.set(instance.InstanceId, instance);
    return this.terminated.get(instance.InstanceId) ?? instance;
  }
}

/** EC2 sets `LaunchTime` anew at each start. */
export const startOf = ({ LaunchTime }: Instance): number => LaunchTime?.getTime() ?? 0;

/** Tells whether the reading is from before the start or the stop that `known` shows. */
export function isFromBefore(known: Instance, reading: Instance): boolean {
  if (startOf(reading) !== startOf(known)) return startOf(reading) < startOf(known);
  const order = ['pending', 'running', 'stopping', 'stopped', 'shutting-down', 'terminated'];
  return order.indexOf(reading.State?.Name ?? '') < order.indexOf(known.State?.Name ?? '');
}

const gone = ({ id }: InstanceRef): DriverError =>
  new DriverError('not-found', `The instance ${id} has been terminated.`, { definite: true });
