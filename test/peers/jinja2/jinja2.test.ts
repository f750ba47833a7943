import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { render, textOf } from '../../jinja/support.ts';
import { textsFromJinja2 } from './support.ts';

/** One template a line, with ⏎ for a line break. */
function templatesIn(name) {
  const lines = readFileSync(new URL(name, import.meta.url), 'utf8')
    .trimEnd()
    .split('\n');
  return lines.map((line) => line.replaceAll('⏎', '\n'));
}

describe('a table of templates', () => {
  const accepted = templatesIn('accepted.txt');
  const refused = templatesIn('refused.txt');
  const options = {
    variables: {
      zones: ['eu-a', 'eu-b', 'us-c'],
      vm: { size: 'small', disks: [{ gb: 10 }], note: null },
      vms: [
        { name: 'w1', role: 'web', cpus: 4 },
        { name: 'd1', role: 'db', cpus: 8 },
        { name: 'w2', role: 'web', cpus: 2 },
      ],
    },
    files: {
      'vm.yml': '{% set inner = 1 %}- vm-{{ z }}\n',
      'lib.jinja':
        "{% set stage = 'prod' %}{% set _hidden = 1 %}{% macro name(n) %}{{ stage }}-{{ n }}{% endmacro %}text\n",
      'sees.jinja': '{% set sees = z is defined %}',
    },
  };
  let peer;

  beforeAll(async () => {
    const sources = [...accepted, ...refused];
    const texts = await textsFromJinja2(sources, options);
    peer = new Map(sources.map((source, index) => [source, texts[index]]));
  });

  test.each(accepted)('renders as in Jinja2: %s', (source) => {
    expect(peer.get(source)).not.toBeNull();
    const { text, diagnostic } = render(source, options);
    expect(diagnostic ?? text).toBe(peer.get(source));
  });

  test.each(refused)('is refused as in Jinja2: %s', (source) => {
    expect(peer.get(source)).toBeNull();
    expect(render(source, options).diagnostic).toMatchObject({ at: { file: 'map.yml', line: 1 } });
  });
});

describe('generated expressions give what Jinja2 gives, or fail where it fails', () => {
  const oneOf = (...choices) => fc.constantFrom(...choices);
  const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(''));
  const text = (constant) => fc.constant(constant);
  const small = fc.integer({ min: -12, max: 12 }).map(String);
  const float = fc
    .oneof(
      fc.double({ noNaN: true, min: -1e300, max: 1e300 }),
      fc.integer({ min: -9999, max: 9999 }).map((n) => n / 8),
      fc.integer({ min: -999999, max: 999999 }).map((n) => n / 1000),
    )
    .map((value) => value.toExponential());
  const number = fc.oneof(
    small,
    fc.bigInt({ min: -(10n ** 22n), max: 10n ** 22n }).map(String),
    float,
  );
  const operand = fc.oneof({ arbitrary: number, weight: 5 }, oneOf("'ab'", 'true'));
  const width = oneOf('', '1', '4', '8', '13');
  const precision = oneOf('', '', '', '.0', '.1', '.2', '.17');

  const { expression } = fc.letrec((tie) => ({
    expression: fc.oneof(
      { maxDepth: 3 },
      fc.oneof({ arbitrary: small, weight: 6 }, oneOf('0.5', '-2.25', '0.1', 'true', "'a'", '[1]')),
      joined(
        tie('expression'),
        oneOf(' + ', ' - ', ' * ', ' / ', ' // ', ' % '),
        tie('expression'),
      ),
      joined(
        tie('expression'),
        oneOf(' ~ ', ' < ', ' >= ', ' == ', ' and ', ' or '),
        tie('expression'),
      ),
      joined(
        oneOf('(', '(not ', '-('),
        tie('expression'),
        oneOf(')', ')|int', ')|abs', ')|string'),
      ),
    ),
  }));
  const bound = fc.oneof(text(''), small);

  test.each(
    Object.entries({
      'str.format': joined(
        text("'{:"),
        oneOf('', '', '<', '>', '*^', '0='),
        oneOf('', '', '+', ' '),
        oneOf('', '', '#'),
        oneOf('', '0'),
        width,
        oneOf('', '', ',', '_'),
        precision,
        oneOf('', '', ...'ddxXbofeEgG%s'.split('')),
        text("}'.format("),
        operand,
        text(')'),
      ),
      'the % operator': joined(
        text("'%"),
        fc.subarray('-+ #0'.split('')).map((flags) => flags.join('')),
        width,
        precision,
        oneOf(...'ddixXofeEgGsr'.split('')),
        text("' % "),
        operand,
      ),
      rounding: joined(number, text('|round('), small, text(')')),
      'float arithmetic': joined(float, oneOf(' + ', ' // ', ' % '), fc.oneof(small, float)),
      operators: expression,
      slices: joined(
        oneOf("'abcdefg'[", '[1, 2, 3]['),
        bound,
        text(':'),
        bound,
        text(':'),
        bound,
        text(']'),
      ),
    }),
  )('%s', async (_name, arbitrary) => {
    const sources = fc
      .sample(arbitrary, { seed: 20, numRuns: 1500 })
      .map((code) => `{{ ${code} }}`);
    const expected = await textsFromJinja2(sources);
    const results = sources.map((source, index) => ({
      source,
      ours: textOf(source),
      jinja2: expected[index],
    }));
    expect(results.filter(({ ours, jinja2 }) => ours !== jinja2).slice(0, 10)).toEqual([]);
    expect(expected.filter((result) => result !== null).length).toBeGreaterThan(500);
  });
});
