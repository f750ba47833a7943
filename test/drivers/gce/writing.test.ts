import { describe, expect, it } from 'vitest';
import { OperationWatcher } from '../../../src/drivers/gce/api/operation-watcher.ts';
import { failureOf, names, newWrite, openAccount, REGION, resendOf, ZONE } from './account.ts';
import { specOf } from './read-keys.ts';

const WEB1 = { name: 'web1', location: ZONE };
const LOST_REPLY = { method: 'instances.insert', loseReply: true };
const WAIT = 'zoneOperations.wait';
const LIST = 'zoneOperations.list';
const UNKNOWN = { kind: 'transient', definite: false };

describe('a write', () => {
  it('is not sent unless its intent was stored', async () => {
    const { create, count } = await openAccount();
    const write = newWrite({ record: () => Promise.reject(new Error('The lease is lost.')) });
    await expect(create(specOf({}), write)).rejects.toThrow('The lease is lost.');
    expect(count('instances.insert')).toBe(0);
  });

  it.each([
    { loseReply: true },
    { status: 503, takesEffect: true },
    { status: 503, takesEffect: false },
  ])('makes one machine when resent after %j', async (fault) => {
    const { create, cloud } = await openAccount({
      faults: [{ method: 'instances.insert', ...fault }],
    });
    const write = newWrite();
    await expect(create(specOf({}), write)).rejects.toMatchObject(UNKNOWN);
    const machine = await create(specOf({}), resendOf(write));
    expect(cloud.history().instances).toMatchObject([{ id: machine.id }]);
    expect(cloud.snapshot().operations).toMatchObject([{ clientOperationId: write.id }]);
  });

  it('makes one address when resent, marked with its id', async () => {
    const { driver } = await openAccount({
      faults: [{ method: 'addresses.insert', loseReply: true }],
    });
    const spec = specOf({ external_ip: 'front' });
    const reserve = (write) => driver.resources.reserve(spec.addresses[0], spec, write);
    const write = newWrite();
    await expect(reserve(write)).rejects.toMatchObject(UNKNOWN);
    expect(await reserve(resendOf(write))).toMatchObject({ mark: { write: write.id } });
  });

  it('does not bring a deleted machine back when resent', async () => {
    const { create, driver } = await openAccount();
    const write = newWrite();
    await create(specOf({}), write);
    await driver.destroy(WEB1, newWrite());
    expect(await create(specOf({}), resendOf(write))).toBeUndefined();
  });

  it('follows its first send when that is why the resend is refused', async () => {
    const { create, cloud } = await openAccount({ faults: [LOST_REPLY], requestIdMemoryMs: 0 });
    const write = newWrite();
    await failureOf(create(specOf({}), write));
    expect(await create(specOf({}), resendOf(write))).toMatchObject({ state: 'running' });
    expect(cloud.calls().byStatus[409]).toBe(1);
  });

  it('stays unknown when its resend is throttled', async () => {
    const faults = [LOST_REPLY, { method: 'instances.insert', status: 429 }];
    const { create } = await openAccount({ faults });
    const write = newWrite();
    await failureOf(create(specOf({}), write));
    const failure = await failureOf(create(specOf({}), resendOf(write)));
    expect(failure).toMatchObject({ kind: 'throttled', definite: false });
  });

  it('stays unknown when its operation may not be read', async () => {
    const { create } = await openAccount({ faults: [{ method: WAIT, status: 403 }] });
    await expect(create(specOf({}))).rejects.toMatchObject({ kind: 'denied', definite: false });
  });

  it('succeeds in deleting what is gone already', async () => {
    const { driver, cloud } = await openAccount();
    await driver.destroy(WEB1, newWrite());
    await driver.resources.release({ kind: 'address', scope: REGION, name: 'front' }, newWrite());
    expect(cloud.calls().byStatus).toEqual({ 404: 2 });
  });

  it.each([
    ['applied', { faults: [LOST_REPLY] }],
    ['applied', { faults: [LOST_REPLY], unconfirmed: { operationFilters: 'ignore' } }],
    ['failed', { faults: [LOST_REPLY], outOfStock: [ZONE] }],
    ['unseen', { faults: [{ ...LOST_REPLY, takesEffect: false }] }],
  ])('is later found to be %s, with no new send', async (outcome, options) => {
    const { create, driver, count } = await openAccount(options);
    const write = newWrite();
    await failureOf(create(specOf({}), write));
    expect(await driver.outcomeOf({ machine: WEB1 }, write)).toBe(outcome);
    expect(count('instances.insert')).toBe(1);
  });
});

describe('a lost operation', () => {
  const forgetful = { operationRetentionMs: 0 };
  const neverEnding = {
    timings: { instanceMs: 600_000, deleteMs: 600_000 },
    faults: [{ method: WAIT, status: 404 }],
  };

  /** Runs `meddle` after the cloud has finished a write, and before the driver looks. */
  function openMeddled(meddle, options) {
    const write = async (_call, send, follow) => {
      const accepted = await send();
      meddle((await opening).cloud);
      return follow(accepted);
    };
    const timings = { instanceMs: 0, deleteMs: 0 };
    const opening = openAccount({ ...forgetful, timings, ...options }, { write });
    return opening;
  }
  const takeName = (cloud) =>
    cloud.seed({
      instances: [{ name: 'web1', zone: ZONE, labels: { 'cloudctl-managed': 'true' } }],
    });

  it('is a success when what it made is there', async () => {
    const { provision, driver, cloud } = await openAccount(forgetful);
    expect((await provision({ external_ip: 'front' })).machine.state).toBe('running');
    await driver.destroy(WEB1, newWrite());
    expect(cloud.snapshot()).toMatchObject({ instances: [], operations: [] });
  });

  it('is unknown when nothing is there', async () => {
    const { create } = await openAccount({ ...forgetful, outOfStock: [ZONE] });
    await expect(create(specOf({}))).rejects.toMatchObject(UNKNOWN);
  });

  it('is unknown while the machine is still being made or deleted', async () => {
    const { create, driver, cloud } = await openAccount(neverEnding);
    await expect(create(specOf({}, 'web2'))).rejects.toMatchObject(UNKNOWN);
    cloud.configure(neverEnding);
    takeName(cloud);
    await expect(driver.destroy(WEB1, newWrite())).rejects.toMatchObject(UNKNOWN);
  });

  it('does not claim another machine of the same name', async () => {
    const { create } = await openMeddled(takeName, { outOfStock: [ZONE] });
    await expect(create(specOf({}))).rejects.toMatchObject({ kind: 'conflict', definite: true });
  });

  it('does not ask to delete a successor of the same name', async () => {
    const { driver, cloud } = await openMeddled(takeName);
    takeName(cloud);
    await driver.destroy(WEB1, newWrite());
    expect(cloud.snapshot().instances).toHaveLength(1);
  });
});

describe('operations', () => {
  async function createMany({ create }, count, stem) {
    const spec = specOf({});
    const creates = names(count, stem).map((name) => create({ ...spec, name }));
    const results = await Promise.allSettled(creates);
    return results.map(({ value, reason }) => value?.state ?? reason.kind);
  }

  /** On a busy machine the writes would trickle in, and never be many at once. */
  function hostFollowingTogether(count) {
    const held = [];
    const write = async (_call, send, follow) => {
      const accepted = await send();
      await new Promise((release) => {
        held.push(release);
        if (held.length === count) held.forEach((one) => one());
      });
      return follow(accepted);
    };
    return { write };
  }

  const running = (count) => Array(count).fill('running');
  const timings = { instanceMs: 500 };

  it('are awaited singly when they are few', async () => {
    const account = await openAccount();
    expect(await createMany(account, 3)).toEqual(running(3));
    expect([account.count(WAIT), account.count(LIST)]).toEqual([3, 0]);
  });

  it('share listings when they are many, and fail one by one', async () => {
    const faults = [{ method: 'instances.insert', name: 'web99', operationError: 'INVALID_USAGE' }];
    const account = await openAccount({ faults }, hostFollowingTogether(100));
    expect(await createMany(account, 100)).toEqual([...running(99), 'invalid']);
    expect(account.count(WAIT) + account.count(LIST)).toBeLessThan(20);
  });

  it('are awaited again, after a pause, when a wait returns early', async () => {
    const account = await openAccount({ timings: { ...timings, waitMs: 0 } });
    expect(await createMany(account, 1)).toEqual(running(1));
    expect(account.count(WAIT)).toBeLessThan(10);
  });

  it.each([
    ['are refused', { faults: [{ method: LIST, status: 403, times: 999 }] }],
    ['keep failing', { faults: [{ method: LIST, status: 503, times: 999 }] }],
    ['never answer', { faults: [{ method: LIST, hang: true, times: 999 }] }],
    ['lag', { unconfirmed: { listLagMs: 600_000 } }],
    ['have lost them', { operationRetentionMs: 0 }],
  ])('all end when listings %s', async (_, options) => {
    const account = await openAccount({ timings, ...options }, { requestTimeoutMs: 600_000 });
    expect(await createMany(account, 12)).toEqual(running(12));
    expect(account.count(LIST)).toBeGreaterThan(0);
  });

  it('all end when the last wait has ended before a listing hangs', async () => {
    const wait = async (name) => ({ name, status: 'DONE' });
    const list = async function* () {
      yield await new Promise(() => {});
    };
    const watcher = new OperationWatcher({ wait, list }, 20_000);
    const ended = await Promise.all(names(12).map((name) => watcher.watch({ name })));
    expect(ended.map(({ name }) => name)).toEqual(names(12));
  });

  it("are listed without paging through the project's history", async () => {
    const account = await openAccount();
    await createMany(account, 200, 'old');
    account.cloud.clearCalls();
    account.cloud.configure({ timings, pageSize: 2 });
    expect(await createMany(account, 12)).toEqual(running(12));
    expect(account.count(LIST)).toBeGreaterThan(0);
    expect(account.count(LIST)).toBeLessThan(60);
  });
});

describe('timeouts', () => {
  it('end a call that gets no answer, with its outcome unknown', async () => {
    const faults = [{ method: 'instances.delete', hang: true }];
    const { driver } = await openAccount({ faults }, { requestTimeoutMs: 100 });
    const failure = await failureOf(driver.destroy(WEB1, newWrite()));
    expect(failure).toMatchObject(UNKNOWN);
    expect(failure.message).toMatch(/api_endpoint .* nothing for 0.1 s/);
  });

  it('make a wait again when it hangs, and send the write once', async () => {
    const faults = [{ method: WAIT, hang: true, times: 2 }];
    const { create, count } = await openAccount({ faults }, { requestTimeoutMs: 1000 });
    expect((await create(specOf({}))).state).toBe('running');
    expect(count(WAIT)).toBe(3);
    expect(count('instances.insert')).toBe(1);
  });

  it('give up on an operation that does not end', async () => {
    const options = { timings: { instanceMs: 600_000 } };
    const { create } = await openAccount(options, { operationTimeoutMs: 100 });
    const failure = await failureOf(create(specOf({})));
    expect(failure).toMatchObject({ ...UNKNOWN, details: { overdue: true } });
    expect(failure.message).toContain('operation_timeout');
  });
});
