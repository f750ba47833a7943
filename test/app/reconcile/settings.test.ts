import { expect, test } from 'vitest';
import { loadConfiguration } from '../../../src/config/load.ts';
import { selectReconciled } from '../../../src/config/reconciled.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { gce } from '../../simulation/gce.ts';
import { scratchDirectory } from '../../support/scratch.ts';

function load(reconcile) {
  const map = 'node: {web: {location: europe-west4-a}}';
  const files = { ...gce.files, 'maps/web.yml': map, cloud: `reconcile: ${reconcile}` };
  const directory = scratchDirectory(files);
  return loadConfiguration({ directory, env: {}, cwd: directory, dialects });
}

test('a name alone asks for no update and no pruning', () => {
  expect(load('{web: }').main.reconcile).toMatchObject([
    { name: 'web', interval: 60, update: false, prune: false },
  ]);
});

test.each([
  ['[web]', /must map names/],
  ['{web: 30}', /must be a mapping/],
  ['{web: {interval: 0}}', /above 0/],
  ['{web: {intervall: 5}}', /Did you mean "interval"/],
  ['{web: {replace: true}}', /never replaces/],
  ['{web: {prune: true}}', /needs "max_destroy"/],
  ['{web: {prune: true, max_destroy: -1}}', /0 or more/],
  ['{web: {prune: true, max_destroy: 1}}', /cloudctl-map: ID/],
  ['{web: , web.yml: }', /are both .*web.yml/],
  ['{webb: }', /Did you mean "web"/],
])('%s is an error', (reconcile, detail) => {
  const configuration = load(reconcile);
  const [map] = configuration.main.reconcile;
  const found = map
    ? selectReconciled(configuration, map).diagnostics
    : configuration.diagnostics('main');
  expect(found).toMatchObject([{ severity: 'error', detail: expect.stringMatching(detail) }]);
});
