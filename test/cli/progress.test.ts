import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { noPaint } from '../../src/cli/render/paint.ts';
import { renderFrame } from '../../src/cli/render/progress/frame.ts';
import { errorsOf, renderTable, warningsOf } from '../../src/cli/render/progress/summary.ts';
import { formatDuration } from '../../src/cli/render/text.ts';
import { cloudMachine, runMachine } from './machines.ts';

const frame = (machines, columns = 80, rows = 24) =>
  renderFrame(machines, { startedAt: 0, now: 4200 }, { columns, rows, paint: noPaint });
const working = (name, activity) => runMachine(name, 'working', { activity, startedAt: 1000 });
const failed = (name, message) => runMachine(name, 'failed', { failure: { message } });
const created = (name, fields = {}) =>
  runMachine(name, 'created', {
    machine: cloudMachine(name),
    startedAt: 0,
    endedAt: 2500,
    ...fields,
  });

describe('the live view', () => {
  it("shows the counts, the time and each machine's step", () => {
    expect(frame([created('vpn1'), working('vpn2', 'reserving address')])).toEqual([
      '██████████░░░░░░░░░░ 1/2 in 4.2s',
      '1 created, 1 working',
      'vpn1    2.5s  created, 203.0.113.7',
      'vpn2    3.2s  reserving address',
    ]);
  });

  it('puts failures and work in hand before the rest of a thousand machines', () => {
    const machines = Array.from({ length: 999 }, (_, n) =>
      n < 400 ? created(`m${n}`) : working(`m${n}`, 'creating'),
    );
    expect(frame([...machines, failed('last', 'No such size.')], 80, 7).slice(1)).toEqual([
      '400 created, 1 failed, 599 working',
      'last          failed: No such size.',
      'm400    3.2s  creating',
      'm401    3.2s  creating',
      'and 997 more: 597 creating',
    ]);
  });

  it('fits any window, whatever the machines have to say', () => {
    const name = fc.stringMatching(/^[a-z]{1,63}$/);
    const text = fc.string({ unit: 'binary-ascii', maxLength: 200, size: 'max' });
    const machine = fc
      .tuple(fc.constantFrom(working, failed), name, text)
      .map(([make, ...args]) => make(...args));
    const machines = fc.array(machine, { maxLength: 40, size: 'max' });
    const size = fc.integer({ min: 2, max: 90 });
    fc.assert(
      fc.property(machines, size, size, (all, columns, rows) => {
        const lines = frame(all, columns, rows);
        expect(lines.length).toBeLessThan(rows);
        expect(lines.filter((line) => line.length >= columns || /\p{Cc}/u.test(line))).toEqual([]);
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});

describe('the summary', () => {
  const machines = [created('vpn1'), failed('vpn2', 'No such size.')];

  it('lists addresses, and gives up the lesser columns in a narrow window', () => {
    expect(renderTable(machines, 80, noPaint)).toEqual([
      'NAME  STATUS   LOCATION        PUBLIC IP    PRIVATE IP  TIME',
      'vpn1  created  europe-west4-a  203.0.113.7  10.164.0.2  2.5s',
      'vpn2  failed',
    ]);
    expect(renderTable(machines, 30, noPaint)[1]).toBe('vpn1  created  203.0.113.7');
  });

  it('tells a shared problem once', () => {
    const many = Array.from({ length: 12 }, (_, n) => failed(`m${n}`, 'Out of CPUs.'));
    expect(errorsOf([...many, ...machines])).toEqual([
      'm0, m1, m2, m3, m4, m5, m6, m7, m8, m9 and 2 more: Out of CPUs.',
      'vpn2: No such size.',
    ]);
  });

  it('tells of warnings and unused addresses', () => {
    const entry = created('a', { warnings: ['Old image.'], unusedAddresses: ['us-east1/door'] });
    expect(warningsOf([entry])).toEqual([
      'a: Old image.',
      'a: The address us-east1/door is reserved and unused, and may be billed.',
    ]);
  });
});

it('writes durations in seconds, then in minutes', () => {
  expect([0, 59_940, 59_960, 754_000].map(formatDuration)).toEqual([
    '0.0s',
    '59.9s',
    '1m00s',
    '12m34s',
  ]);
});
