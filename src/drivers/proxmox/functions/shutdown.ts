import type { ActionContext, Callable } from '../../contract/functions.ts';
import type { ProxmoxDriver } from '../driver.ts';
import { asFlagIfOne } from '../keys/values.ts';
import { onGuest } from './on-guest.ts';

/** Asks the guest's system to power off, where `stop` cuts the power. */
export const shutdown: Callable<ActionContext<ProxmoxDriver>> = {
  parameters: {
    timeout: {
      expected: 'a whole number of seconds',
      required: false,
      read: (text) => (/^\d+$/.test(text) ? text : undefined),
    },
    forceStop: {
      expected: 'true or false',
      required: false,
      read: (text) => /^[01]$/.exec(asFlagIfOne(text))?.[0],
    },
  },
  async run(args, context) {
    const params = args as Record<string, string>;
    await onGuest(context, (handle) => handle.shutDown(params));
    return { success: true, state: 'stopped', action: 'shutdown' };
  },
};
