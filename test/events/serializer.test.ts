import { createRequire } from 'node:module';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decode, encode } from '../../src/events/codec.ts';
import { toPlain } from '../../src/events/serializer.ts';
import { readInPython } from './python-msgpack.ts';

const MIB = 1024 * 1024;

function fail() {
  throw new Error('not today');
}

function revokedProxy() {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  return proxy;
}

class Region {
  name = 'europe-west4';
  driver = { region: this, connect() {} };
}

class Endless {
  toJSON() {
    return { next: new Endless() };
  }
}

describe('values become plain', () => {
  test.each([
    ['undefined', undefined, null],
    ['a small BigInt', 12n, 12],
    ['a large BigInt', 2n ** 64n, '18446744073709551616'],
    ['NaN and Infinity', [NaN, -Infinity], ['NaN', '-Infinity']],
    ['dates', [new Date(0), new Date(NaN)], ['1970-01-01T00:00:00.000Z', null]],
    ['bytes', [Buffer.from('héllo'), Uint8Array.of(0xff, 0)], ['héllo', '[2 bytes]']],
    ['a typed array', Int16Array.of(1, -2), [1, -2]],
    [
      'a Map',
      new Map([
        [1, 'a'],
        [{ b: 2 }, 'c'],
      ]),
      { 1: 'a', '{"b":2}': 'c' },
    ],
    ['a Set', new Set(['a', 1]), ['a', 1]],
    [
      'a URL, a pattern and a box',
      [new URL('http://a/b'), /x/g, Object(1)],
      ['http://a/b', '/x/g', 1],
    ],
    ['code', { run() {}, id: Symbol('id'), list: [fail] }, { list: [null] }],
    ['a cycle', new Region(), { name: 'europe-west4', driver: { region: '[circular]' } }],
    ['a revoked proxy', [revokedProxy()], ['[unreadable]']],
  ])('%s', (_, value, expected) => {
    expect(toPlain(value)).toStrictEqual(expected);
  });

  test('a getter that throws costs only its own field', () => {
    const value = Object.defineProperty({ name: 'a' }, 'zone', { enumerable: true, get: fail });
    expect(toPlain(value)).toEqual({ name: 'a', zone: '[unreadable]' });
  });

  test('an object that appears twice is no cycle', () => {
    const zone = { name: 'a' };
    expect(toPlain([zone, zone])).toEqual([zone, zone]);
  });

  test('an error keeps its code and cause, and drops the request that it carries', () => {
    const error = new TypeError('fetch failed', { cause: new Error('reset') });
    Object.assign(error, { code: 'ECONNRESET', config: { body: 'assertion=abc' } });
    expect(toPlain(error)).toStrictEqual({
      name: 'TypeError',
      message: 'fetch failed',
      code: 'ECONNRESET',
      cause: { name: 'Error', message: 'reset' },
    });
  });

  test('a field named __proto__ changes no prototype', () => {
    expect(toPlain(JSON.parse('{"__proto__": {"a": 1}}'))).toStrictEqual({ __proto_: { a: 1 } });
  });

  test("the SDK's markers go, and salt's underscored fields stay", () => {
    const kept = { name: 'a', _stamp: '2026-01-01T00:00:00.000000', _uuid: null, _kind: 'kind' };
    expect(toPlain({ ...kept, _name: 'name' })).toStrictEqual(kept);
  });
});

describe("real objects of Google's SDK", () => {
  const require = createRequire(import.meta.url);
  const { protobuf } = require('google-gax');
  const root = protobuf.Root.fromJSON(require('@google-cloud/compute/build/protos/protos.json'));
  const Region = root.lookupType('google.cloud.compute.v1.Region');
  const fields = { id: '18446744073709551615', name: 'europe-west4', zones: ['europe-west4-a'] };
  const message = Region.fromObject(fields);

  test('a result loses its markers and reaches Python as a dict', async () => {
    const result = Region.toObject(message, { longs: String, defaults: true, oneofs: true });
    expect(result._name).toBe('name');
    expect(await readInPython([encode(toPlain(result))])).toEqual([{ ...fields, quotas: [] }]);
  });

  test('a message and its Long keep every digit', () => {
    expect(toPlain(message)).toEqual(fields);
    expect(toPlain(message.id)).toBe(fields.id);
    expect(toPlain(protobuf.util.Long.fromNumber(-5))).toBe(-5);
  });

  test('even the whole schema, with its cycles, fits an event', async () => {
    const body = encode(toPlain({ ...Region }));
    expect(body.length).toBeLessThan(MIB / 2);
    expect(await readInPython([body])).toMatchObject([{ name: 'Region' }]);
  });
});

describe('huge values are cut', () => {
  const nest = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, 'leaf');
  const wide = Object.fromEntries(Array.from({ length: 100_000 }, (_, n) => [`key${n}`, n]));

  test.each([
    ['a long text', () => '€'.repeat(20 * MIB)],
    ['many long texts', () => Array(1000).fill('€'.repeat(MIB))],
    ['a long key', () => ({ ['k'.repeat(MIB)]: 1 })],
    ['the longest list', () => Array(2 ** 32 - 1)],
    ['a wide object, many times over', () => Array(1000).fill(wide)],
    ['deep nesting', () => nest(100_000, (inner) => ({ inner }))],
    ['a billion laughs', () => nest(15, (inner) => Array(100).fill(inner))],
    ['a value that never ends', () => new Endless()],
  ])('%s', (_, make) => {
    const plain = toPlain(make());
    expect(encode(plain).length).toBeLessThan(MIB / 2);
    expect(JSON.stringify(plain)).toContain('[truncated]');
  });

  test('the getters that are read are bounded too', () => {
    let reads = 0;
    const tree = () =>
      new Proxy(Array(1000), {
        get(target, key) {
          reads++;
          return key === 'length' ? target.length : tree();
        },
      });
    toPlain(tree());
    expect(reads).toBeLessThan(50_000);
  });
});

test('any value at all gives plain data that Python reads', async () => {
  const ordinary = fc.anything({
    maxDepth: 2,
    stringUnit: 'binary',
    withBigInt: true,
    withBoxedValues: true,
    withDate: true,
    withMap: true,
    withSet: true,
    withNullPrototype: true,
    withSparseArray: true,
    withTypedArray: true,
  });
  const wrappers = [
    (value) => value,
    (value) => new Error('failed', { cause: value }),
    (value) => Object.assign(new Region(), { value }),
    (value) => new Map([[value, value]]),
    (value) => [value, revokedProxy(), '\ud800', Promise.resolve(), new WeakMap()],
    (value) => ({ value, toJSON: 'text', constructor: value }),
    (value) => Object.create({ toJSON: () => value }),
    (value) => Object.assign(Object.create({ toJSON: fail }), { value }),
    (value) => new Proxy({ value }, { ownKeys: fail }),
    (value) => new Proxy([value], { get: fail }),
    (value) => new Proxy({ value }, { getPrototypeOf: fail }),
  ];
  const recipe = fc.tuple(ordinary, fc.array(fc.constantFrom(...wrappers), { maxLength: 4 }));
  const messages = fc.sample(recipe, { seed: 3, numRuns: 1500 }).map(([value, wraps]) => {
    const payload = wraps.reduce((inner, wrap) => wrap(inner), value);
    return encode(toPlain({ payload }, { secrets: ['failed'] }));
  });
  const decoded = messages.map((message) => JSON.stringify(decode(message)));
  const read = await readInPython(messages);
  expect(read.map((value) => JSON.stringify(value))).toEqual(decoded);
});
