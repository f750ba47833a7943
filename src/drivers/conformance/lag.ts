/** These checks act at once after a write, while a cloud's reads may still miss it. */
import assert from 'node:assert/strict';
import { z } from 'zod';
import type { Machine } from '../contract/driver.ts';
import { assertOnly } from './checks.ts';
import { RepeatableWrite } from './request.ts';
import { refOf, type Trial } from './trial.ts';

export const LAG_CHECKS: Record<string, (trial: Trial) => Promise<void>> = {
  async 'destroys a machine that reads may not show yet'(trial) {
    await trial.inHaste(async () => trial.destroy(refOf(await trial.create())));
    assert.ok(!(await trial.find()), 'destroy resolved, and the new machine is still there.');
  },

  async 'never says that a new machine is gone, if it has isGone'(trial) {
    if (!(await trial.open()).isGone) return;
    const machine = await trial.inHaste(async () => {
      const created = await trial.create();
      const ref = { ...refOf(created), incarnation: created.incarnation ?? created.id };
      const isGone = await trial.ask('isGone', z.boolean(), async (one) => one.isGone?.(ref));
      assert.ok(!isGone, 'isGone is true of a machine that has just been made.');
      return created;
    });
    await assertOnly(trial, machine);
  },

  async 'tells the host what a write has changed, if its reads lag'(trial) {
    if (!(await trial.open()).readLagMs) return;
    const seen: Machine[] = [];
    const host = { ...trial.host, saw: async (machine: Machine) => void seen.push(machine) };
    const ref = refOf(await trial.create());
    await new RepeatableWrite().send((write) => trial.attemptPower(ref, 'stop', write, host));
    const last = seen.findLast(({ name }) => name === ref.name);
    assert.equal(last?.state, 'stopped', 'After a stop, host.saw was given no stopped machine.');
  },
};
