import { machinesOf } from '../../app/api/run.ts';
import { notFound, withPlaybooks } from '../../app/api/salt-results.ts';
import { requireNoScope, requireRole } from '../auth/guard.ts';
import { HttpProblem, problemOf } from '../problem.ts';
import type { PostedCall } from './calls.ts';
import { jobFor, type SaltJob } from './functions.ts';
import type { CallContext } from './machines.ts';

/** Carries the calls out in turn, once the arguments and the role of every one have passed. */
export async function runCalls(asker: CallContext, calls: PostedCall[]): Promise<unknown[]> {
  const jobs = calls.map((call) => {
    const job = jobFor(call, asker.context.runtime);
    requireRole(asker.caller, job.role, call.fun);
    if (job.isBeyondScopes) requireNoScope(asker.caller, call.fun);
    return { job, isAsync: call.isAsync };
  });

  for (const { job } of jobs) await job.check?.(asker);

  const results: unknown[] = [];
  try {
    for (const { job, isAsync } of jobs) results.push(await carryOut(asker, job, isAsync));
  } catch (error) {
    const problem = problemOf(error);
    if (!problem) throw error;
    // The caller must learn what the earlier calls did.
    throw new HttpProblem(problem.status, problem.message, {
      ...problem.extensions,
      return: results,
    });
  }
  return results;
}

async function carryOut(asker: CallContext, job: SaltJob, isAsync: boolean): Promise<unknown> {
  const { runs, stopping } = asker.context;
  if (stopping.aborted) throw new HttpProblem(503, 'The daemon is stopping.');
  if ('answer' in job) return job.answer(asker);

  const { id, unmatched } = await runs.start(job.request, asker.caller);
  if (isAsync) return { tag: `cloudctl/run/${id}`, jid: id };
  const run = await runs.wait(id, asker.caller, stopping);
  if (run.finished_at !== null) {
    const result = {
      ...job.result(machinesOf(run)),
      ...(job.listsNotFound && notFound(unmatched)),
    };
    return withPlaybooks(result, run);
  }
  throw new HttpProblem(503, `The daemon is stopping, and the run goes on: see /v1/runs/${id}.`, {
    jid: id,
  });
}
