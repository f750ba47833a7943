/** The comments of the driver contract, as checks. */
import assert from 'node:assert/strict';
import type { LifecycleMarks, MarkChanges } from '../../config/model/lifecycle.ts';
import type { Intent, Machine, PowerAction, Write } from '../contract/driver.ts';
import type { DriverHost } from '../contract/host.ts';
import { DriverError } from '../contract/errors.ts';
import { IGNORED } from '../plugins/shapes/conform.ts';
import { losingReplies, withoutReads } from './host.ts';
import { RepeatableWrite } from './request.ts';
import { ANSWERS, RecordRefused, refOf, type Trial } from './trial.ts';

export const CHECKS: Record<string, (trial: Trial) => Promise<void>> = {
  async 'shows one machine alike in create, find and list'(trial) {
    const { location } = trial.ref;
    await trial.ask('check', ANSWERS.texts, (driver) => driver.check(trial.spec(), location));
    assert.ok(!(await trial.find()), 'find gave a machine before any was created.');

    const created = await trial.create();
    const found = await trial.find();
    assert.ok(found, 'find lacks the machine that create made.');
    assert.equal(found.state, 'running', `After create, the machine is ${found.state}.`);
    assert.ok(!found.changing && !found.unfinished, 'create resolved before the machine was made.');
    assert.deepEqual(identityOf(found), identityOf(created), 'find and create disagree.');
    await assertOnly(trial, created);
  },

  async 'marks a machine as its own, and as awaiting its deploy'(trial) {
    const spec = trial.spec({ deploy: true });
    const { mapId, profile, deployment } = spec;
    assert.ok(deployment);
    const machine = await trial.create(new RepeatableWrite(), spec);
    const assertMarks = async (pendingDeploy: Machine['pendingDeploy']) => {
      const marks = { managed: true, mapId, profile, pendingDeploy };
      for (const seen of [await trial.find(), (await trial.listed())[0]]) {
        assert.deepEqual(seen && marksOf(seen), marks);
      }
    };
    const markDeployed = (one: Machine) =>
      new RepeatableWrite().send((write) =>
        trial.ask('markDeployed', IGNORED, ({ deploys }) =>
          deploys.markDeployed(one, deployment, write),
        ),
      );

    await assertMarks('install');
    await markDeployed(machine);
    await assertMarks(undefined);
    await trial.destroy(refOf(machine));
    await markDeployed(machine);
    assert.ok(!(await trial.find()), 'markDeployed brought a destroyed machine back.');
  },

  async 'marks a machine as not ready, if it has setMarks'(trial) {
    if (!(await trial.open()).setMarks) return;
    const spec = { ...trial.spec(), marks: { notReady: 'new' as const } };
    const machine = await trial.create(new RepeatableWrite(), spec);
    const assertMark = async (notReady: LifecycleMarks['notReady'], when: string) => {
      for (const seen of [await trial.find(), (await trial.listed())[0]]) {
        assert.equal(seen?.notReady, notReady, `${when}, notReady is ${seen?.notReady}.`);
        assert.deepEqual(seen && marksOf(seen), marksOf(machine), `${when}, other marks differ.`);
      }
    };
    const setMarks = (changes: MarkChanges) =>
      new RepeatableWrite().send((write) =>
        trial.ask('setMarks', IGNORED, async (one) => one.setMarks?.(machine, changes, write)),
      );

    assert.equal(machine.notReady, 'new', 'The answer of create lacks the mark of its spec.');
    await assertMark('new', 'After create');
    await setMarks({});
    await assertMark('new', 'After setMarks with no change');
    for (const notReady of [null, null, 'drained'] as const) {
      await setMarks({ notReady });
      await assertMark(notReady ?? undefined, `After setMarks with ${notReady}`);
    }

    await trial.destroy(refOf(machine));
    await trial.create();
    await setMarks({ notReady: 'drained' }).catch((error: unknown) => {
      if (!(error instanceof DriverError && error.definite)) throw error;
    });
    await assertMark(undefined, 'On a later machine of the name');
  },

  async 'sends nothing before the intent is recorded'(trial) {
    await assertRefused('create', (write) => trial.attemptCreate(write));
    assert.ok(!(await trial.find()), 'create made a machine although record had rejected.');

    const ref = refOf(await trial.create());
    if (!(await trial.open()).shell) {
      await assertRefused('power', (write) => trial.attemptPower(ref, 'stop', write));
    }
    await assertRefused('destroy', (write) => trial.attemptDestroy(ref, write));
    const state = (await trial.find())?.state ?? 'gone';
    assert.equal(state, 'running', `The machine is ${state} although record had rejected.`);
  },

  async 'makes one machine of an intent that is sent twice'(trial) {
    const request = new RepeatableWrite();
    const first = await trial.create(request);
    const second = await trial.inHaste(() => trial.create(request));
    assert.deepEqual(identityOf(second), identityOf(first), 'The resend gave another machine.');
    await assertOnly(trial, first);
  },

  async 'makes one machine when the reply to a create is lost'(trial) {
    const request = new RepeatableWrite();
    const machine = await trial.inHaste(async () => {
      await losingReplies('create', trial, (host) =>
        trial.attemptCreate(request.nextWrite(), { host }),
      );
      return trial.create(request);
    });
    await assertOnly(trial, machine);
  },

  async 'tells the outcome of an earlier write, and sends nothing'(trial) {
    const outcomeOf = (intent: Intent) =>
      trial.ask('outcomeOf', ANSWERS.outcome, (driver) =>
        driver.outcomeOf({ machine: trial.ref }, intent),
      );
    const request = new RepeatableWrite();
    const before = await outcomeOf(request.intent);
    assert.equal(before, 'unseen', `A write that was never sent is said to be ${before}.`);
    assert.ok(!(await trial.find()), 'outcomeOf made a machine.');

    await trial.create(request);
    // A cloud that remembers no request leaves the machine itself to tell.
    const allowed = (await trial.open()).replayWindowMs > 0 ? ['applied'] : ['applied', 'unseen'];
    const after = await outcomeOf(request.intent);
    assert.ok(allowed.includes(after), `A create that took effect is said to be ${after}.`);
  },

  async 'stops and starts a machine, and does nothing the second time'(trial) {
    const ref = refOf(await trial.create());
    const power = (action: PowerAction) =>
      new RepeatableWrite().send((write) => trial.attemptPower(ref, action, write));
    if ((await trial.open()).shell) {
      // A host that only SSH reaches may have no switch.
      const refusal = await power('stop').catch((error: unknown) => error);
      if (refusal instanceof DriverError && refusal.definite) return;
    }
    for (const action of ['stop', 'stop', 'start', 'start', 'reboot'] as const) {
      await power(action);
      const state = (await trial.find())?.state;
      const expected = action === 'stop' ? 'stopped' : 'running';
      assert.equal(state, expected, `After ${action}, the machine is ${state}.`);
    }
  },

  async 'destroys a machine, even one that is gone already'(trial) {
    const ref = refOf(await trial.create());
    const request = new RepeatableWrite();
    await trial.destroy(ref, request);
    assert.ok(!(await trial.find()), 'find gives the machine after destroy.');
    assert.ok((await trial.listed()).length === 0, 'list gives the machine after destroy.');
    await trial.destroy(ref, request);
    await trial.destroy(trial.ref);
  },

  async 'tells a machine from an earlier one of its name, and from a similar name'(trial) {
    const earlier = await trial.create();
    await trial.destroy(refOf(earlier));
    const later = await trial.create();
    assert.notDeepEqual(identityOf(later), identityOf(earlier), 'The two have the same id.');

    const others = [{ ...trial.ref, name: trial.ref.name.slice(0, -1) }];
    if (earlier.incarnation !== undefined) others.push(refOf(earlier));
    for (const other of others) {
      assert.ok(!(await trial.find(other)), 'find gave another machine than it was asked for.');
      await trial.destroy(other);
    }
    await assertOnly(trial, later);
  },

  async 'never takes a failed read for an absent machine'(trial) {
    await assertUnknown(trial, withoutReads(trial.host));
  },
};

export function checkUnreachableProvider(trial: Trial): Promise<void> {
  return assertUnknown(trial, { ...trial.host, read: (_call, send) => send() });
}

const identityOf = ({ id, incarnation, name, location }: Machine) => ({
  id,
  incarnation,
  name,
  location,
});

export const marksOf = ({ managed, mapId, profile, pendingDeploy }: Machine) => ({
  managed,
  mapId,
  profile,
  pendingDeploy,
});

export async function assertOnly(trial: Trial, machine: Machine): Promise<void> {
  const listed = await trial.listed();
  assert.equal(listed.length, 1, `list gives ${listed.length} machines of the name, not 1.`);
  assert.deepEqual(listed.map(identityOf), [identityOf(machine)], 'list and create disagree.');
}

export async function assertRefused(method: string, attempt: (write: Write) => Promise<unknown>) {
  const refusal = Promise.reject(new RecordRefused('The lease has been lost.'));
  // A driver that does not await it is to fail this check, not to end the process.
  refusal.catch(() => undefined);
  const write = { ...new RepeatableWrite().nextWrite(), record: () => refusal };
  await assert.rejects(attempt(write), `${method} resolved although record had rejected.`);
}

function assertUnknown(trial: Trial, host: DriverHost): Promise<void> {
  return assertUnknownOf({ list: () => trial.list(host), find: () => trial.find(trial.ref, host) });
}

export async function assertUnknownOf(reads: {
  list: () => Promise<{ unreachable: string[] }>;
  find: () => Promise<unknown>;
}): Promise<void> {
  const isDriverError = (error: unknown) => {
    if (error instanceof DriverError) return true;
    throw error;
  };
  const isPartial = await reads
    .list()
    .then(({ unreachable }) => unreachable.length > 0, isDriverError);
  assert.ok(isPartial, 'list gave a whole listing although no read succeeded.');
  const hasRejected = await reads.find().then(() => false, isDriverError);
  assert.ok(hasRejected, 'find resolved although no read succeeded.');
}
