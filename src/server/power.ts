import type { PowerAction } from '../drivers/contract/driver.ts';
import { accessOf, type Clouds } from '../engine/index.ts';
import { switchPower } from '../app/machines/power.ts';
import type { ServerContext } from './context.ts';
import type { Sighting } from '../app/machines/locate.ts';
import type { Caller } from './auth/tokens.ts';

interface PowerRequest {
  action: PowerAction;
  sighting: Sighting;
  caller: Caller;
}

/** Starts, stops or reboots a machine, and logs who asked. A drain waits for it. */
export async function actOnMachine(
  { engine, log, seeThrough }: ServerContext,
  clouds: Clouds,
  { action, sighting: { provider, machine }, caller }: PowerRequest,
) {
  const request = { action, machine, target: { ...accessOf(provider), name: machine.name } };
  const outcome = await seeThrough(switchPower(engine.backend, clouds, request));

  const fields = { run: outcome.run, caller: caller.name, machine: machine.name, action };
  if ('failure' in outcome) {
    const { kind, message } = outcome.failure;
    log.warn({ ...fields, kind, message }, 'An action on a machine failed.');
  } else {
    log.info(fields, 'Acted on a machine.');
  }
  return outcome;
}
