import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import type { z } from 'zod';
import { messageOf } from '../../base/errors.ts';
import { sleep } from '../../base/time.ts';
import type { MachineSpec, Provider } from '../../config/model/spec.ts';
import type {
  Driver,
  Listing,
  Machine,
  MachineRef,
  PowerAction,
  Write,
} from '../contract/driver.ts';
import type { DriverHost } from '../contract/host.ts';
import type { Offering } from '../contract/functions.ts';
import type { Resource, ResourceRef } from '../contract/resources.ts';
import { DriverError } from '../contract/errors.ts';
import { answersHiding, FAILURE } from '../plugins/shapes/answers.ts';
import { conform, IGNORED } from '../plugins/shapes/conform.ts';
import { DRIVER, OFFERING } from '../plugins/shapes/members.ts';
import { hostInMemory, stored } from './host.ts';
import { RepeatableWrite } from './request.ts';
import { readSubject, type Subject } from './settings.ts';

export const ANSWERS = answersHiding([]);

/**
 * One check's dealings with a driver. Every answer and failure is held to its shape. The driver is
 * opened anew for each call, as by another worker, so what it keeps in memory cannot help it.
 * Each call first waits until the driver's stated lag has passed since the last write.
 */
export class Trial {
  readonly ref: MachineRef;
  readonly host: DriverHost;
  readonly hasCloud: boolean;
  private readonly subject: Subject;
  private readonly provider: Provider;
  private writes = 0;
  private wroteAt = -Infinity;
  private isInHaste = false;

  constructor(subject: Subject) {
    const name = `conformance-${randomBytes(4).toString('hex')}`;
    const { provider, spec } = readSubject(subject, { name, deploy: false });
    if (spec.addresses.length > 0) throw new Error('The profile may ask for no static address.');
    const host = hostInMemory(provider.account);
    this.ref = { name, location: spec.locations[0] ?? '' };
    this.host = {
      ...host,
      write: (call, send, follow) => {
        this.writes++;
        return host.write(call, send, follow);
      },
    };
    this.hasCloud = !subject.driver.hasNoCloud;
    this.subject = subject;
    this.provider = provider;
  }

  async run(check: (trial: Trial) => Promise<void>): Promise<void> {
    const failures: unknown[] = [];
    await check(this).catch((error: unknown) => failures.push(error));
    await this.cleanUp().catch((cause: unknown) => {
      const message = `The machine "${this.ref.name}" may be left behind: ${messageOf(cause)}`;
      failures.push(new Error(message, { cause }));
    });
    if (failures.length > 1) throw new AggregateError(failures, failures.map(messageOf).join('\n'));
    if (failures.length > 0) throw failures[0];
  }

  /** `changes` are keys to lay over the profile. */
  spec({ deploy = false, changes = {} } = {}): MachineSpec {
    const subject = { ...this.subject, profile: { ...this.subject.profile, ...changes } };
    return readSubject(subject, { name: this.ref.name, deploy }).spec;
  }

  async open(host = this.host): Promise<Driver> {
    const driver = await heldToContract('open', () =>
      this.subject.driver.open(this.provider, host),
    );
    shaped('open', DRIVER, driver);
    return driver;
  }

  async offering(): Promise<Offering | undefined> {
    const offering = await this.subject.driver.offering?.();
    shaped('offering', OFFERING.optional(), offering);
    return offering;
  }

  /** The calls of `work` do not wait for reads to catch up. */
  async inHaste<T>(work: () => Promise<T>): Promise<T> {
    this.isInHaste = true;
    try {
      return await work();
    } finally {
      this.isInHaste = false;
    }
  }

  async ask<T>(
    method: string,
    shape: z.ZodType<T>,
    call: (driver: Driver) => Promise<unknown>,
    host = this.host,
  ): Promise<T> {
    const driver = await this.open(host);
    if (!this.isInHaste) await this.outlastLag(driver);
    const answer = await heldToContract(method, () => this.timed(() => call(driver)));
    return shaped(method, shape, stored(`The answer of ${method}`, answer));
  }

  list(host = this.host): Promise<Listing> {
    return this.ask('list', ANSWERS.listing, (driver) => driver.list(), host);
  }

  /** Every machine that has the trial's name. */
  async listed(): Promise<Machine[]> {
    return (await this.list()).machines.filter(({ name }) => name === this.ref.name);
  }

  find(ref = this.ref, host = this.host): Promise<Machine | undefined> {
    const shape = ANSWERS.machineFor(ref).optional();
    return this.ask('find', shape, (driver) => driver.find(ref), host);
  }

  attemptCreate(
    write: Write,
    { spec = this.spec(), host = this.host, addresses = [] as Resource[] } = {},
  ) {
    const { name, location } = this.ref;
    const call = (driver: Driver) => driver.create({ spec, location, addresses }, write);
    return this.ask('create', ANSWERS.machineFor({ name }).optional(), call, host);
  }

  async create(
    request = new RepeatableWrite(),
    spec = this.spec(),
    addresses: Resource[] = [],
  ): Promise<Machine> {
    const machine = await request.send((write) => this.attemptCreate(write, { spec, addresses }));
    assert.ok(machine, 'create resolved to no machine.');
    return machine;
  }

  attemptDestroy(ref: MachineRef, write: Write): Promise<void> {
    return this.ask('destroy', IGNORED, (driver) => driver.destroy(ref, write));
  }

  destroy(ref: MachineRef, request = new RepeatableWrite()): Promise<void> {
    return request.send((write) => this.attemptDestroy(ref, write));
  }

  attemptPower(
    ref: MachineRef,
    action: PowerAction,
    write: Write,
    host = this.host,
  ): Promise<void> {
    return this.ask('power', IGNORED, (driver) => driver.power(ref, action, write), host);
  }

  /** Tells whether the resource has the trial's name, or is marked for the trial's machine. */
  owns({ name, mark }: Resource): boolean {
    return name === this.ref.name || mark?.machine === this.ref.name;
  }

  /** The lag counts from the end of a method that writes, since only then is its effect complete. */
  private async timed<T>(call: () => Promise<T>): Promise<T> {
    const { writes } = this;
    try {
      return await call();
    } finally {
      if (this.writes > writes) this.wroteAt = performance.now();
    }
  }

  private async outlastLag({ readLagMs = 0 }: Driver): Promise<void> {
    const leftMs = this.wroteAt + readLagMs - performance.now();
    if (leftMs > 0) await sleep(leftMs);
  }

  /** It trusts neither `list` nor `find` alone, and makes do with answers that fail a check. */
  private async cleanUp(): Promise<void> {
    const { name, location } = this.ref;
    const driver = await this.open();
    const remaining = async () => {
      await this.outlastLag(driver);
      const { machines } = await driver.list();
      const listed = machines.filter((one) => one.name === name);
      return listed.length > 0 ? listed : [await driver.find(this.ref)].filter((one) => !!one);
    };
    const send = (attempt: (write: Write) => Promise<void>) =>
      this.timed(() => new RepeatableWrite().send(attempt));
    for (const machine of await remaining()) {
      await send((write) => driver.destroy(refOf(machine), write));
    }
    assert.ok((await remaining()).length === 0, 'It is still there after destroy.');

    const { resources } = driver;
    if (!resources) return;
    const release = (ref: ResourceRef) => send((write) => resources.release(ref, write));
    const addresses = (await resources.list(['address'])).resources;
    for (const address of addresses.filter((one) => this.owns(one))) await release(address);
    for (const disk of resources.disksOf?.(this.spec(), location) ?? []) {
      // A profile may name a disk that was there before.
      const isOurs = disk.name.includes(name) && (await resources.find(disk));
      if (isOurs) await release(disk);
    }
  }
}

export const refOf = ({ name, location, incarnation }: MachineRef): MachineRef => ({
  name,
  location,
  incarnation,
});

/** What a check's own `record` rejects with. */
export class RecordRefused extends Error {}

async function heldToContract<T>(method: string, call: () => Promise<T>): Promise<T> {
  try {
    return await call();
  } catch (error) {
    if (error instanceof RecordRefused) throw error;
    if (error instanceof DriverError && FAILURE.safeParse(error).success) throw error;
    const message = `${method} rejected with something that is no sound DriverError`;
    throw new Error(`${message}: ${messageOf(error)}`, { cause: error });
  }
}

function shaped<T>(method: string, shape: z.ZodType<T>, answer: unknown): T {
  try {
    return conform(shape, answer);
  } catch (error) {
    return assert.fail(`The answer of ${method} is malformed: ${messageOf(error)}`);
  }
}
