/** The comments of `QuotaDriver`, as checks. */
import assert from 'node:assert/strict';
import { z } from 'zod';
import type { QuotaDriver } from '../contract/quotas.ts';
import { ANSWERS, type Trial } from './trial.ts';

/** A driver without `quotas` passes these, and no machine is made. */
export const QUOTA_CHECKS: Record<string, (trial: Trial) => Promise<void>> = {
  async 'counts a machine against the quotas that it says it takes'(trial) {
    if (!(await trial.open()).quotas) return;
    const { location } = trial.ref;
    const ask = <T>(method: string, shape: z.ZodType<T>, call: (one: QuotaDriver) => unknown) =>
      trial.ask(method, shape, async ({ quotas }) => quotas && call(quotas));

    const scopes = await ask('scopesOf', ANSWERS.names, (one) => one.scopesOf(location));
    const demand = await ask('demandOf', z.array(ANSWERS.amount), (one) =>
      one.demandOf(trial.spec(), location),
    );
    for (const { metric, scope, amount } of demand) {
      assert.ok(scopes.includes(scope), `scopesOf lacks ${scope}, where it takes ${metric}.`);
      assert.ok(amount >= 0, `It is said to take ${amount} of ${metric}.`);
    }

    await trial.create();
    for (const scope of scopes) {
      const quotas = await ask('quotas.read', z.array(ANSWERS.quota), (one) =>
        one.read(scope, { isFresh: true }),
      );
      for (const { metric, usage, scope: stated } of quotas) {
        assert.equal(stated, scope, `A read of ${scope} gave a quota of ${stated}.`);
        // Others may use the account meanwhile, so only a floor can be checked.
        const taken = demand.find((one) => one.metric === metric && one.scope === scope);
        const least = taken?.amount ?? 0;
        assert.ok(usage >= least, `The usage of ${metric} is ${usage}, and it takes ${least}.`);
      }
    }
  },
};
