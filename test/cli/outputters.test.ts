import { readFileSync } from 'node:fs';
import { stripVTControlCharacters, styleText } from 'node:util';
import { describe, expect, it } from 'vitest';
import { json } from '../../src/cli/outputters/json.ts';
import { nested } from '../../src/cli/outputters/nested.ts';
import { noPaint } from '../../src/cli/paint.ts';
import { hasSharedData, sharedPath } from '../support/shared.ts';

const recorded = (name) => readFileSync(sharedPath('salt-output', name), 'utf8');

describe.skipIf(!hasSharedData)("against salt-cloud's recorded output", () => {
  it.each(['query.json', 'map-create.json', 'full-query.json'])('json reproduces %s', (name) => {
    expect(json.render(JSON.parse(recorded(name)), noPaint)).toBe(recorded(name));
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
