import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { Sealer } from '../../src/store/records/sealer.ts';
import { scratchDirectory } from '../support/scratch.ts';

const REFERENCE = { sdb: 'sdb://env/TOKEN', path: [] };
const SPEC = {
  name: 'web1',
  settings: {
    metadata: { password: 'in-the-map', token: 'from-sdb', empty: '' },
    tags: ['from-sdb'],
  },
  secrets: [{ value: 'in-the-map' }, { value: 'from-sdb', reference: REFERENCE }],
};

const newKeyFile = () => join(scratchDirectory(), 'state', 'seal.key');
const resolving = (value) => ({ resolveSecret: () => value, vaultProblems: new Map() });

it('stores no secret, and gives the spec back to a process with the same key and files', () => {
  const keyFile = newKeyFile();
  const stored = JSON.stringify(new Sealer(keyFile).protect(SPEC));
  expect(stored).not.toMatch(/in-the-map|from-sdb/);
  expect(statSync(keyFile).mode & 0o777).toBe(0o600);
  expect(new Sealer(keyFile).reveal(JSON.parse(stored), resolving('from-sdb'))).toEqual(SPEC);
});

it('names what a worker lacks', () => {
  const keyFile = newKeyFile();
  const stored = new Sealer(keyFile).protect(SPEC);
  expect(() => new Sealer(newKeyFile()).reveal(stored, resolving('from-sdb'))).toThrow(/seal\.key/);
  expect(() => new Sealer(keyFile).reveal(stored, resolving(undefined))).toThrow(
    /sdb:\/\/env\/TOKEN/,
  );
});
