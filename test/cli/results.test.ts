import { expect, it } from 'vitest';
import { destroyPlanText } from '../../src/cli/salt/plan-text.ts';
import { destroyResult, mapResult, profileResult } from '../../src/engine/salt-results.ts';
import { cloudMachine, runMachine, target } from './machines.ts';

it('gives every machine that fell short an Error with its cause', () => {
  const failure = (message) => ({ failure: { kind: 'invalid', message } });
  const result = mapResult([
    runMachine('a', 'failed', failure('No such size.')),
    runMachine('b', 'skipped', failure('It requires a.')),
    runMachine('c', 'cancelled', { reason: 'A newer run took over.' }),
  ]);
  expect(result).toEqual({
    a: { Error: 'No such size.' },
    b: { Error: 'It requires a.' },
    c: { Error: 'A newer run took over.' },
  });
});

it('never calls a stopped machine running', () => {
  const stopped = runMachine('a', 'existing', { machine: cloudMachine('a', { state: 'stopped' }) });
  expect(mapResult([stopped])).toEqual({ a: { Message: 'Already exists, in state stopped.' } });
  expect(profileResult([stopped])).toEqual({
    a: { Error: 'a already exists under gce:gce, in state stopped' },
  });
});

it('groups by provider, whatever the aliases are called', () => {
  const targets = [
    target('a', 'constructor'),
    target('b', '__proto__'),
    target('c', 'constructor'),
  ];
  const machines = targets.map((one) => runMachine(one.name, 'destroyed', { target: one }));
  expect(JSON.stringify(destroyResult(machines))).toBe(
    '{"constructor":{"gce":{"a":true,"c":true}},"__proto__":{"gce":{"b":true}}}',
  );

  const actions = targets.map((one) => ({
    action: 'destroy',
    loses: [],
    keeps: [],
    notes: [],
    ...one,
  }));
  expect(destroyPlanText({ actions }).split('\n').slice(1)).toEqual([
    '  constructor:',
    '    gce:',
    '      a',
    '      c',
    '  __proto__:',
    '    gce:',
    '      b',
    '',
  ]);
});
