import fc from 'fast-check';
import { expect, test } from 'vitest';
import { tagMatcher } from '../../src/base/glob.ts';
import { runPython } from '../support/python.ts';

test.each([
  ['*', 'salt/cloud/web1/created', true],
  ['salt/*/created', 'salt/cloud/web1/created', true],
  ['salt/cloud/web?/*', 'salt/cloud/web1/created', true],
  ['salt/cloud/web?/*', 'salt/cloud/web10/created', false],
  ['salt/cloud/web[1-3]/*', 'salt/cloud/web2/created', true],
  ['salt/cloud/web[!1-3]/*', 'salt/cloud/web2/created', false],
  ['salt/cloud', 'salt/cloud/web1/created', false],
  ['SALT/*', 'salt/cloud', false],
  ['a.c', 'abc', false],
  ['a[', 'a[', true],
  ['', '', true],
])('%j against %j is %s', (glob, tag, expected) => {
  expect(tagMatcher(glob)(tag)).toBe(expected);
});

test("it agrees with Python's fnmatch", async () => {
  const characters = ['a', 'b', 'c', '/', '-', ']', '[', '\\', '^', '😀'];
  const pieces = fc.constantFrom(...characters, '*', '*', '*', '?', '[', '[!', ']', '[a-c]');
  const pair = fc.tuple(
    fc.string({ unit: pieces, maxLength: 6 }),
    fc.string({ unit: fc.constantFrom(...characters), maxLength: 4 }),
  );
  const pairs = fc.sample(pair, { seed: 2, numRuns: 20_000 });
  const script = `import fnmatch, json, sys
print(json.dumps([fnmatch.fnmatchcase(tag, glob) for glob, tag in json.load(sys.stdin.buffer)]))`;
  const expected = JSON.parse(await runPython(['-c', script], { input: JSON.stringify(pairs) }));

  expect(expected.filter(Boolean).length).toBeGreaterThan(1000);
  expect(pairs.filter(([glob, tag], n) => tagMatcher(glob)(tag) !== expected[n])).toEqual([]);
});

test('globs that would stall a regular expression get their answer', () => {
  expect(tagMatcher(`${'*a'.repeat(500)}b`)('a'.repeat(5000))).toBe(false);
  expect(tagMatcher('['.repeat(200_000))('[')).toBe(false);
  expect(tagMatcher('*'.repeat(200_000))('salt/cloud')).toBe(true);
});
