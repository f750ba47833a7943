import { hexDigestOf } from '../../../base/digest.ts';
import { sortable, type CloudStore, type CloudTable } from '../../core/store.ts';
import { Collection, type Moment, type Versions } from './collection.ts';
import type { Ec2CloudSettings } from './options.ts';
import { KINDS, type Kind, type Resource, type Resources, type Tags } from './records.ts';

export interface Place {
  account: string;
  region: string;
}

/** A resource that is due to leave a passing state. */
export interface Step extends Place {
  at: number;
  kind: Kind;
  id: string;
}

export interface Ec2Event extends Place {
  at: number;
  /** An instance's new state, or `created`, `deleted`, `attached` or `detached`. */
  what: string;
  kind: Kind;
  id: string;
  /** The resource's tags at that time. */
  tags: Tags;
  /** The instance or the interface that it was attached to or detached from. */
  holder?: string;
}

/** What a client token was first sent with, and what that made. */
export interface TokenUse {
  digest: string;
  ids: string[];
  /** Without this, it is remembered for ever. */
  forgottenAt?: number;
}

/** Every account and region, and the moment at which they are looked at. */
export class Ec2World implements Moment {
  settings: Ec2CloudSettings;
  now = 0;
  lagShare = 0;
  isInstant = false;
  readonly random: () => number;
  readonly agenda: CloudTable<Step>;
  readonly history: CloudTable<Ec2Event>;
  readonly tokens: CloudTable<TokenUse>;
  /** The places that have been used. */
  readonly places: CloudTable<Place>;
  /** The private addresses that are taken, and the names of things that have no other record. */
  readonly names: CloudTable<true>;
  private readonly counters: CloudTable<number>;
  private readonly store: CloudStore;
  private readonly tables = new Map<Kind, CloudTable<unknown>>();
  private readonly regions = new Map<string, Region>();

  constructor(store: CloudStore, settings: Ec2CloudSettings, random: () => number) {
    this.store = store;
    this.settings = settings;
    this.random = random;
    this.agenda = store.table('ec2-agenda');
    this.history = store.table('ec2-history');
    this.tokens = store.table('ec2-tokens');
    this.places = store.table('ec2-places');
    this.names = store.table('ec2-names');
    this.counters = store.table('ec2-counters');
  }

  region({ account, region }: Place): Region {
    const key = `${account}/${region}`;
    const found = this.regions.get(key) ?? new Region(this, account, region);
    this.regions.set(key, found);
    return found;
  }

  /** Adds to a counter, and returns its new value. */
  count(name: string, by = 1): number {
    const value = (this.counters.get(name) ?? 0) + by;
    if (by !== 0) this.counters.put(name, value);
    return value;
  }

  /** As on EC2, the order of ids says nothing of their age. */
  newId(prefix: string): string {
    return idFrom(prefix, [this.settings.seed, this.count('ids')]);
  }

  /** Runs `work` so that its writes do not lag and take no time. */
  instantly<R>(work: () => R): R {
    const { isInstant, lagShare } = this;
    Object.assign(this, { isInstant: true, lagShare: 0 });
    try {
      return work();
    } finally {
      Object.assign(this, { isInstant, lagShare });
    }
  }

  tableOf<K extends Kind>(kind: K): CloudTable<Versions<Resources[K]>> {
    const table = this.tables.get(kind) ?? this.store.table(`ec2-${kind}`);
    this.tables.set(kind, table);
    return table as CloudTable<Versions<Resources[K]>>;
  }
}

export const idFrom = (prefix: string, source: unknown): string =>
  `${prefix}-0${hexDigestOf(source, 16)}`;

/** One region of one account. */
export class Region {
  readonly world: Ec2World;
  readonly account: string;
  readonly name: string;
  /** Every key that belongs to this region starts with this. */
  readonly prefix: string;
  readonly instances: Collection<Resources['instances']>;
  readonly interfaces: Collection<Resources['interfaces']>;
  readonly addresses: Collection<Resources['addresses']>;
  readonly volumes: Collection<Resources['volumes']>;
  readonly snapshots: Collection<Resources['snapshots']>;
  readonly images: Collection<Resources['images']>;
  readonly vpcs: Collection<Resources['vpcs']>;
  readonly subnets: Collection<Resources['subnets']>;
  readonly groups: Collection<Resources['groups']>;
  readonly keyPairs: Collection<Resources['keyPairs']>;
  readonly spotRequests: Collection<Resources['spotRequests']>;

  constructor(world: Ec2World, account: string, name: string) {
    this.world = world;
    this.account = account;
    this.name = name;
    this.prefix = `${account}/${name}/`;
    const open = <K extends Kind>(kind: K) =>
      new Collection(kind, world.tableOf(kind), this.prefix, world);
    this.instances = open('instances');
    this.interfaces = open('interfaces');
    this.addresses = open('addresses');
    this.volumes = open('volumes');
    this.snapshots = open('snapshots');
    this.images = open('images');
    this.vpcs = open('vpcs');
    this.subnets = open('subnets');
    this.groups = open('groups');
    this.keyPairs = open('keyPairs');
    this.spotRequests = open('spotRequests');
  }

  get settings(): Ec2CloudSettings {
    return this.world.settings;
  }

  get now(): number {
    return this.world.now;
  }

  get place(): Place {
    return { account: this.account, region: this.name };
  }

  /** Returns a collection for work that needs only ids and tags. */
  any(kind: Kind): Collection<Resource> {
    return this[kind] as unknown as Collection<Resource>;
  }

  newId(kind: Kind): string {
    return this.world.newId(KINDS[kind].prefix);
  }

  /** Puts a resource on the agenda. The caller stores the result as its `dueAt`. */
  due(kind: Kind, id: string, afterMs: number): number {
    return this.dueAt(kind, id, this.now + (this.world.isInstant ? 0 : afterMs));
  }

  /** Does the same for a time that comes no sooner when writes are instant. */
  dueAt(kind: Kind, id: string, at: number): number {
    this.world.agenda.put(`${sortable(at)}/${id}`, { at, kind, id, ...this.place });
    return at;
  }

  /** Adds to the history. */
  note(what: string, kind: Kind, { id, tags }: Resource, holder?: string): void {
    if (this.settings.callLogSize === 0) return;
    const event = { at: this.now, what, kind, id, tags, holder, ...this.place };
    this.world.history.put(sortable(this.world.count('history')), event);
  }
}
