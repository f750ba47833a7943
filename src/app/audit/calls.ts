/** Decides what the audit trail may keep of the arguments of a function or an action. */
import { DISTINCTIVE_LENGTH } from '../../base/secrets.ts';
import type { Callable } from '../../drivers/contract/functions.ts';
import type { CallArguments } from '../../drivers/kit/arguments.ts';
import type { Redactor } from '../../engine/index.ts';

const NAMING_KEY = /(?:name|_id|^members?)$/;
const PLACE_KEY = /^(?:location|zone|region)$/;
const NAME = /^[\w.:-]{1,128}$/;
const MOST_NAMES = 50;
const LONGEST_SUBJECT = 500;

/**
 * A description or a tag may hold anything. So a value is kept only if the driver declares its key,
 * and it names a thing or a place. Of any other argument, only the key is kept.
 */
export function describeCall(
  name: string,
  { parameters }: Pick<Callable<never>, 'parameters'>,
  given: CallArguments,
  redactor: Redactor,
) {
  const words = [name];
  const mentions: string[] = [];
  const withheld: string[] = [];
  for (const [key, value] of Object.entries(given)) {
    const names = value.split(/[\s,'"[\]]+/).filter(Boolean);
    const isPlain =
      Object.hasOwn(parameters, key) &&
      redactor.data({ [key]: value })[key] === value &&
      names.every((one) => NAME.test(one));
    const isKept = isPlain && (NAMING_KEY.test(key) || PLACE_KEY.test(key));
    words.push(`${redactor.message(key)}=${isKept ? names.join(',') : '…'}`);
    if (isKept && NAMING_KEY.test(key)) mentions.push(...names);
    if (!isKept && value.length >= DISTINCTIVE_LENGTH) withheld.push(value);
  }
  const subject = words.join(' ').slice(0, LONGEST_SUBJECT);
  return { subject, mentions: mentions.slice(0, MOST_NAMES), withheld };
}
