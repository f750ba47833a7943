/** Puts a plugin's functions, actions and catalogues behind its guard. */
import { z } from 'zod';
import type { Driver, Write } from '../contract/driver.ts';
import type { Callable, FunctionContext, Offering, Parameter } from '../contract/functions.ts';
import type { PackagedDriver } from '../index.ts';
import type { Guard } from './guard.ts';
import { IGNORED, type EveryFieldOf } from './shapes/conform.ts';
import { OFFERING } from './shapes/members.ts';

/**
 * For each driver that the engine holds, this has the one that the plugin made, with whatever else
 * that has, and the guard that times its calls.
 */
export type Opened = WeakMap<Driver, { original: Driver; guard: Guard }>;

export async function guardOffering(
  guard: Guard,
  plugin: PackagedDriver,
  opened: Opened,
): Promise<Offering> {
  const offering = await guard.read('offering', z.custom<Offering>(), () => plugin.offering?.());
  const { omitted } = guard.accept('offering', OFFERING, offering);
  const ofCalls = guard.forCalls();
  const behind = (driver: Driver) => opened.get(driver) ?? { original: driver, guard };

  function guardCallable<Context extends FunctionContext>(
    callable: Callable<Context>,
    name: string,
  ): Callable<Context> {
    return {
      takesOthers: callable.takesOthers,
      readsOnly: callable.readsOnly,
      // Only the package knows which of its results the caller is meant to see.
      givesSecret: true,
      newNameIn: undefined,
      parameters: mapValues(callable.parameters, (one) => guardParameter(ofCalls, name, one)),
      check: (args, suggest) =>
        ofCalls.compute(name, IGNORED, () => callable.check?.(args, suggest)),
      run(args, context) {
        const { original, guard: own } = behind(context.driver);
        const run = () => callable.run(args, guardContext(own, name, context, original));
        const allowance = callable.readsOnly ? 'request' : 'function';
        return own.forCalls().read(name, guard.answers.result, run, allowance);
      },
    } satisfies Callable<Context> & EveryFieldOf<Callable<Context>>;
  }

  return {
    functions: mapValues(offering.functions, guardCallable),
    actions: mapValues(offering.actions, guardCallable),
    omitted,
    catalogue(kind, driver, warn) {
      const { original, guard: own } = behind(driver);
      return own.read('catalogue', guard.answers.result, () =>
        offering.catalogue(kind, original, (text) => warn(guard.text(text))),
      );
    },
  } satisfies Offering & EveryFieldOf<Offering>;
}

function guardParameter(guard: Guard, name: string, parameter: Parameter): Parameter {
  return {
    expected: parameter.expected,
    required: parameter.required,
    default: parameter.default,
    isFile: undefined,
    read: (text, literal) => guard.compute(name, z.unknown(), () => parameter.read(text, literal)),
  } satisfies Parameter & EveryFieldOf<Parameter>;
}

function guardContext<Context extends FunctionContext>(
  guard: Guard,
  name: string,
  context: Context,
  original: Driver,
): Context {
  const guarded = (attempt: (write: Write) => Promise<void>) => (write: Write) =>
    guard.write(name, IGNORED, write, attempt);
  const changes: Partial<FunctionContext> = {
    driver: original,
    write: (attempt) => context.write(guarded(attempt)),
    obtainAddress: (request) =>
      context.obtainAddress({ ...request, reserve: guarded((write) => request.reserve(write)) }),
    warn: (message) => context.warn(guard.text(message)),
    leave: (sentence) => context.leave(guard.text(sentence)),
  };
  return { ...context, ...changes };
}

function mapValues<From, To>(
  record: Record<string, From>,
  convert: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, one]) => [key, convert(one, key)]));
}
