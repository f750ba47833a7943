/** The argument by which a stop agrees to lose the data that the machine's `lostOnStop` lists. */
import { RefusedError } from '../../base/refused.ts';
import { ArgumentError, type Parameter } from '../../drivers/contract/functions.ts';
import { readArguments, type CallArguments } from '../../drivers/kit/arguments.ts';

export const DISCARD_ARGUMENT = 'discard_local_ssd';

export const STOP_PARAMETERS: Record<string, Parameter> = {
  [DISCARD_ARGUMENT]: {
    expected: 'true or false',
    required: false,
    default: 'false',
    read: (text) => (/^(?:true|false)$/i.test(text) ? text.toLowerCase() === 'true' : undefined),
  },
};

/** Throws a RefusedError for arguments that a stop does not take. */
export function mayDiscard(given: CallArguments): boolean {
  try {
    return readArguments({ parameters: STOP_PARAMETERS }, given)[DISCARD_ARGUMENT] === true;
  } catch (error) {
    if (!(error instanceof ArgumentError)) throw error;
    throw new RefusedError('request', `stop: ${error.message}`);
  }
}
