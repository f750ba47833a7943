import { byProvider, notFound, type ResultEntry } from '../../app/api/salt-results.ts';
import type { CallArguments } from '../../drivers/kit/arguments.ts';
import type { CallOutcome } from '../../app/functions/call.ts';
import { callActionOn } from '../../app/functions/functions.ts';
import { queryNode } from '../../app/functions/nodes.ts';
import { mayDiscard } from '../../app/functions/stop.ts';
import { findAll, type LocatedMachine } from '../../app/machines/locate.ts';
import type { PowerAction } from '../../drivers/contract/driver.ts';
import type { Caller } from '../../app/scope/caller.ts';
import { seeCallThrough } from '../calls.ts';
import type { ServerContext } from '../context.ts';
import { actOnMachine } from '../power.ts';

export interface CallContext {
  context: ServerContext;
  caller: Caller;
}

export function isPowerAction(name: string): name is PowerAction {
  return ['start', 'stop', 'reboot'].includes(name);
}

/** Acts on one machine after another, as salt-cloud does. */
export async function act(
  asker: CallContext,
  action: string,
  names: string[],
  given: CallArguments,
) {
  const { chosen, unmatched } = await findAll(asker.context.runtime.openClouds(), names);
  const entries: ResultEntry[] = [];
  for (const located of chosen) {
    const { provider, machine } = located;
    const value = await actOn(asker, located, action, given);
    entries.push({ provider: provider.alias, driver: provider.driver, name: machine.name, value });
  }
  return { ...byProvider(entries), ...notFound(unmatched) };
}

async function actOn(
  asker: CallContext,
  located: LocatedMachine,
  action: string,
  given: CallArguments,
) {
  const { context, caller } = asker;
  if (action === 'show_instance') return queryNode(located);
  if (context.stopping.aborted) return { Error: 'The daemon is stopping.' };
  if (isPowerAction(action)) {
    const outcome = await actOnMachine(context, caller, located, action, {
      mayDiscard: mayDiscard(given),
    });
    return 'failure' in outcome ? { Error: outcome.failure.message } : outcome.result;
  }
  const calling = callActionOn(context.runtime.backend, located, action, given, {
    requestedBy: caller.name,
  });
  return resultOfCall(asker, { machine: located.machine.name, action }, calling);
}

/** Gives what salt-cloud answers for a function or an action. */
export async function resultOfCall(
  { context, caller }: CallContext,
  subject: object,
  calling: Promise<CallOutcome>,
) {
  const outcome = await seeCallThrough(context, caller, subject, calling);
  return 'failure' in outcome ? { Error: outcome.failure.message } : outcome.result;
}
