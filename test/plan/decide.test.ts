import { expect, test } from 'vitest';
import { Redactor } from '../../src/engine/machine/redactor.ts';
import { decide, UNKNOWN } from '../../src/plan/drift.ts';
import { wavesOf } from '../../src/plan/order.ts';

const LABEL = { field: 'labels.role', wanted: 'a', found: 'b', remedy: 'in-place' };
const IMAGE = { field: 'image', wanted: 'a', found: 'b', remedy: 'replace' };
const BOTH = { update: true, replace: true };

const standing = (found) => ({
  kind: 'keep',
  spec: { mapId: 'prod' },
  found: { managed: true, mapId: 'prod', state: 'running', ...found },
});

test.each([
  [[], BOTH, 'keep', undefined],
  [[LABEL], {}, 'keep', 'update'],
  [[LABEL], { replace: true }, 'keep', 'update'],
  [[LABEL], BOTH, 'update', undefined],
  [[IMAGE], { update: true }, 'keep', 'replace'],
  [[LABEL, IMAGE], { update: true }, 'update', 'replace'],
  [[LABEL, IMAGE], { replace: true }, 'replace', undefined],
  [[{ ...IMAGE, wanted: UNKNOWN }], BOTH, 'keep', undefined],
])('drift %j with %j gives %s', (drift, allowed, kind, needs) => {
  const action = decide(standing(), { drift }, allowed);
  expect([action.kind, action.needs]).toEqual([kind, needs]);
});

test.each([{ managed: false, mapId: undefined }, { mapId: 'other' }])(
  'a machine that is %j is reported and left alone',
  (found) => {
    const comparison = { drift: [LABEL, IMAGE], isPreempted: true };
    const action = decide(standing(found), comparison, { ...BOTH, start: true });
    expect(action).toMatchObject({ kind: 'keep', drift: [LABEL, IMAGE] });
    expect(action.reason).toContain('left alone');
  },
);

test('a failed comparison is never taken for no drift', () => {
  const failure = { kind: 'denied', message: 'No.' };
  expect(decide(standing(), { failure }, {})).toMatchObject({ kind: 'keep', uncompared: failure });
  expect(decide(standing(), { failure }, BOTH)).toMatchObject({ kind: 'blocked', failure });
});

test.each([
  ['metadata.db-password', 'new', 'old', '[redacted]'],
  ['metadata.url', 'x?k=from-sdb-1', 'x?k=older', '[redacted]'],
  ['net0.bridge', 'vmbr1', 'vmbr0', '[redacted]'],
  ['metadata.gone', null, 'old', null],
])('%s shows neither its value nor its old one', (field, wanted, found, shown) => {
  const redactor = new Redactor({
    listSecrets: () => ['from-sdb-1'],
    listSecretPlaces: () => [{ path: ['net0'], except: [] }],
  });
  const difference = redactor.difference({ field, wanted, found, remedy: 'in-place' }, {});
  expect(difference).toMatchObject({ wanted: shown, found: '[redacted]' });
});

test('a wave follows the longest chain, however long', () => {
  const chain = Array.from({ length: 10_000 }, (_, n) => [`m${n}`, [`m${n - 1}`]]);
  const waves = wavesOf(new Map([['last', ['m0', 'm9999']], ...chain]));
  expect([waves.get('m0'), waves.get('last')]).toEqual([1, 10_001]);
});
