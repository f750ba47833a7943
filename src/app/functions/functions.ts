/**
 * Carries out salt-cloud's functions, actions and catalogues. A bad name or argument rejects with a
 * RefusedError that blames the request, and nothing has changed. What fails at the cloud resolves
 * to an outcome with a `failure`.
 */
import type { Backend } from '../../store/backend.ts';
import type { Provider } from '../../config/model/spec.ts';
import { suggest } from '../../base/suggest.ts';
import type { DriverDefinition, Machine, PowerAction } from '../../drivers/contract/driver.ts';
import {
  COMMON_ACTIONS,
  type Callable,
  type CatalogueKind,
} from '../../drivers/contract/functions.ts';
import type { Target } from '../../plan/plan.ts';
import type { LocatedMachine } from '../machines/locate.ts';
import { readArguments, type CallArguments } from '../../drivers/kit/arguments.ts';
import { asRefusal, carryOutCall, outcomeOf, type CallOutcome } from './call.ts';
import { findNode, listNodes, NODE_LISTS, SHOW_INSTANCE, showInstance } from './nodes.ts';
import { withNewName } from './rename.ts';
import { mayDiscard, STOP_PARAMETERS } from './stop.ts';
import {
  accessOf,
  readAgain,
  plainDriverOf,
  ServiceChange,
  type Clouds,
} from '../../engine/index.ts';
import { RefusedError } from '../../base/refused.ts';
import { recordStop, switchPower, type CallOptions } from '../machines/power.ts';
import { newRunId } from '../../store/records/runs.ts';

export interface Signature {
  name: string;
  arguments: { name: string; required: boolean; default?: string; expected: string }[];
}

export type CallKind = 'function' | 'action';
type Declared = Pick<Callable<never>, 'parameters' | 'takesOthers' | 'check'>;

const CATALOGUES = new Map<string, CatalogueKind>([
  ['avail_locations', 'locations'],
  ['avail_images', 'images'],
  ['avail_sizes', 'sizes'],
]);
const POWER_ACTIONS: PowerAction[] = ['start', 'stop', 'reboot'];
/** A driver's own action of this name is a stop. */
const SHUTDOWN = 'shutdown';
/** Every driver has these. */
const COMMON: Record<CallKind, string[]> = {
  function: [...NODE_LISTS.keys(), ...CATALOGUES.keys(), 'show_instance'],
  action: COMMON_ACTIONS,
};

const WITH_ARGUMENTS: Record<CallKind, Record<string, Declared>> = {
  function: { show_instance: SHOW_INSTANCE },
  action: { stop: { parameters: STOP_PARAMETERS } },
};

/** Loads no SDK. */
export const functionsOf = (driver: DriverDefinition) => signaturesOf(driver, 'function');

/** Loads no SDK. `destroy` is among them, but is a run: `callAction` refuses it. */
export const actionsOf = (driver: DriverDefinition) => signaturesOf(driver, 'action');

/** Makes the checks that a call begins with, for a caller that has a question to ask first. */
export async function checkCall(
  driver: DriverDefinition,
  kind: CallKind,
  name: string,
  given: CallArguments,
): Promise<Record<string, unknown>> {
  const declared = await declaredBy(driver, kind);
  const callable = declared.get(name);
  if (!callable) throw new RefusedError('request', await explainUnknown(driver, kind, name));
  try {
    return readArguments(callable, given);
  } catch (error) {
    throw asRefusal(name, error);
  }
}

/** Resolves to the reason if the driver has no such action. Bad arguments reject, as in `checkCall`. */
export async function explainMissingAction(
  driver: DriverDefinition,
  name: string,
  given: CallArguments,
): Promise<string | undefined> {
  if (!(await declaredBy(driver, 'action')).has(name))
    return explainUnknown(driver, 'action', name);
  await checkCall(driver, 'action', name, given);
  return undefined;
}

export async function callFunction(
  backend: Backend,
  clouds: Clouds,
  provider: Provider,
  name: string,
  given: CallArguments,
  requestedBy: string,
): Promise<CallOutcome> {
  const definition = clouds.definitionOf(provider.driver);
  const args = await checkCall(definition, 'function', name, given);

  const own = (await definition.offering?.())?.functions[name];
  if (own) {
    const call = { name, given, own, requestedBy, target: noMachine(accessOf(provider)) };
    return carryOutCall(backend, clouds, call, (context) => own.run(args, context));
  }
  const catalogue = CATALOGUES.get(name);
  if (catalogue) return listCatalogue(clouds, provider, catalogue);
  const form = NODE_LISTS.get(name);
  if (form) return outcomeOf(() => listNodes(clouds, provider, form));
  return outcomeOf(() => findNode(clouds, provider, String(args['name'] ?? args['instance_id'])));
}

/** `machine` is as it was listed. Another that has taken its name since is left alone. */
export async function callAction(
  backend: Backend,
  clouds: Clouds,
  target: Target,
  machine: Machine,
  name: string,
  given: CallArguments,
  options: CallOptions,
): Promise<CallOutcome> {
  const definition = clouds.definitionOf(target.driver);
  const args = await checkCall(definition, 'action', name, given);
  if (name === 'show_instance') return outcomeOf(() => showInstance(clouds, target, machine));

  const action = POWER_ACTIONS.find((one) => one === name);
  if (action) {
    const request = { ...options, action, target, machine, mayDiscard: mayDiscard(given) };
    const outcome = await switchPower(backend, clouds, request);
    const { warnings } = outcome;
    return 'failure' in outcome
      ? { warnings, failure: outcome.failure }
      : { warnings, result: outcome.result };
  }

  const own = (await definition.offering?.())?.actions[name];
  if (!own) throw new RefusedError('request', `"${name}" is a run, and has to be planned.`);
  const call = {
    name,
    given,
    own,
    machine,
    target: own.readsOnly ? noMachine(target) : target,
    ...options,
  };
  return carryOutCall(backend, clouds, call, async (context, lock) => {
    const current = own.readsOnly ? machine : await readAgain(lock, machine);
    const run = () => own.run(args, { ...context, machine: current });
    const newName = own.newNameIn?.(args);
    if (newName) return withNewName({ clouds, lock, machine: current, newName }, run);
    if (name !== SHUTDOWN) return run();
    const stop = { ...options, action: 'stop', machine: current } as const;
    return (await ServiceChange.prepare(lock, clouds, stop)).around(async () => {
      await recordStop(lock, current);
      return run();
    });
  });
}

export function callActionOn(
  backend: Backend,
  { clouds, provider, machine }: Omit<LocatedMachine, 'providers'>,
  name: string,
  given: CallArguments,
  options: CallOptions,
): Promise<CallOutcome> {
  const target = { ...accessOf(provider), name: machine.name };
  return callAction(backend, clouds, target, machine, name, given, options);
}

/** Needs no store. A driver without a catalogue has an empty one, as in salt-cloud. */
export function listCatalogue(
  clouds: Clouds,
  provider: Provider,
  kind: CatalogueKind,
): Promise<CallOutcome> {
  return outcomeOf(async (warn) => {
    const offering = await clouds.definitionOf(provider.driver).offering?.();
    if (!offering) return {};
    return offering.catalogue(
      kind,
      plainDriverOf(await clouds.driverFor(accessOf(provider))),
      warn,
    );
  });
}

/** A call that changes no machine takes the lock of a name that no machine can have. */
const noMachine = (access: Omit<Target, 'name'>): Target => ({
  ...access,
  name: `(call ${newRunId()})`,
});

async function declaredBy(
  driver: DriverDefinition,
  kind: CallKind,
): Promise<Map<string, Declared>> {
  const offering = await driver.offering?.();
  return new Map<string, Declared>([
    ...COMMON[kind].map(
      (name) => [name, WITH_ARGUMENTS[kind][name] ?? { parameters: {} }] as const,
    ),
    ...Object.entries(offering?.[`${kind}s`] ?? {}),
  ]);
}

async function signaturesOf(driver: DriverDefinition, kind: CallKind): Promise<Signature[]> {
  return Array.from(await declaredBy(driver, kind), ([name, { parameters }]) => ({
    name,
    arguments: Object.entries(parameters).map(([key, one]) => ({
      name: key,
      required: one.required,
      default: one.default,
      expected: one.expected,
    })),
  }));
}

async function explainUnknown(
  driver: DriverDefinition,
  kind: CallKind,
  name: string,
): Promise<string> {
  const omitted = new Map(Object.entries((await driver.offering?.())?.omitted ?? {}));
  if (omitted.has(name)) return `cloudctl has no ${name}. ${omitted.get(name)}`;

  const other = kind === 'function' ? 'action' : 'function';
  const advice = (await declaredBy(driver, other)).has(name)
    ? ` It is one of its ${other}s.`
    : suggest(name, (await declaredBy(driver, kind)).keys());
  return `Driver ${driver.dialect.driver} has no ${kind} "${name}".${advice}`;
}
