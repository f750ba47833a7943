import type { Store, Table } from '../core/store.ts';
import { Collection } from './collection.ts';
import { addressFootprint, diskFootprint, instanceFootprint } from './footprint.ts';
import { placeOf, type Place } from './format.ts';
import { Chronicle } from './history.ts';
import type { Settings } from './options.ts';
import { Usage } from './quotas.ts';
import type { Address, Disk, Instance, Made, Operation, Resource } from './wire.ts';
import type { Step } from './write.ts';

/** A Compute call, routed. */
export interface ApiCall extends Place {
  /** Such as `instances.insert`. */
  method: string;
  /** The resource named in the path, or ''. */
  name: string;
  query: URLSearchParams;
  /** Parsed JSON, or undefined when there is none. */
  body: unknown;
}

/** An IP that is taken: reserved as an address, held by an instance, or both. Values are links. */
export interface Lease {
  address?: string;
  user?: string;
}

/** Beyond 2^53, and never a round number, so that a client that reads ids as numbers fails. */
const FIRST_ID = 4_113_907_562_880_431_077n;
const ID_STRIDE = 7_919_104_729n;

/** One cloud's state. Everything but the settings and the history is in the store. */
export class World {
  settings: Settings;
  /** When the current call or step happens. A step that is caught up on has its own, earlier time. */
  now = 0;
  readonly history = new Chronicle();
  readonly usage: Usage;
  readonly instances: Collection<Instance>;
  readonly disks: Collection<Disk>;
  readonly addresses: Collection<Address>;
  readonly operations: Collection<Operation>;
  readonly made: { [Plural in keyof Made]: Collection<Made[Plural]> };
  readonly leases: Table<Lease>;
  /** Steps to come, by time. */
  readonly agenda: Table<Step>;
  /** When each running operation ends, by its link. */
  readonly running: Table<number>;
  /** Links of finished operations, by their end. */
  readonly finished: Table<string>;
  /** Links of operations, by project, `requestId` and age. */
  readonly requests: Table<string>;
  private readonly counters: Table<number>;

  constructor(store: Store, settings: Settings) {
    this.settings = settings;
    this.usage = new Usage(store.table('usage'));
    this.instances = new Collection(store, 'instances', this.charging(instanceFootprint));
    this.disks = new Collection(store, 'disks', this.charging<Disk>(diskFootprint));
    this.addresses = new Collection(store, 'addresses', this.charging<Address>(addressFootprint));
    this.operations = new Collection(store, 'operations');
    this.made = {
      networks: new Collection(store, 'networks'),
      subnetworks: new Collection(store, 'subnetworks'),
      firewalls: new Collection(store, 'firewalls'),
      httpHealthChecks: new Collection(store, 'httpHealthChecks'),
      targetPools: new Collection(store, 'targetPools'),
      forwardingRules: new Collection(store, 'forwardingRules'),
      snapshots: new Collection(store, 'snapshots'),
    };
    this.leases = store.table('leases');
    this.agenda = store.table('agenda');
    this.running = store.table('running');
    this.finished = store.table('finished');
    this.requests = store.table('requests');
    this.counters = store.table('counters');
  }

  /** Adds to a counter, and returns its new value. */
  count(name: string, change: number): number {
    const value = (this.counters.get(name) ?? 0) + change;
    if (change !== 0) this.counters.put(name, value);
    return value;
  }

  /** Greater than every earlier one, and of the same length. */
  newId(): string {
    return String(FIRST_ID + BigInt(this.count('ids', 1)) * ID_STRIDE);
  }

  private charging<T extends Resource>(footprint: (item: T) => Record<string, number>) {
    return (before: T | undefined, after: T | undefined) => {
      const item = before ?? after;
      if (!item) return;
      const [was, is] = [before && footprint(before), after && footprint(after)];
      this.usage.change(placeOf(item.selfLink), was, is);
    };
  }
}
