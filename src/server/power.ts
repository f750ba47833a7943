import type { PowerAction } from '../drivers/contract/driver.ts';
import { switchPowerOf, type PowerOptions } from '../app/machines/power.ts';
import type { ServerContext } from './context.ts';
import type { LocatedMachine } from '../app/machines/locate.ts';
import type { Caller } from '../app/scope/caller.ts';

/** Starts, stops or reboots a machine, and logs who asked. A drain waits for it. */
export async function actOnMachine(
  { runtime, log, seeThrough }: ServerContext,
  caller: Caller,
  located: LocatedMachine,
  action: PowerAction,
  options: Pick<PowerOptions, 'noHooks' | 'mayDiscard'> = {},
) {
  const how = { ...options, requestedBy: caller.name };
  const outcome = await seeThrough(switchPowerOf(runtime.backend, located, action, how));

  const fields = {
    run: outcome.run,
    caller: caller.name,
    machine: located.machine.name,
    action,
    ...(options.noHooks && { no_hooks: true }),
    ...(options.mayDiscard && { discard_local_ssd: true }),
  };
  if ('failure' in outcome) {
    const { kind, message } = outcome.failure;
    log.warn({ ...fields, kind, message }, 'An action on a machine failed.');
  } else {
    log.info(fields, 'Acted on a machine.');
  }
  return outcome;
}
