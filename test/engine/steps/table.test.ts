/** A row in the table is all that the schedule and the executor need to know of a new step. */
import { expect, onTestFinished, test } from 'vitest';
import { StepFailure } from '../../../src/engine/machine/errors.ts';
import { STEPS } from '../../../src/engine/steps/table.ts';
import { sleep } from '../../simulation/clock.ts';
import { inStory } from '../support.ts';

const MAP = { db: {}, web: { requires: ['db'] } };

/** Adds a step that creates end with, until the test is over. */
function addProbe(run) {
  STEPS.push({
    name: 'probe',
    appliesTo: ({ order }) => order.goal === 'create',
    waitsFor: [],
    run,
  });
  onTestFinished(() => void STEPS.pop());
}

test('a machine ends after its last step, and those that require it wait for that', () =>
  inStory(async (site) => {
    const probed = [];
    addProbe(async ({ lock: { report } }) => {
      await sleep(60_000);
      const { status, outcome } = report.progress;
      probed.push([outcome.machine.name, status, site.instances()]);
    });

    const { machines } = await site.create(MAP);
    expect(probed).toEqual([
      ['db', 'waiting', ['db']],
      ['web', 'waiting', ['db', 'web']],
    ]);
    for (const machine of machines) {
      expect(machine).toMatchObject({ status: 'created', stepsDone: ['instance', 'probe'] });
      expect(machine.machine.state).toBe('running');
      expect(machine).not.toHaveProperty('outcome');
    }
  }));

test('a later step that fails takes back the outcome of the earlier ones', () =>
  inStory(async (site) => {
    addProbe(() => Promise.reject(new StepFailure({ kind: 'invalid', message: 'Not ready.' })));

    const { machines } = await site.create(MAP);
    expect(machines).toMatchObject([
      { status: 'failed', failure: { message: 'Not ready.' } },
      { status: 'skipped', stepsDone: ['skip'] },
    ]);
    expect(machines[0]).not.toHaveProperty('outcome');
    expect(site.instances()).toEqual(['db']);
  }));
