import { readFileSync } from 'node:fs';
import { stripVTControlCharacters, styleText } from 'node:util';
import { describe, expect, it } from 'vitest';
import { json, yaml } from '../../src/cli/render/outputters/index.ts';
import { nested } from '../../src/cli/render/outputters/nested.ts';
import { pprint, raw, txt } from '../../src/cli/render/outputters/python.ts';
import { noPaint } from '../../src/cli/render/paint.ts';
import { runPython } from '../support/python.ts';
import { hasSharedData, sharedPath } from '../support/shared.ts';

const recorded = (name) => readFileSync(sharedPath('salt-output', name), 'utf8');

describe.skipIf(!hasSharedData)("against salt-cloud's recorded output", () => {
  it.each(['query.json', 'map-create.json', 'full-query.json'])('json reproduces %s', (name) => {
    expect(json.render(JSON.parse(recorded(name)), noPaint)).toBe(recorded(name));
  });

  it('yaml reproduces a query', () => {
    expect(yaml.render(JSON.parse(recorded('query.json')), noPaint)).toBe(recorded('query.yaml'));
  });

  it('nested reproduces a query', () => {
    expect(nested.render(JSON.parse(recorded('query.json')), noPaint)).toBe(recorded('query.txt'));
  });

  it('nested reproduces full nodes, apart from what differs between two recordings', () => {
    const steady = (text) => text.replaceAll(/\S{11}=$/gm, 'fingerprint').replaceAll(/\d+/g, '0');
    const text = nested.render(JSON.parse(recorded('map-create.json')), noPaint);
    expect(steady(text)).toBe(steady(recorded('map-create.txt')));
  });
});

describe('against Python', () => {
  const texts = ["it's", `'both' "kinds"`, 'a\\b,\n\t\0', 'é\u00A0\u200B😀', ''];
  const node = { state: 'running', ips: ['203.0.113.1', '203.0.113.2'], extra: {}, none: [] };
  const result = { z: { texts, other: [true, null, 1.5] }, a: { web1: node, web2: [node, node] } };
  const python = (expression) =>
    runPython(
      ['-c', `import json, pprint, sys; data = json.load(sys.stdin); print(${expression})`],
      {
        input: JSON.stringify(result),
      },
    ).then(String);

  it.each([-1, 0, 2])('json has its layout at indent %i', async (indent) => {
    const options = `ensure_ascii=False, indent=${indent < 0 ? 'None' : indent}`;
    expect(json.render(result, noPaint, indent)).toBe(await python(`json.dumps(data, ${options})`));
  });

  it('raw and pprint have its notation', async () => {
    expect(raw.render(result, noPaint)).toBe(await python('data'));
    expect(pprint.render(result, noPaint)).toBe(await python('pprint.pformat(data)'));
  });
});

it('txt repeats the key for each line of a text', () => {
  expect(txt.render({ a: 'one\ntwo', b: [true] }, noPaint)).toBe('a: one\na: two\nb: [True]\n');
});

describe('yaml', () => {
  it('takes an indent, and flows when that is negative', () => {
    const result = { a: { b: [1] } };
    expect(yaml.render(result, noPaint, 4)).toBe('a:\n    b:\n    - 1\n');
    expect(yaml.render(result, noPaint, -1)).toBe('{a: {b: [1]}}\n');
  });

  it('sorts keys at every level, and repeats a shared value', () => {
    const shared = { z: 1, y2: [], gone: undefined };
    const text = yaml.render({ b: [shared], a: shared }, noPaint);
    expect(text).toBe('a:\n  y2: []\n  z: 1\nb:\n- y2: []\n  z: 1\n');
  });

  it('is read back unchanged by PyYAML', async () => {
    const texts = ['no', 'on', '~', '', '0644', '1:30', '1_000', '1.10', '=', '<<', '2020-01-01'];
    texts.push('2026-12-25T04:21:52.716-08:00', '- a: b #c', '#!/bin/sh\n  ls\n\n', 'é\u0085\0');
    const keys = Object.fromEntries(texts.map((text) => [text, null]));
    const result = { texts, keys, other: [true, 1.5, {}] };
    const script =
      'import json, sys, yaml; json.dump(yaml.safe_load(sys.stdin.buffer), sys.stdout)';
    const read = await runPython(['-c', script], { input: yaml.render(result, noPaint) });
    expect(JSON.parse(read)).toEqual(result);
  });
});

describe('nested', () => {
  const lines = (result) => nested.render(result, noPaint).split('\n').slice(0, -1);

  it('prints nothing for an empty result, string or list, and dashes for an empty mapping', () => {
    expect(lines({})).toEqual([]);
    expect(lines({ c: {}, b: [], a: '' })).toEqual(['a:', 'b:', 'c:', '    ----------']);
  });

  it("spells scalars in Python's way and keeps the lines of a string", () => {
    expect(lines({ a: [true, null, 1.5, 'one\ntwo\n', [false]] })).toEqual([
      'a:',
      '    - True',
      '    - None',
      '    - 1.5',
      '    - one',
      '      two',
      '    |_',
      '      - False',
    ]);
  });

  it('colours keys, strings and other scalars without changing the text', () => {
    const paint = (colour, text) => styleText(colour, text, { validateStream: false });
    const result = { name: 'web', up: true };
    const text = nested.render(result, paint);
    expect(text).toContain(paint('cyan', 'name'));
    expect(text).toContain(paint('green', 'web'));
    expect(text).toContain(paint('yellow', 'True'));
    expect(stripVTControlCharacters(text)).toBe(nested.render(result, noPaint));
  });
});

it('lets no outputter pass on what a machine has written to drive the terminal', () => {
  const result = { console: 'a\x1b[2J\x9b2J\x07b' };
  for (const outputter of [nested, json, yaml, txt, raw, pprint]) {
    expect(outputter.render(result, noPaint)).not.toMatch(/[^\P{Cc}\n]/u);
  }
  expect(JSON.parse(json.render(result, noPaint))).toEqual(result);
});
