import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decode, encode } from '../../src/events/codec.ts';
import { runPython } from '../support/python.ts';
import { readInPython } from './python-msgpack.ts';

const text = fc.string({ unit: 'binary' });
const { plain } = fc.letrec((tie) => ({
  plain: fc.oneof(
    { maxDepth: 4 },
    fc.constant(null),
    fc.boolean(),
    fc.maxSafeInteger(),
    fc.double({ noNaN: true, noDefaultInfinity: true }).filter((value) => !Object.is(value, -0)),
    text,
    fc.array(tie('plain')),
    fc.dictionary(text, tie('plain'), { noNullPrototype: true }),
  ),
}));

test('plain data comes back as it was, here and in Python', async () => {
  const values = fc.sample(plain, { seed: 1, numRuns: 1000 });
  const messages = values.map(encode);
  expect(messages.map(decode)).toEqual(values);
  expect(await readInPython(messages)).toEqual(values);
});

test('integers beyond 32 bits reach Python as integers', async () => {
  const value = { at: [1_798_201_312_143, -(2 ** 31) - 1, 2 ** 32, 2 ** 53 - 1], ratio: 0.5 };
  const script = 'import msgpack, sys; print(msgpack.unpackb(sys.stdin.buffer.read()))';
  expect(await runPython(['-c', script], { input: encode(value) })).toBe(
    "{'at': [1798201312143, -2147483649, 4294967296, 9007199254740991], 'ratio': 0.5}\n",
  );
  expect(value.at[0]).toBe(1_798_201_312_143);
});

test('an undefined field is left out, and an undefined item is null', () => {
  expect(decode(encode({ gone: undefined, list: [undefined] }))).toStrictEqual({ list: [null] });
});

test("fields named like JavaScript's own are data", () => {
  const value = { constructor: 'a', toJSON: 'b', hasOwnProperty: 'c', length: 2 ** 40 };
  expect(Object.entries(decode(encode(value)))).toEqual(Object.entries(value));
});

test.each([1, 20, 100, 5000])('a byte-order mark survives in a text of %i characters', (length) => {
  const value = '\ufeff'.padEnd(length, 'x');
  expect(decode(encode(value))).toBe(value);
});

test('a mapping may have more than 65,535 keys', () => {
  const value = Object.fromEntries(Array.from({ length: 70_000 }, (_, n) => [`vm${n}`, n]));
  expect(Object.keys(decode(encode(value)))).toHaveLength(70_000);
});

test('decoded bytes outlive their source', () => {
  const message = Buffer.from(encode({ body: Uint8Array.of(1, 2, 3) }));
  const { body } = decode(message);
  message.fill(0);
  expect([...body]).toEqual([1, 2, 3]);
});

test('a message that was cut short is refused', () => {
  expect(() => decode(encode({ name: 'vpn1' }).subarray(0, -1))).toThrow(/end of/i);
});
