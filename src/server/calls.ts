import type { CallOutcome } from '../app/functions/call.ts';
import type { Caller } from '../app/scope/caller.ts';
import type { ServerContext } from './context.ts';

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
