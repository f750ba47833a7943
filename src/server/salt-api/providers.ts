/** Answers for the catalogues and functions of providers, and the actions that a driver adds. */
import type { Provider } from '../../config/model/spec.ts';
import type { CatalogueKind } from '../../drivers/contract/functions.ts';
import type { CallArguments } from '../../drivers/kit/arguments.ts';
import { NODE_LISTS, queryNodes } from '../../app/functions/nodes.ts';
import { onlyProviderNamed, providersNamed } from '../../app/providers.ts';
import { RefusedError } from '../../base/refused.ts';
import { callFunction, checkCall, listCatalogue } from '../../app/functions/functions.ts';
import { driversOf } from '../../drivers/plugins/load.ts';
import { HttpProblem } from '../problem.ts';
import { resultOfCall, type CallContext } from './machines.ts';

function onlyProvider({ context }: CallContext, name: string): Provider {
  const { providers } = context.runtime.configuration;
  return onlyProviderNamed(providers, name, (message) => new HttpProblem(400, message));
}

export async function catalogue(asker: CallContext, kind: CatalogueKind, name: string) {
  const clouds = asker.context.runtime.openClouds();
  const result: Record<string, object> = {};
  for (const provider of providersNamed(clouds.configuration.providers, name, 'always')) {
    const { alias, driver } = provider;
    const outcome = await listCatalogue(clouds, provider, kind);
    if ('failure' in outcome) throw new HttpProblem(502, `${alias}: ${outcome.failure.message}`);
    result[alias] = { ...result[alias], [driver]: outcome.result };
  }
  return result;
}

export async function checkFunction(
  asker: CallContext,
  provider: string,
  func: string,
  given: CallArguments,
) {
  const { driver } = onlyProvider(asker, provider);
  await checkCall(asker.context.runtime.openClouds().definitionOf(driver), 'function', func, given);
}

/** Whose machines they are is not known yet, so it is enough that one driver takes the action. */
export async function checkAction({ context }: CallContext, func: string, given: CallArguments) {
  const drivers = driversOf(context.runtime.configuration);
  const checks = drivers.map((driver) => checkCall(driver, 'action', func, given));
  await Promise.any(checks).catch(({ errors: [first] }: AggregateError) => {
    throw first ?? new RefusedError('request', `No driver has the action "${func}".`);
  });
}

export async function callProvider(
  asker: CallContext,
  name: string,
  func: string,
  given: CallArguments,
) {
  const { runtime } = asker.context;
  const provider = onlyProvider(asker, name);
  // The daemon hides more of a node than the command line does.
  const form = NODE_LISTS.get(func);
  if (form) return queryNodes(runtime.openClouds(), form, [provider]);

  const calling = callFunction(
    runtime.backend,
    runtime.openClouds(),
    provider,
    func,
    given,
    asker.caller.name,
  );
  const result = await resultOfCall(asker, { provider: provider.alias, function: func }, calling);
  return { [provider.alias]: { [provider.driver]: result } };
}
