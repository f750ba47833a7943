import { join } from 'node:path';
import { formatSavedPlan, openSavedPlan } from '../../../src/app/runs/saved-plan.ts';
import { finishRun, planRun, reviewOf, startRun } from '../../../src/app/runs/lifecycle.ts';
import { checkRequest } from '../../../src/app/runs/request.ts';
import { Runtime } from '../../../src/app/runtime.ts';
import { loadConfiguration } from '../../../src/config/load.ts';
import { dialects } from '../../../src/drivers/builtin.ts';
import { openBackend } from '../../../src/store/open/backend.ts';
import { onTestFinished } from '../../support/concurrent.ts';
import { scratchDirectory } from '../../support/scratch.ts';

/** A runner in this process, with a store of its own. It reads the files afresh for each plan. */
export async function openRunner(directory, env = {}) {
  const state = scratchDirectory();
  const backend = await openBackend({ kind: 'local', directory: join(state, 'store') });
  const load = () => loadConfiguration({ directory, env, cwd: directory, dialects });
  const runtime = new Runtime({
    backend,
    configuration: load(),
    sealKeyFile: join(state, 'seal.key'),
  });
  onTestFinished(async () => {
    await runtime.close();
    await backend.close();
  });

  async function plan(fields = {}) {
    void runtime.reconfigure(load());
    const request = { action: 'create', map_file: 'map.yml', parallel: true, dry_run: true };
    const checked = await checkRequest(runtime.configuration, { ...request, ...fields });
    const planned = await planRun(runtime, checked);
    return { planned, review: await reviewOf(runtime, checked, planned.plan) };
  }
  const carryOut = async ({ planned }) =>
    finishRun(runtime, (await startRun(runtime, planned, { requestedBy: 'test' })).id);

  return {
    store: backend.store,
    plan,
    carryOut,
    run: async (fields) => carryOut(await plan(fields)),
    save: async (fields, key) =>
      (await formatSavedPlan((await plan(fields)).review, null, key)).text,
    /** Resolves to what `apply` would say differs. */
    async check(text, fields, key) {
      const departuresOf = await openSavedPlan(JSON.parse(text), key);
      return departuresOf((await plan(fields)).review);
    },
  };
}
