import type { CallOutcome } from '../app/functions/call.ts';
import type { CallKind } from '../app/functions/functions.ts';
import { roleForCall } from '../app/functions/roles.ts';
import type { Caller } from '../app/scope/caller.ts';
import type { DriverDefinition } from '../drivers/contract/driver.ts';
import { requireRole } from './auth/guard.ts';
import type { ServerContext } from './context.ts';

/** REST and salt-api both ask here, before they read the call's arguments. */
export async function checkMayCall(
  caller: Caller,
  drivers: readonly DriverDefinition[],
  kind: CallKind,
  name: string,
): Promise<void> {
  requireRole(caller, await roleForCall(drivers, kind, name), `The ${kind} ${name}`);
}

/** Logs who asked for a function or an action. A drain waits for it. */
export async function seeCallThrough(
  { log, seeThrough }: ServerContext,
  caller: Caller,
  subject: object,
  calling: Promise<CallOutcome>,
): Promise<CallOutcome> {
  const outcome = await seeThrough(calling);
  const fields = { ...subject, caller: caller.name, warnings: outcome.warnings };
  if ('failure' in outcome)
    log.warn({ ...fields, ...outcome.failure }, 'A call to a driver failed.');
  else log.info(fields, 'Called a driver.');
  return outcome;
}
