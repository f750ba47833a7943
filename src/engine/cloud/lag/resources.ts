/** Remembers what was lately done to an account's addresses and disks, and corrects what is read of them. */
import { Backoff } from '../../../base/time.ts';
import type { FindOptions, Machine } from '../../../drivers/contract/driver.ts';
import { isFailure } from '../../../drivers/contract/errors.ts';
import type { Resource, ResourceDriver, ResourceRef } from '../../../drivers/contract/resources.ts';
import { incarnationOf } from '../../../plan/identity.ts';
import type { RecentMachine, RecentResource, RecentUser } from '../../../store/records/recent.ts';
import type { Journal } from './journal.ts';

interface Journals {
  machines: Journal<RecentMachine>;
  resources: Journal<RecentResource>;
  users: Journal<RecentUser>;
}

const keyOf = ({ kind, scope, name }: ResourceRef): string => `${kind}/${scope}/${name}`;

export class RecentResources {
  private readonly driver?: ResourceDriver;
  private readonly journals: Journals;
  /** These are the ids of the disks that would outlive each incarnation. */
  private readonly disks = new Map<string, string[]>();

  constructor(driver: ResourceDriver | undefined, journals: Journals) {
    this.driver = driver;
    this.journals = journals;
  }

  async find(
    ref: ResourceRef,
    options?: FindOptions,
    backoff = new Backoff({
      firstMs: 250,
      longestMs: 2000,
      limitMs: this.journals.resources.lagMs,
    }),
  ): Promise<Resource | undefined> {
    const since = Date.now();
    const isMeant = (one: Resource) => (ref.id ? one.id === ref.id : keyOf(one) === keyOf(ref));
    let read: Resource | undefined;
    try {
      read = await this.driver?.find(ref, options);
    } catch (error) {
      if (!isFailure(error, 'conflict')) throw error;
      // One of the namesakes may have just been released.
      const entries = await this.journals.resources.get(keyOf(ref), since);
      const own = entries.findLast(({ reading }) => reading);
      if (ref.id) throw error;
      if (own) return this.find({ ...ref, id: own.id }, options);
      // Whoever reserved the other has died before recording it, so only a later read can tell.
      if (!entries.some(({ isGone }) => isGone) || !(await backoff.pause())) throw error;
      return this.find(ref, options, backoff);
    }
    // An id says nothing of the name under which the resource is recorded.
    const entries = ref.id
      ? await this.allEntries(since)
      : await this.journals.resources.get(keyOf(ref), since);
    return (await this.correct(read ? [read] : [], entries, isMeant, since)).at(-1);
  }

  async findAddressByIp(region: string, ip: string): Promise<Resource | undefined> {
    const since = Date.now();
    const read = await this.driver?.findAddressByIp(region, ip);
    const isMeant = (one: Resource) => one.scope === region && one.ip === ip;
    const entries = await this.allEntries(since);
    return (await this.correct(read ? [read] : [], entries, isMeant, since)).at(-1);
  }

  async list(kinds: ResourceRef['kind'][]): ReturnType<ResourceDriver['list']> {
    const since = Date.now();
    const { resources = [], unreachable = [] } = (await this.driver?.list(kinds)) ?? {};
    const isMeant = ({ kind }: Resource) => kinds.includes(kind);
    const entries = await this.allEntries(since);
    return { resources: await this.correct(resources, entries, isMeant, since), unreachable };
  }

  async heldBy(machine: Machine, kinds: ResourceRef['kind'][]): Promise<Resource[]> {
    const since = Date.now();
    const read = (await this.driver?.heldBy(machine, kinds)) ?? [];
    const lacking = machine.publicIps.filter((ip) => !read.some((one) => one.ip === ip));
    const taken = kinds.includes('address') ? await this.takenAmong(lacking, machine, since) : [];
    const all = [...read, ...taken];
    const corrected = await Promise.all(all.map((one) => this.withUsers(one, since)));
    const hasLeft = (index: number) =>
      all[index]?.users.includes(machine.name) && !corrected[index]?.users.includes(machine.name);
    const held = corrected.filter((_, index) => !hasLeft(index));
    const disks = held.filter(({ kind }) => kind === 'disk').map(({ id }) => id);
    if (disks.length > 0) this.disks.set(incarnationOf(machine), disks);
    return held;
  }

  async made(resource: Resource): Promise<void> {
    await this.journals.resources.put(keyOf(resource), resource.id, () => ({ reading: resource }));
  }

  /** Has `release` delete the resource, such that its end is recorded even if this process dies. */
  async releasing(ref: ResourceRef, removal: string, release: () => Promise<void>): Promise<void> {
    const id = ref.id ?? (await this.find(ref))?.id;
    if (id === undefined) return release();
    await this.journals.resources.put(keyOf(ref), id, (entry) => ({ ...entry, removal }));
    await release();
    // A release may outlast the lag, and with it the entry above.
    await this.journals.resources.put(keyOf(ref), id, () => ({ isGone: true }));
  }

  /** Records that an earlier request has taken effect, in case it was one to release a resource. */
  async applied(ref: ResourceRef, request: string): Promise<void> {
    const { resources } = this.journals;
    for (const { id, removal } of await resources.get(keyOf(ref), Date.now())) {
      if (removal === request) await resources.put(keyOf(ref), id, () => ({ isGone: true }));
    }
  }

  async taken(machine: Machine, ips: string[]): Promise<void> {
    if (!this.driver) return;
    const { name } = machine;
    for (const ip of ips)
      await this.journals.users.put(ip, incarnationOf(machine), () => ({ name }));
  }

  async letGo(name: string, incarnation: string, keys: string[]): Promise<void> {
    if (!this.driver) return;
    for (const key of new Set(keys)) {
      await this.journals.users.put(key, incarnation, () => ({ name, isGone: true }));
    }
  }

  /** Records that a machine which is gone holds neither those IPs nor its disks. */
  letGoOfAll(name: string, incarnation: string, ips: string[]): Promise<void> {
    return this.letGo(name, incarnation, [...ips, ...(this.disks.get(incarnation) ?? [])]);
  }

  /** Finds the reserved addresses, among those IPs, that the machine has lately taken. */
  private async takenAmong(ips: string[], { name }: Machine, since: number): Promise<Resource[]> {
    const changes = await Promise.all(ips.map((ip) => this.journals.users.get(ip, since)));
    if (!changes.flat().some((one) => one.name === name && !one.isGone)) return [];
    const { resources } = await this.list(['address']);
    return resources.filter(({ ip = '', users }) => ips.includes(ip) && users.includes(name));
  }

  private async allEntries(since: number): Promise<RecentResource[]> {
    return [...(await this.journals.resources.all(since)).values()].flat();
  }

  /** Corrects the resources that were read, and adds the recorded ones that `isMeant` picks. */
  private correct(
    read: Resource[],
    entries: RecentResource[],
    isMeant: (resource: Resource) => boolean,
    since: number,
  ): Promise<Resource[]> {
    const resources = new Map(read.map((one) => [one.id, one]));
    for (const { id, reading } of entries) {
      if (!reading || !(resources.has(id) || isMeant(reading))) continue;
      // A read that still shows a released namesake gives it no name but its id.
      const { name, ready } = reading;
      const shown = resources.get(id) ?? reading;
      resources.set(id, { ...shown, name, ready: ready || shown.ready });
    }
    for (const { id, isGone } of entries) if (isGone) resources.delete(id);
    return Promise.all([...resources.values()].map((one) => this.withUsers(one, since)));
  }

  private async withUsers(resource: Resource, since: number): Promise<Resource> {
    const { kind, id, ip, mark } = resource;
    const changes = await this.journals.users.get(ip ?? id, since);
    // A driver may name a holder by its id, or by a name that ends in that once it is set aside.
    const isFormer = (user: string) =>
      changes.some((one) => [one.name, one.id].includes(user) || user.endsWith(`-${one.id}`));
    const taker = changes.findLast(({ isGone }) => !isGone);
    const users = new Set(taker ? [taker.name] : resource.users.filter((user) => !isFormer(user)));
    if (kind === 'disk' && mark && users.size === 0) {
      const machines = await this.journals.machines.get(mark.machine, since);
      if (machines.some(({ madeBy }) => madeBy?.write === mark.write)) users.add(mark.machine);
    }
    return { ...resource, users: [...users] };
  }
}
