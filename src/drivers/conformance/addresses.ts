/** The comments of `ResourceDriver` about static addresses, as checks. */
import assert from 'node:assert/strict';
import { z } from 'zod';
import type { AddressNeed, MachineSpec } from '../../config/model/spec.ts';
import type { Driver, Write } from '../contract/driver.ts';
import { DriverError } from '../contract/errors.ts';
import type { DriverHost } from '../contract/host.ts';
import type { Resource, ResourceDriver, ResourceRef } from '../contract/resources.ts';
import { IGNORED } from '../plugins/shapes/conform.ts';
import type { AddressKeys } from './options.ts';
import { assertRefused, assertUnknownOf } from './checks.ts';
import { losingReplies, withoutReads } from './host.ts';
import { RepeatableWrite } from './request.ts';
import { ANSWERS, refOf, type Trial } from './trial.ts';

const MAYBE = ANSWERS.resource.optional();

/** One check's dealings with the address that has the trial's name. */
export class AddressTrial {
  readonly spec: MachineSpec;
  readonly ref: ResourceRef;
  private readonly need: AddressNeed & { name: string };
  private readonly trial: Trial;

  constructor(trial: Trial, keysFor: AddressKeys) {
    const { name } = trial.ref;
    this.trial = trial;
    this.spec = trial.spec({ changes: keysFor(name) });
    const [need, ...others] = this.spec.addresses;
    if (need?.name !== name || others.length > 0) {
      throw new Error('addressKeys must ask for one static address, of the name that it is given.');
    }
    this.need = { ...need, name, ip: undefined };
    this.ref = { kind: 'address', scope: need.region, name };
  }

  ask<T>(
    method: string,
    shape: z.ZodType<T>,
    call: (resources: ResourceDriver) => Promise<unknown>,
    host?: DriverHost,
  ): Promise<T> {
    return this.trial.ask(method, shape, (driver) => call(resourcesOf(driver)), host);
  }

  find(ref = this.ref, host?: DriverHost): Promise<Resource | undefined> {
    return this.ask('resources.find', MAYBE, (one) => one.find(ref), host);
  }

  list(host?: DriverHost) {
    const shape = ANSWERS.resourceListing;
    return this.ask('resources.list', shape, (one) => one.list(['address']), host);
  }

  /** Lists the ids of every address that was reserved for the trial's machine, or has its name. */
  async listed(): Promise<string[]> {
    const { resources } = await this.list();
    return resources.filter((one) => this.trial.owns(one)).map(({ id }) => id);
  }

  attemptReserve(write: Write, host?: DriverHost): Promise<Resource | undefined> {
    return this.ask('reserve', MAYBE, (one) => one.reserve(this.need, this.spec, write), host);
  }

  async reserve(request = new RepeatableWrite()): Promise<Resource> {
    const address = await request.send((write) => this.attemptReserve(write));
    assert.ok(address, 'reserve resolved to no address.');
    return address;
  }

  attemptRelease(ref: ResourceRef, write: Write): Promise<void> {
    return this.ask('release', IGNORED, (one) => one.release(ref, write));
  }

  release(ref: ResourceRef, request = new RepeatableWrite()): Promise<void> {
    return request.send((write) => this.attemptRelease(ref, write));
  }

  async assertOnly({ id }: Resource): Promise<void> {
    const listed = await this.listed();
    assert.equal(listed.length, 1, `list gives ${listed.length} addresses of the name, not 1.`);
    assert.equal(listed[0], id, 'list and reserve disagree.');
  }
}

type AddressCheck = (addresses: AddressTrial, trial: Trial) => Promise<void>;

export const ADDRESS_CHECKS: Record<string, AddressCheck> = {
  async 'shows one address alike by name, id and IP, with its mark'(addresses, trial) {
    assert.ok(!(await addresses.find()), 'find gave an address before any was reserved.');
    const request = new RepeatableWrite();
    const address = await addresses.reserve(request);
    const { id, scope, ip } = address;
    assert.ok(address.ready && ip, 'reserve resolved before the address had its IP.');

    const mark = { machine: trial.ref.name, write: request.intent.id };
    const readings = {
      name: await addresses.find(),
      id: await addresses.find({ ...addresses.ref, id }),
      IP: await addresses.ask('findAddressByIp', MAYBE, (one) => one.findAddressByIp(scope, ip)),
    };
    for (const [way, found] of Object.entries(readings)) {
      assert.equal(found?.id, id, `The address is not found by its ${way}.`);
      assert.deepEqual(found.mark, mark, 'The mark does not name the machine and the write.');
    }
    await addresses.assertOnly(address);
  },

  async 'reserves and releases nothing before the intent is recorded'(addresses) {
    await assertRefused('reserve', (write) => addresses.attemptReserve(write));
    assert.deepEqual(await addresses.listed(), [], 'It was reserved although record had rejected.');
    const address = await addresses.reserve();
    await assertRefused('release', (write) => addresses.attemptRelease(address, write));
    assert.ok(await addresses.find(), 'It was released although record had rejected.');
  },

  async 'keeps one address when the reply to a reserve is lost'(addresses, trial) {
    const request = new RepeatableWrite();
    const address = await trial.inHaste(async () => {
      await losingReplies('reserve', trial, (host) =>
        addresses.attemptReserve(request.nextWrite(), host),
      );
      return addresses.reserve(request);
    });
    await addresses.assertOnly(address);
  },

  async 'gives an address to a machine, and keeps it when that is destroyed'(addresses, trial) {
    const address = await addresses.reserve();
    const machine = await trial.create(new RepeatableWrite(), addresses.spec, [address]);
    const ips = [...machine.publicIps, ...machine.privateIps];
    assert.ok(ips.includes(address.ip ?? ''), 'The machine lacks the IP of its address.');
    const users = async () => (await addresses.find())?.users;
    assert.deepEqual(await users(), [machine.name], 'The address does not name its user.');
    const held = await addresses.ask('heldBy', z.array(ANSWERS.resource), (one) =>
      one.heldBy(machine, ['address']),
    );
    assert.ok(held.length === 1 && held[0]?.id === address.id, 'heldBy does not give the address.');

    await trial.destroy(refOf(machine));
    assert.deepEqual(await users(), [], 'After destroy, the address is gone or still in use.');
  },

  async 'releases an address, even one that is gone already'(addresses, trial) {
    const request = new RepeatableWrite();
    const address = await trial.inHaste(async () => {
      const reserved = await addresses.reserve();
      await addresses.release(reserved, request);
      return reserved;
    });
    assert.deepEqual(await addresses.listed(), [], 'list gives the address after release.');
    await addresses.release(address, request);
    await addresses.release(addresses.ref);
  },

  async 'never takes a failed read for an absent address'(addresses, trial) {
    const host = withoutReads(trial.host);
    await assertUnknownOf({
      list: () => addresses.list(host),
      find: () => addresses.find(addresses.ref, host),
    });
  },
};

function resourcesOf({ resources }: Driver): ResourceDriver {
  if (resources) return resources;
  throw new DriverError('invalid', 'addressKeys is given, and the driver has no resources.');
}
