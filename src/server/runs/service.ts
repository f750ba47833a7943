import type { Logger } from 'pino';
import type { RunView } from '../../app/api/run.ts';
import { recordReview } from '../../app/review/digest.ts';
import { WRITTEN_SECRETS } from '../../app/review/review.ts';
import { describeRun, noSuchRun } from '../../app/runs/history.ts';
import { startOnce } from '../../app/runs/idempotency.ts';
import {
  finishRun,
  planRemoval,
  planRetry,
  planRun,
  reviewOf,
  startRun,
  waitForRun,
  type PlannedRun,
  type RemovalRequest,
  type RunOrigin,
} from '../../app/runs/lifecycle.ts';
import { checkRequest, type CheckedRequest, type PlanRequest } from '../../app/runs/request.ts';
import type { Runtime } from '../../app/runtime.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { checkMaySkipHooks, requireNoScope, requireRole } from '../auth/guard.ts';
import type { Caller } from '../../app/scope/caller.ts';
import type { PostedMapReader } from '../posted/reader.ts';
import { HttpProblem } from '../problem.ts';
import type { WorkerLog } from '../worker-log.ts';

export interface AcceptedRun {
  id: string;
  /** It is true if an earlier request with the same key started it. There are no warnings then. */
  replayed: boolean;
  /** These words of a destroy mean no machine. */
  unmatched: string[];
  warnings: string[];
  diagnostics: Diagnostic[];
}

export interface RunServiceOptions {
  runtime: Runtime;
  reader: PostedMapReader;
  log: Logger;
  workerLog: WorkerLog;
  stopping: AbortSignal;
}

/**
 * Adds to the use cases of app/runs what only a daemon has: roles, idempotency keys, and runs that
 * go on after the answer. Each method rejects with an error that `problemOf` knows.
 */
export class RunService {
  private readonly runtime: Runtime;
  private readonly options: RunServiceOptions;

  constructor(options: RunServiceOptions) {
    this.runtime = options.runtime;
    this.options = options;
  }

  async plan(request: PlanRequest, caller: Caller): Promise<PlannedRun> {
    return planRun(this.within(caller), await this.check(request, caller));
  }

  /** Plans, and keeps the review, so that a run can be held to it by its digest. */
  async dryRun(request: PlanRequest, caller: Caller) {
    const checked = await this.check(request, caller);
    const planned = await planRun(this.within(caller), checked);
    const review = await reviewOf(this.within(caller), checked, planned.plan);
    if (request.review && WRITTEN_SECRETS in review.settings) {
      const what = 'A review of files that spell out a secret, rather than use sdb,';
      requireRole(caller, 'admin', what);
      requireNoScope(caller, what);
    }
    return { planned, review, digest: await recordReview(this.runtime.backend.store, review) };
  }

  /** Resolves once the run is stored. */
  start(request: PlanRequest, caller: Caller, idempotencyKey?: string): Promise<AcceptedRun> {
    const asked = { ...request, wait: undefined };
    return this.accept(caller, asked, idempotencyKey, () => this.plan(request, caller));
  }

  /** Destroys one machine, and refuses a name that several have. */
  remove(removal: RemovalRequest, caller: Caller, idempotencyKey?: string): Promise<AcceptedRun> {
    checkMaySkipHooks(caller, removal.noHooks);
    return this.accept(caller, removal, idempotencyKey, () =>
      planRemoval(this.within(caller), removal),
    );
  }

  /** Starts a new run for the machines that did not succeed in a finished one. */
  retry(id: string, caller: Caller, idempotencyKey?: string): Promise<AcceptedRun> {
    const checkMayPrune = () =>
      requireRole(caller, 'admin', 'Retrying the destroys of a hard or pruned map');
    return this.accept(caller, { retry: id }, idempotencyKey, () =>
      planRetry(this.within(caller), id, checkMayPrune),
    );
  }

  /** It never rejects. If it fails, the run is an abandoned one, and a worker takes it over. */
  finish(id: string): Promise<void> {
    const { workerLog } = this.options;
    return finishRun(this.runtime, id).then(
      (run) => workerLog.finished(run),
      (error: unknown) => workerLog.failed(error, id),
    );
  }

  async show(id: string, caller: Caller): Promise<RunView> {
    const run = await describeRun(this.within(caller), id);
    if (!run) throw noSuchRun(id);
    return run;
  }

  /** Resolves when the run has finished, or to the run as it stands once `signal` aborts. */
  async wait(id: string, caller: Caller, signal: AbortSignal): Promise<RunView> {
    await waitForRun(this.within(caller), id, signal);
    return this.show(id, caller);
  }

  private within({ scope }: Caller): Runtime {
    return this.runtime.within(scope);
  }

  private async check(request: PlanRequest, caller: Caller): Promise<CheckedRequest> {
    checkRole(request, caller);
    return checkRequest(await this.runtime.readVault(), request, this.options.reader, caller.scope);
  }

  /** Plans and starts a run, unless the same caller has started one with this key already. */
  private async accept(
    caller: Caller,
    request: unknown,
    key: string | undefined,
    plan: () => Promise<PlannedRun>,
  ): Promise<AcceptedRun> {
    let planned: PlannedRun | undefined;
    const planAndStart = async (alongside?: RunOrigin['alongside']) => {
      planned = await plan();
      return this.startDetached(planned, { requestedBy: caller.name, alongside });
    };
    const id = await (key === undefined
      ? planAndStart()
      : startOnce(this.runtime.backend, { caller: caller.name, key, request }, planAndStart));
    return {
      id,
      replayed: !planned,
      unmatched: planned?.plan.unmatched ?? [],
      warnings: planned?.plan.warnings ?? [],
      diagnostics: planned?.diagnostics ?? [],
    };
  }

  private async startDetached(planned: PlannedRun, options: RunOrigin): Promise<string> {
    const { runtime, log, stopping } = this.options;
    if (stopping.aborted) throw new HttpProblem(503, 'The daemon is stopping, and started no run.');
    const run = await startRun(runtime, planned, { ...options, isDetached: true });
    const { id, requested_by: caller, action, subject, machine_count: machines } = run;
    log.info({ run: id, caller, action, subject, machines }, 'Accepted a run.');

    void this.finish(id);
    return id;
  }
}

/** Whoever can choose the id can pass for any map, so only a held map under its own id is trusted. */
function checkRole(request: PlanRequest, caller: Caller): void {
  checkMaySkipHooks(caller, request.no_hooks);
  if (request.hard) requireRole(caller, 'admin', '"hard"');
  // It reaches providers and settings that no profile offers.
  if (request.provider !== undefined) requireRole(caller, 'admin', '"provider"');
  if (request.from_map !== undefined) requireRole(caller, 'admin', '"from_map"');
  if (request.map === undefined && request.map_id === undefined) return;
  const source = 'with a posted map or a "map_id"';
  if (request.update) requireRole(caller, 'admin', `Updating ${source}`);
  if (request.replace) requireRole(caller, 'admin', `Replacing ${source}`);
  if (request.prune) requireRole(caller, 'admin', `Pruning ${source}`);
  if (request.action === 'adopt') requireRole(caller, 'admin', `Adopting ${source}`);
}
