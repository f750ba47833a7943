import { types } from 'node:util';
import type { Plain, PlainObject } from './event.ts';
import {
  DISTINCTIVE_LENGTH,
  hideSecrets,
  isSecretName,
  REDACTED,
  spellingsOf,
} from '../base/secrets.ts';
import { simplifyInteger, simplifyObject } from './simplify.ts';

const TRUNCATED = '[truncated]';
const CIRCULAR = '[circular]';
const UNREADABLE = '[unreadable]';

interface Limits {
  depth: number;
  /** The most items of one list or mapping. */
  items: number;
  keyLength: number;
  textLength: number;
  /** Characters read or written in all, with VALUE_COST for each value. It bounds size and work. */
  budget: number;
}

const VALUE_COST = 8;
/** Two values at these limits still fit the 1 MiB that Salt's bus takes for one event. */
const EVENT_LIMITS: Limits = {
  depth: 20,
  items: 1000,
  keyLength: 256,
  textLength: 16_384,
  budget: 100_000,
};
const NO_LIMITS: Limits = {
  depth: Infinity,
  items: Infinity,
  keyLength: Infinity,
  textLength: Infinity,
  budget: Infinity,
};

/** Turns any value into plain data of bounded size, without secrets. It never throws. */
export function toPlain(value: unknown, options?: { secrets?: readonly string[] }): Plain {
  return new Serializer(EVENT_LIMITS, options?.secrets).convert(value) ?? null;
}

/** A copy of plain data with its secrets hidden as in `toPlain`, and nothing cut short. */
export function redact<Value>(value: Value, secrets: readonly string[]): Value {
  return new Serializer(NO_LIMITS, secrets).convert(value) as Value;
}

/** Reads one field of an object that may have a getter that throws. */
export function readField(source: object, key: string | number): unknown {
  try {
    return Reflect.get(source, key);
  } catch {
    return UNREADABLE;
  }
}

class Serializer {
  private readonly limits: Limits;
  private readonly secrets: string[];
  private readonly ancestors: object[] = [];
  private budget: number;

  constructor(limits: Limits, secrets: readonly string[] = []) {
    this.limits = limits;
    this.secrets = spellingsOf(secrets);
    this.budget = limits.budget;
  }

  /** Returns undefined for a value that is not data, such as a function. */
  convert(value: unknown): Plain | undefined {
    this.budget -= VALUE_COST;
    switch (typeof value) {
      case 'string':
        return this.text(value, this.limits.textLength);
      case 'boolean':
        return value;
      case 'number':
        return Number.isFinite(value) ? value : String(value);
      case 'bigint':
        return this.convert(simplifyInteger(value));
      case 'object':
        return value === null ? null : this.object(value);
      default:
        return undefined;
    }
  }

  private text(text: string, length: number, secrets = this.secrets): string {
    const shown = hideSecrets(text, secrets, length);
    this.budget -= Math.max(shown.length, Math.min(text.length, length));
    return text.length > length ? shown + TRUNCATED : shown;
  }

  private object(value: object): Plain | undefined {
    if (this.ancestors.includes(value)) return CIRCULAR;
    if (this.ancestors.length >= this.limits.depth) return TRUNCATED;
    this.ancestors.push(value);
    try {
      const simple = simplifyObject(value);
      const isContainer = typeof simple === 'object' && simple !== null;
      return isContainer ? this.container(simple) : this.convert(simple);
    } catch {
      return UNREADABLE;
    } finally {
      this.ancestors.pop();
    }
  }

  private container(value: object): Plain {
    if (Array.isArray(value) || types.isTypedArray(value)) return this.list(itemsOf(value));
    if (types.isSet(value)) return this.list(value);
    if (types.isMap(value)) return this.mapping(value);
    const keys = Object.keys(value);
    // Listing the keys of a huge object is work too, even though few of them are kept.
    this.budget -= Math.min(keys.length, EVENT_LIMITS.budget / 4);
    return this.mapping(fieldsOf(value, keys));
  }

  private list(items: Iterable<unknown>): Plain[] {
    const result: Plain[] = [];
    for (const item of items) {
      if (this.isFull(result.length)) return [...result, TRUNCATED];
      result.push(this.convert(item) ?? null);
    }
    return result;
  }

  private mapping(entries: Iterable<[unknown, unknown]>): PlainObject {
    const result: PlainObject = {};
    let count = 0;
    for (const [rawKey, rawValue] of entries) {
      if (this.isFull(count++)) return { ...result, [TRUNCATED]: true };
      const name =
        typeof rawKey === 'string' ? rawKey : JSON.stringify(this.convert(rawKey) ?? null);
      const value = this.convert(isSecretName(name) ? conceal(rawValue) : rawValue);
      const key = this.key(name);
      if (value !== undefined) result[key] = value;
    }
    return result;
  }

  private key(name: string): string {
    // The name that the codec gives it too. Assigning to the original would set the prototype.
    if (name === '__proto__') return '__proto_';
    // A short secret that happens to read "name" must not rename a field.
    const secrets = name.length < DISTINCTIVE_LENGTH ? [] : this.secrets;
    return this.text(name, this.limits.keyLength, secrets);
  }

  private isFull(count: number): boolean {
    return count >= this.limits.items || this.budget <= 0;
  }
}

function* itemsOf(list: ArrayLike<unknown>): Iterable<unknown> {
  for (let index = 0; index < list.length; index++) yield readField(list, index);
}

function* fieldsOf(source: object, keys: string[]): Iterable<[string, unknown]> {
  for (const key of keys) {
    const value = readField(source, key);
    if (isPresenceMarker(source, key, value)) continue;
    yield [key, key === 'value' && isSecretPair(source) ? conceal(value) : value];
  }
}

/** An SDK that is built on protobuf sets `_name: 'name'` beside each optional field that is present. */
function isPresenceMarker(source: object, key: string, value: unknown): boolean {
  return key.startsWith('_') && value === key.slice(1) && key.slice(1) in source;
}

/** `{key: 'db-password', value}`, as in a machine's metadata, or the same with `name`. */
function isSecretPair(pair: object): boolean {
  const name = readField(pair, 'key') ?? readField(pair, 'name');
  return typeof name === 'string' && isSecretName(name);
}

/** An unset secret or a switch gives nothing away, so it is shown as it is. */
function conceal(value: unknown): unknown {
  return value === undefined || value === null || typeof value === 'boolean' ? value : REDACTED;
}
