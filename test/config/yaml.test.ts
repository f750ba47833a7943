import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { literalIn } from '../../src/config/yaml/literal.ts';
import { parseYaml, plainSource } from '../../src/config/yaml/parse.ts';
import { scalar, toPlain } from '../../src/config/yaml/tree.ts';
import { NOWHERE } from '../../src/config/model/report.ts';
import { runPython } from '../support/python.ts';
import { headlines } from './support.ts';

const parse = (text) => parseYaml(plainSource('f', text));
const faultsOf = (text) => headlines(parse(text).faults);
function valueOf(text) {
  const { root, faults } = parse(text);
  expect(faults).toEqual([]);
  return toPlain(root);
}

describe("Salt's YAML dialect", () => {
  test.each([
    ['yes, Yes, YES, on, On, true, TRUE', Array(7).fill(true)],
    ['no, No, NO, off, OFF, false, False', Array(7).fill(false)],
    ['y, n, tRue, None', ['y', 'n', 'tRue', 'None']],
    ['~, null, NULL', [null, null, null]],
    ['0644, -010, 089, 0o17, 0', [644, -8, '089', '0o17', 0]],
    ['0x1F, 0b11, 1_000, 1:30', [31, 3, 1000, 90]],
    ['1.10, .5, 1.0e+3, 1e3, -.inf', [1.1, 0.5, 1000, '1e3', -Infinity]],
    [
      '2020-01-01, 2020-01-01T10:00:00Z, 10.0.0.1',
      ['2020-01-01', '2020-01-01T10:00:00Z', '10.0.0.1'],
    ],
    ['1234567890123456789', ['1234567890123456789']],
    ['"yes", !!str 5, !!int "5"', ['yes', '5', 5]],
  ])('reads %s', (items, expected) => {
    expect(valueOf(`[${items}]`)).toEqual(expected);
  });

  test('merges shallowly, and own keys win', () => {
    const { b } = valueOf('a: &a {x: {p: 1}, y: 1}\nb:\n  x: {q: 2}\n  <<: *a');
    expect(b).toEqual({ x: { q: 2 }, y: 1 });
  });

  test('refuses duplicate keys, and merged parents that share one', () => {
    expect(faultsOf('a: &a {x: 1}\nb: &b {x: 2}\nc: {<<: [*a, *b]}\na: 2')).toEqual([
      'f:3 error Duplicate key',
      'f:4 error Duplicate key',
    ]);
  });

  test('lets brackets and quotes close in any column, and leaves block text alone', () => {
    const text = `p:\n  script: |\n    a: [\n    'x\n  tags: [\n    it's, "b]" # ]\n  ]\n  metadata: '{\n"a": "b"\n  }'\n  last: 1\n`;
    expect(valueOf(text).p).toEqual({
      script: "a: [\n'x\n",
      tags: ["it's", 'b]'],
      metadata: '{ "a": "b" }',
      last: 1,
    });
    expect(parse(text).root.entries.get('p').entries.get('last').at.line).toBe(11);
  });

  test('lets brackets close in any column below a bare dash', () => {
    expect(valueOf('-\n  a:\n    text\n  b: [\n1]\n')).toEqual([{ a: 'text', b: [1] }]);
  });

  test('points near an unclosed quote', () => {
    expect(faultsOf("a:\n  b: 'x\n  c: 1\n  d: 2\n  e: 3\n")).toEqual(['f:3 error Invalid YAML']);
  });

  test.each([
    ['```yaml\na: 1\n```', 'Markdown fence'],
    ['a:\n  b:\u00A01\n  c: 2', 'non-breaking'],
    ['a:\n\u00A0\u00A0b: 1', 'non-breaking'],
    ['a:\n\tb: 1', 'Indent with spaces'],
  ])('names the cause in %j', (text, cause) => {
    expect(parse(text).faults).toMatchObject([{ detail: expect.stringContaining(cause) }]);
  });

  test('allows document markers, but no second document', () => {
    expect(valueOf('%YAML 1.1\n---\na: 1\n...\n---\n')).toEqual({ a: 1 });
    expect(faultsOf('a: 1\n---\nb: 2')).toEqual(['f:3 error Invalid YAML']);
  });

  test('treats __proto__ as a key like any other', () => {
    const value = valueOf('__proto__: {polluted: 1}');
    expect(Object.keys(value)).toEqual(['__proto__']);
    expect(value.polluted).toBeUndefined();
  });

  test.each(['*hunter2', '!hunter2', '!hunter2^', '!hunter2!x y', '"hunter2\\q"'])(
    'does not repeat the password %s in its complaint',
    (password) => {
      const { faults } = parse(`password: ${password}`);
      expect(faults).toHaveLength(1);
      expect(faults[0].detail).not.toContain('hunter2');
    },
  );

  test('never throws', () => {
    const pieces = fc.constantFrom(
      ...'a: |- |\n|  |[|]|{|}|\'|"|&x |*x|<<: |? |#|,|---|!|\t|>'.split('|'),
    );
    const parses = (parts) => Array.isArray(parse(parts.join('')).faults);
    fc.assert(fc.property(fc.array(pieces, { maxLength: 20 }), parses), { seed: 1, numRuns: 1500 });
  });
});

describe('limits', () => {
  const chain = (count, body) =>
    [
      'a0: &a0 [x]',
      ...Array.from({ length: count }, (_, i) => `a${i + 1}: &a${i + 1} ${body(`*a${i}`)}`),
    ].join('\n');

  test.each([
    [
      'aliases that multiply',
      chain(12, (alias) => `[${Array(10).fill(alias).join(',')}]`),
      'Too many values',
    ],
    ['aliases that nest', chain(100, (alias) => `[${alias}]`), 'Nested too deeply'],
    ['an alias inside itself', 'a: &a [*a]', 'Invalid YAML'],
    ['deep brackets', '['.repeat(100_000), 'Nested too deeply'],
    ['millions of items', `[${'1,'.repeat(5_000_001)}]`, 'Too many values'],
    [
      'a quote left open in a huge file',
      `a:\n b: "x\n${` c: ${'x'.repeat(100)}\n`.repeat(200_000)}`,
      'Invalid YAML',
    ],
  ])('refuses %s', (_, text, summary) => {
    expect(parse(text).faults.map((fault) => fault.summary)).toEqual([summary]);
  });
});

describe('literals in strings', () => {
  const literal = (text) => literalIn(scalar(text, NOWHERE));

  test('mean what they mean to Python', async () => {
    const texts = [
      `['a', "b",]`,
      `{'a': True, "b": None, 'c': [1, -2.5, 1e3, 0x10, (1, 2)],}`,
      String.raw`['it\'s', "a\nb\tc", '\x41\u00e9\101\U0001F600', '\d', r'\n', u'é']`,
      `['''a 'b'\nc''', "x" 'y', '', "#"] # comment`,
    ];
    const script =
      'import ast,json,sys; print(json.dumps([ast.literal_eval(t) for t in json.load(sys.stdin)]))';
    const expected = await runPython(['-W', 'ignore', '-c', script], {
      input: JSON.stringify(texts),
    });
    expect(texts.map((text) => toPlain(literal(text)))).toEqual(JSON.parse(expected));
  });

  test('may be any JSON', () => {
    const roundTrips = (value) => {
      const text = JSON.stringify([value]);
      expect(JSON.stringify(toPlain(literal(text)))).toBe(text);
    };
    fc.assert(fc.property(fc.jsonValue({ maxDepth: 4 }), roundTrips), { seed: 1, numRuns: 300 });
  });

  test.each(['[a]', '["a" 1]', '{"a"}', '["a"', '["a]', '[] x', '['.repeat(100)])(
    'refuse %s',
    (text) => {
      expect(literal(text).kind).toBe('malformed');
    },
  );
});
