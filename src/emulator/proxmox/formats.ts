import { isIP } from 'node:net';
import { invalid } from './errors.ts';
import type { RequestParameters } from './request.ts';

export interface Format {
  /** What is wrong with a value, in the server's words. */
  fault(value: string): string | undefined;
  /** Replies give it as a JSON number. */
  numeric?: boolean;
  required?: boolean;
}

/** `net[n]` stands for `net0`, `net1` and so on. */
export type Schema = Record<string, Format>;

const UNKNOWN =
  'property is not defined in schema and the schema does not allow additional properties';
const LABEL = '[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?';

export const required = (format: Format): Format => ({ ...format, required: true });

export const satisfying = (passes: (value: string) => boolean, complaint: string): Format => ({
  fault: (value) => (passes(value) ? undefined : complaint),
});

export const matching = (pattern: RegExp, complaint: string): Format =>
  satisfying((value) => pattern.test(value), `invalid format - ${complaint}`);

export const oneOf = (...values: string[]): Format => ({
  fault: (value) =>
    values.includes(value)
      ? undefined
      : `value '${value}' does not have a value in the enumeration '${values.join(', ')}'`,
});

export const integer = (minimum = 0, maximum = Infinity): Format => ({
  numeric: true,
  fault(value) {
    if (!/^[+-]?\d+$/.test(value)) return `type check ('integer') failed - got '${value}'`;
    if (Number(value) < minimum) return `value must have a minimum value of ${minimum}`;
    if (Number(value) > maximum) return `value must have a maximum value of ${maximum}`;
    return undefined;
  },
});

export const flag: Format = {
  numeric: true,
  fault: (value) =>
    /^[01]$/.test(value) ? undefined : `type check ('boolean') failed - got '${value}'`,
};

export const text: Format = { fault: () => undefined };
export const vmid = integer(100, 999_999_999);
export const nodeName = matching(
  new RegExp(`^${LABEL}$`),
  'value does not look like a valid node name',
);
export const dnsName = matching(
  new RegExp(`^(${LABEL}\\.)*${LABEL}$`),
  'value does not look like a valid DNS name',
);
export const storageId = matching(
  /^[a-z][\w.-]*[a-z\d]$/i,
  'storage ID contains illegal characters',
);
export const poolId = matching(/^[\w.-]+(\/[\w.-]+){0,2}$/, 'pool ID contains illegal characters');
export const volumeId = matching(/^[a-z][\w.-]*[a-z\d]:.+$/i, 'unable to parse volume ID');

export const splitList = (list = ''): string[] => list.split(/[;,\s\0]+/).filter(Boolean);

export const tagList = satisfying(
  (value) => splitList(value).every((tag) => /^\w[\w+.-]*$/.test(tag)),
  'invalid format - invalid characters in tag',
);

export const address = (family: 4 | 6): Format =>
  satisfying(
    (value) => isIP(value) === family,
    `invalid format - value does not look like a valid IPv${family} address`,
  );

/** An address with its prefix length, or one of `words`. */
export const cidrOr = (family: 4 | 6, ...words: string[]): Format =>
  satisfying((value) => {
    const [, ip = '', prefix] = /^(.+)\/(\d+)$/.exec(value) ?? [];
    const isCidr = isIP(ip) === family && Number(prefix) <= (family === 4 ? 32 : 128);
    return isCidr || words.includes(value);
  }, `invalid format - value does not look like a valid ipv${family} network configuration`);

/** Reads `local:vm-100-disk-0,size=8G`. An item with no key gets `defaultKey`. */
export function readProperties(list: string, defaultKey = ''): RequestParameters {
  const items = list.split(',').filter(Boolean);
  return Object.fromEntries(
    items.map((item) => {
      const [, key = defaultKey, value = item] = /^([^=]+)=(.*)$/.exec(item) ?? [];
      return [key, value];
    }),
  );
}

export function writeProperties(properties: RequestParameters, defaultKey = ''): string {
  return Object.entries(properties)
    .map(([key, value]) => (key === defaultKey ? value : `${key}=${value}`))
    .join(',');
}

export const propertyList = (schema: Schema, defaultKey?: string): Format => ({
  fault(value) {
    const [first] = Object.entries(faultsOf(schema, readProperties(value, defaultKey)));
    return first && `invalid format - format error\n${first[0]}: ${first[1]}`;
  },
});

/** Gives each key in a list the same format. */
export const all = (format: Format, keys: string): Schema =>
  Object.fromEntries(splitList(keys).map((key) => [key, format]));

export function formatOf(schema: Schema, key: string): Format | undefined {
  const name = [key, key.replace(/\d{1,3}$/, '[n]')].find((name) => Object.hasOwn(schema, name));
  return name === undefined ? undefined : schema[name];
}

function faultsOf(schema: Schema, values: RequestParameters): Record<string, string> {
  const faults = new Map<string, string>();
  for (const [key, value] of Object.entries(values)) {
    const format = formatOf(schema, key);
    const fault = format ? format.fault(value) : UNKNOWN;
    if (fault) faults.set(key, fault);
  }
  for (const [key, format] of Object.entries(schema)) {
    if (format.required && values[key] === undefined) {
      faults.set(key, 'property is missing and it is not optional');
    }
  }
  return Object.fromEntries(faults);
}

export function verify(schema: Schema, parameters: RequestParameters): void {
  const faults = faultsOf(schema, parameters);
  if (Object.keys(faults).length > 0) throw invalid(faults);
}
