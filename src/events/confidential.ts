/**
 * What is confidential by its place, whatever it says: the values that the files hand to a machine,
 * and what a machine prints. Either may hold a secret that nothing shows to be one. Operators see
 * both, but events, logs and `read` tokens do not.
 */
import { REDACTED } from '../base/secrets.ts';

export const CONFIDENTIAL_KEYS: ReadonlySet<string> = new Set([
  'metadata',
  'userdata',
  'script_env',
  'script_args',
]);

/** The fields of an answer that hold keys of the files, or a machine as its cloud describes it. */
const FREE_FORM_FIELDS = new Set(['settings', 'extra']);
/** This entry of the metadata names the machine's profile, which is shown beside it anyway. */
const PROFILE_ENTRY = 'salt-cloud-profile';

/**
 * The words after which a message quotes output, up to its end: that of a command, of Ansible, or of
 * a playbook's task. Stored messages have them too. A group holds what stays when the output goes.
 */
const BEFORE_OUTPUT =
  / The output ended with:\n|(ansible-playbook ended with.{1,40}\.)\n|(: failed at ".{0,1000}?":) /;
const LEFT_OUT =
  'The output is left out. "cloudctl logs" has that of a deploy, a hook or a playbook.';

export const quoteOutput = (message: string, output: string): string =>
  output ? `${message} The output ended with:\n${output}` : message;

export function withoutOutput(message: string): string {
  const match = BEFORE_OUTPUT.exec(message);
  if (!match) return message;
  return `${message.slice(0, match.index)}${match.slice(1).join('')} ${LEFT_OUT}`;
}

/** The message's own words, those that announce its output, and the output. Joined, they give it. */
export function splitAtOutput(
  message: string,
): [own: string, announcement: string, output: string] {
  const match = BEFORE_OUTPUT.exec(message);
  if (!match) return [message, '', ''];
  return [message.slice(0, match.index), match[0], message.slice(match.index + match[0].length)];
}

/** A copy of free-form data, such as an event's payload, with nothing confidential but the keys. */
export function withoutConfidential<Value>(data: Value): Value {
  return screen(data, true) as Value;
}

/**
 * Hides the confidential values in an answer of the API. In most answers a key may be the name of a
 * machine.
 */
export function answerWithoutConfidential(answer: unknown): unknown {
  return screen(answer, false);
}

function screen(value: unknown, isFreeForm: boolean): unknown {
  if (typeof value === 'string') return withoutOutput(value);
  const shown = isFailedTask(value) ? { ...value, error: LEFT_OUT } : value;
  return mapChildren(shown, (child, key) =>
    isFreeForm && CONFIDENTIAL_KEYS.has(key)
      ? keysOnly(child)
      : screen(child, isFreeForm || FREE_FORM_FIELDS.has(key)),
  );
}

/** The `error` of a playbook's result on one host is what its failed task printed. */
function isFailedTask(value: unknown): value is object {
  const { status, task, error } = (value ?? {}) as Record<string, unknown>;
  return status === 'failed' && typeof task === 'string' && typeof error === 'string';
}

function keysOnly(value: unknown): unknown {
  if (value === null || value === undefined) return value;
  if (typeof value !== 'object') return REDACTED;
  // A cloud gives metadata as `{items: [{key, value}]}`, beside fields of its own.
  if ('items' in value && Array.isArray(value.items) && value.items.every(isEntry)) {
    const items = value.items.map((entry) =>
      entry.key === PROFILE_ENTRY ? entry : { ...entry, value: keysOnly(entry.value) },
    );
    return { ...value, items };
  }
  return mapChildren(value, keysOnly);
}

export function isEntry(value: unknown): value is { key: string; value?: unknown } {
  return (
    typeof value === 'object' && value !== null && typeof Reflect.get(value, 'key') === 'string'
  );
}

/** Copies a list or a plain mapping with each child replaced. Anything else is returned as it is. */
export function mapChildren(value: unknown, replace: (child: unknown, key: string) => unknown) {
  if (Array.isArray(value)) return value.map((item) => replace(item, ''));
  if (typeof value !== 'object' || value === null) return value;
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [key, replace(child, key)]),
  );
}
