import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { coversMap } from '../../../src/base/scope.ts';
import { findDroppedKeys } from '../../../src/server/kubernetes/dropped-keys.ts';
import { mapIdOf } from '../../../src/server/kubernetes/map-id.ts';
import { readSpec } from '../../../src/server/kubernetes/spec.ts';
import { load } from '../../config/support.ts';

const isLabel = (text) => /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(text);
const isName = (text) => /^[a-z\d]([a-z\d-]*[a-z\d])?$/.test(text);
const detailsOf = (diagnostics) => diagnostics.map(({ detail }) => detail);

describe('the map id', () => {
  test('is readable, and stays as machines carry it', () => {
    expect(mapIdOf({ namespace: 'shop', name: 'web.eu' })).toBe('k8s_shop_web_eu');
    expect(mapIdOf({ namespace: 'n'.repeat(63), name: 'm'.repeat(253) })).toMatchInlineSnapshot(
      `"k8s_nnnnnnnnnnnn-j7skbk7zv3ht4qan-_mmmmmmmmmm__p7e3ua1q7sprwrg5"`,
    );
  });

  test("is no other resource's, even for names that are cut from an id", () => {
    // Few pieces make near misses likely, and the long ones straddle the lengths that are cut.
    const pieces = fc.constantFrom('a', 'b', '-', '.', 'a'.repeat(9), 'a'.repeat(27));
    const text = fc.array(pieces, { minLength: 1, maxLength: 6 }).map((some) => some.join(''));
    const drawn = fc.sample(fc.tuple(text, text), { seed: 20, numRuns: 5000 });
    const forged = drawn.flatMap(([namespace, name]) => {
      const [, first, ...rest] = mapIdOf({ namespace, name }).split('_');
      const namespaces = [namespace, first, first.replace(/-$/, '')];
      const names = [name, rest.join('.'), rest.filter(Boolean).join('.'), rest.join('-')];
      return namespaces.flatMap((one) => names.map((other) => `${one}/${other}`));
    });
    const resources = [...new Set(forged)]
      .map((one) => one.split('/'))
      .filter(([namespace, name]) => isLabel(namespace) && name.split('.').every(isName));
    const ids = resources.map(([namespace, name]) => mapIdOf({ namespace, name }));

    expect(ids.length).toBeGreaterThan(2000);
    expect(new Set(ids).size).toBe(ids.length);
    expect(ids.filter((id) => !/^[a-z\d_-]{1,63}$/.test(id))).toEqual([]);
    const prefixes = new Set(ids.map((id) => id.split('_')[1]));
    expect(prefixes.size).toBe(new Set(resources.map(([namespace]) => namespace)).size);
    expect(ids.map((id) => coversMap({ maps: ['k8s_a_*'] }, id))).toEqual(
      resources.map(([namespace]) => namespace === 'a'),
    );
  });
});

describe('a spec', () => {
  const window = { hours: '22:00-02:30', days: ['sat'], timezone: 'UTC' };
  const common = { interval: 5, update: true, replace: true, prune: true, batch: '25%', window };

  test.each([
    [{}, {}],
    [
      { ...common, maxDestroy: 0, heal: { after: 30, anyTime: true } },
      { ...common, max_destroy: 0, heal: { after: 30, any_time: true } },
    ],
  ])('gives the settings that the main file would: %j', (spec, entry) => {
    const [held] = load({ cloud: JSON.stringify({ reconcile: { shop: entry } }) }).main.reconcile;
    const { settings, ...rest } = readSpec('shop', { map: {}, ...spec });
    expect({ ...settings, at: held.at, spelling: undefined }).toEqual(held);
    expect(rest).toEqual({
      map: {},
      isSuspended: false,
      destroys: false,
      errors: [],
      mapErrors: [],
    });
  });

  test.each([
    [{ map: undefined }, '"map" must be a mapping'],
    [{ map: ['web1'] }, '"map" must be a mapping'],
    [{ prune: true }, 'it needs "maxDestroy"'],
    [{ max_destroy: 1 }, 'Did you mean "maxDestroy"?'],
    [{ heal: { after: 1, any_time: true } }, 'Did you mean "anyTime"?'],
    [{ suspended: true }, 'Did you mean "suspend"?'],
    [{ emulated: true }, 'Did you mean "emulate"?'],
    [{ emulate: 'maybe' }, '"emulate" must be'],
    [{ interval: 0 }, '"interval" must be above 0'],
    [{ deletionPolicy: 'Delete' }, 'must be Retain or Destroy'],
  ])('is refused in its own spelling: %j', (spec, detail) => {
    const { errors, mapErrors, destroys } = readSpec('shop', { map: {}, ...spec });
    expect(detailsOf([...errors, ...mapErrors])).toEqual([expect.stringContaining(detail)]);
    expect(destroys).toBe(false);
  });

  test('hands on no map that is too deep to be compared', () => {
    const deep = JSON.parse(`${'{"a":'.repeat(9000)}1${'}'.repeat(9000)}`);
    const { map, mapErrors } = readSpec('shop', { map: deep });
    expect(detailsOf(mapErrors)).toEqual(['Values may nest 64 levels deep.']);
    expect(map).toEqual({});
  });

  test('that is too large to be read still says Destroy', () => {
    const spec = { map: {}, deletionPolicy: 'Destroy', window: { days: Array(5000).fill('x') } };
    expect(readSpec('shop', spec)).toMatchObject({
      destroys: true,
      errors: [{ summary: 'Too large' }],
    });
  });
});

test.each([
  [{ web: ['web1', { web2: {} }], db: 'db1', idle: [], playbooks: [{ a: 1, b: 2 }] }, 0],
  ['web: {web1: , web2: }', 0],
  [{ web: { web2: {} } }, 1],
  [{ web: ['web1', {}] }, 1],
  [{ web: [{ web1: {}, web2: {} }] }, 1],
])('the map %j has %i shapes that could lose a machine', (map, count) => {
  expect(findDroppedKeys({ metadata: {} }, map)).toHaveLength(count);
});

describe("the main file's namespaces", () => {
  const read = (namespaces) => load({ cloud: `kubernetes:\n  namespaces: ${namespaces}\n` });

  test('have their profiles', () => {
    const configuration = read('{shop: {profiles: [web*, db]}, 2027: {profiles: web}}');
    expect(configuration.diagnostics('main')).toEqual([]);
    expect(Object.fromEntries(configuration.main.kubernetes.namespaces)).toEqual({
      shop: { profiles: ['web*', 'db'] },
      2027: { profiles: ['web'] },
    });
  });

  test('are not sought in an sdb store that has the name of the key', () => {
    expect(load({ cloud: 'kubernetes: {driver: env}' }).diagnostics('main')).toEqual([]);
  });

  test.each([
    ['{shop: }', 'needs "profiles"'],
    ['{shop: {profiles: []}}', 'needs "profiles"'],
    ['{shop: {profile: [web]}}', 'Did you mean "profiles"?'],
    ['{"team-*": {profiles: [web]}}', 'Name each one in full'],
    ['[shop]', 'must be a mapping'],
  ])('grant nothing by mistake: %s', (namespaces, detail) => {
    const configuration = read(namespaces);
    expect(detailsOf(configuration.diagnostics('main'))).toEqual([expect.stringContaining(detail)]);
    expect(configuration.main.kubernetes.namespaces.size).toBe(0);
  });
});
