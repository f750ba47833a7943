/** The comments of `Offering`, as checks. */
import assert from 'node:assert/strict';
import { z } from 'zod';
import type { Driver } from '../contract/driver.ts';
import { DriverError } from '../contract/errors.ts';
import type { ActionContext, Callable, FunctionContext } from '../contract/functions.ts';
import type { DriverHost } from '../contract/host.ts';
import { readArguments, readLiteral } from '../kit/arguments.ts';
import type { SampleCall } from './options.ts';
import { withoutReads } from './host.ts';
import { RepeatableWrite } from './request.ts';
import { RecordRefused, type Trial } from './trial.ts';

/** A driver without `offering` passes these. */
export const FUNCTION_CHECKS: Record<string, (trial: Trial) => Promise<void>> = {
  async 'declares functions and actions whose defaults it can read'(trial) {
    const offering = await trial.offering();
    if (!offering) return;
    const { functions, actions, omitted } = offering;
    for (const [name, { parameters }] of [functions, actions].flatMap(
      Object.entries<Callable<never>>,
    )) {
      assert.ok(!(name in omitted), `${name} is both offered and omitted.`);
      for (const [key, parameter] of Object.entries(parameters)) {
        if (parameter.default === undefined) continue;
        const value = parameter.read(parameter.default, readLiteral);
        assert.ok(value !== undefined, `${name} refuses its own default for "${key}".`);
      }
    }
  },

  async 'gives a whole catalogue, or none'(trial) {
    const offering = await trial.offering();
    if (!offering) return;
    for (const kind of ['locations', 'images', 'sizes'] as const) {
      const catalogue = (host: DriverHost): Promise<unknown> =>
        trial.ask('catalogue', z.unknown(), (one) => offering.catalogue(kind, one, ignore), host);
      // A cloud may have no catalogue of a kind, or one that needs no read.
      const whole = await catalogue(trial.host).catch(unlessDriverError);
      const unread = await catalogue(withoutReads(trial.host)).catch(unlessDriverError);
      if (unread === undefined) continue;
      assert.deepEqual(unread, whole, `The ${kind} were given in part when reads failed.`);
    }
  },
};

/** Makes the calls in turn. Each is first made with a `record` that rejects. */
export async function checkCalls(trial: Trial, calls: SampleCall[]): Promise<void> {
  const offering = await trial.offering();
  assert.ok(offering, 'calls is given, and the driver has no offering.');
  const hasAction = calls.some((call) => 'action' in call);
  const machine = hasAction ? await trial.create() : undefined;

  for (const call of calls) {
    const name = 'action' in call ? call.action : call.function;
    const callable = ('action' in call ? offering.actions : offering.functions)[name];
    assert.ok(callable, `The driver does not offer ${name}.`);
    const given = call.args ?? {};
    const args = readArguments(callable, given);
    const run = (write: FunctionContext['write'], host: DriverHost) => {
      const lend = (driver: Driver) =>
        ({ ...contextOf({ driver, given, write }), machine }) as ActionContext;
      return trial.ask(name, z.unknown(), (driver) => callable.run(args, lend(driver)), host);
    };

    let writes = 0;
    const counting: DriverHost = {
      ...trial.host,
      write: (info, send, follow) =>
        trial.host.write(info, send, (accepted) => {
          writes++;
          return follow(accepted);
        }),
    };
    const refusing: FunctionContext['write'] = (attempt) => {
      assert.ok(!callable.readsOnly, `${name} writes, although it has readsOnly.`);
      const record = () => Promise.reject(new RecordRefused('The lease has been lost.'));
      return attempt({ ...new RepeatableWrite().nextWrite(), record });
    };
    await run(refusing, counting).catch((error: unknown) => {
      if (!(error instanceof RecordRefused)) throw error;
    });
    assert.equal(writes, 0, `${name} sent a write that was not recorded.`);
    await run((attempt) => new RepeatableWrite().send(attempt), trial.host);
  }
}

function contextOf(lent: Pick<FunctionContext, 'driver' | 'given' | 'write'>): FunctionContext {
  const { resources } = lent.driver;
  return {
    ...lent,
    emit: async () => undefined,
    warn: ignore,
    leave: ignore,
    async obtainAddress(request) {
      const ref = { kind: 'address' as const, scope: request.region, name: request.name };
      const existing = await resources?.find(ref);
      if (!existing) await lent.write((write) => request.reserve(write));
      const address = existing ?? (await resources?.find(ref));
      assert.ok(address, `The address ${ref.name} is not found after it was reserved.`);
      return { address, isNew: !existing };
    },
    async release(ref) {
      const found = await resources?.find(ref);
      if (!resources || !found) return false;
      assert.deepEqual(found.users, [], `${ref.name} is in use, so it is not released.`);
      await lent.write((write) => resources.release(found, write));
      return true;
    },
  };
}

const ignore = (): void => undefined;

function unlessDriverError(error: unknown): undefined {
  if (!(error instanceof DriverError)) throw error;
  return undefined;
}
