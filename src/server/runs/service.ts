import type { Logger } from 'pino';
import type { Diagnostic } from '../../base/diagnostic.ts';
import type { Alongside, Engine } from '../../engine/index.ts';
import { showRun, type Recorded } from '../../app/runs/history.ts';
import { hasSucceeded, type Run } from '../../store/records/run-state.ts';
import { activeRuns } from '../../store/records/runs.ts';
import { Alarm } from '../../base/time.ts';
import type { Plan } from '../../plan/plan.ts';
import type { WorkerLog } from '../worker-log.ts';
import { requireRole } from '../auth/guard.ts';
import type { PostedMapReader } from '../posted/reader.ts';
import { Problem } from '../problem.ts';
import { startOnce } from '../../app/runs/idempotency.ts';
import { propose, proposeRemoval, type Proposal, type Removal, type RunOrder } from './proposal.ts';
import { checkReviewed, recordReview } from '../../app/runs/reviews.ts';
import type { RunRequest } from '../../app/api/schemas/run-request.ts';
import type { Caller } from '../auth/tokens.ts';

/** The embedded store gives no hint of another process's writes. */
const POLL_MS = 500;

const RETRY_RUNS_NO_PLAYBOOKS = 'A retry runs no playbooks. Start a new run of the map for those.';

export interface ReviewedPlan {
  plan: Plan;
  digest: string;
  diagnostics: Diagnostic[];
}

export interface StartedRun {
  id: string;
  /** Whether an earlier request with the same key started it. There are no warnings then. */
  replayed: boolean;
  /** The words of a destroy that mean no machine. */
  unmatched: string[];
  warnings: string[];
  diagnostics: Diagnostic[];
}

export interface RunServiceOptions {
  engine: Engine;
  reader: PostedMapReader;
  log: Logger;
  workerLog: WorkerLog;
  stopping: AbortSignal;
}

/** Whoever can choose the id can pass for any map, so only a held map under its own id is trusted. */
function checkRole(request: RunOrder, caller: Caller): void {
  if (request.hard) requireRole(caller, 'admin', '"hard"');
  if (request.from_map !== undefined) requireRole(caller, 'admin', '"from_map"');
  if (request.map === undefined && request.map_id === undefined) return;
  const source = 'with a posted map or a "map_id"';
  if (request.update) requireRole(caller, 'admin', `Updating ${source}`);
  if (request.replace) requireRole(caller, 'admin', `Replacing ${source}`);
  if (request.prune) requireRole(caller, 'admin', `Pruning ${source}`);
  if (request.action === 'adopt') requireRole(caller, 'admin', `Adopting ${source}`);
}

/** Turns requests into runs. Each method rejects with an error that `problemOf` knows. */
export class RunService {
  private readonly engine: Engine;
  private readonly options: RunServiceOptions;

  constructor(options: RunServiceOptions) {
    this.engine = options.engine;
    this.options = options;
  }

  async plan(request: RunRequest, caller: Caller): Promise<ReviewedPlan> {
    const { plan, diagnostics } = await this.propose(request, caller);
    return { plan, diagnostics, digest: await recordReview(this.engine.backend.store, plan) };
  }

  /** Resolves once the run is durable. */
  start(request: RunOrder, caller: Caller, idempotencyKey?: string): Promise<StartedRun> {
    const asked = { ...request, wait: undefined };
    return this.startProposed(caller, asked, idempotencyKey, () => this.propose(request, caller));
  }

  /** Destroys one machine, and refuses a name that several have. */
  remove(removal: Removal, caller: Caller, idempotencyKey?: string): Promise<StartedRun> {
    return this.startProposed(caller, removal, idempotencyKey, () =>
      proposeRemoval(this.engine, removal),
    );
  }

  /** Starts a new run for the machines that did not succeed in a finished one. */
  retry(id: string, caller: Caller, idempotencyKey?: string): Promise<StartedRun> {
    return this.startProposed(caller, { retry: id }, idempotencyKey, async () => {
      const run = await this.show(id);
      if (run.finishedAt === undefined) throw new Problem(409, `Run ${id} has not finished.`);
      const open = run.machines.filter((machine) => !hasSucceeded(machine));
      const remarks = run.playbooks.length > 0 ? [RETRY_RUNS_NO_PLAYBOOKS] : [];
      if (open.length === 0 && run.status !== 'succeeded' && remarks.length > 0) {
        throw new Problem(409, `No machine failed in run ${id}. ${RETRY_RUNS_NO_PLAYBOOKS}`);
      }
      if (open.length === 0) throw new Problem(409, `Nothing failed in run ${id}.`);
      if (run.action === 'create' && open.some(({ goal }) => goal === 'destroy')) {
        requireRole(caller, 'admin', 'Retrying the destroys of a hard or pruned map');
      }
      const plan = await this.engine.planRetry(run);
      plan.warnings.push(...remarks);
      const { mapId, parallel } = run;
      return { plan, subject: `retry of ${id}`, mapId, parallel, diagnostics: [] };
    });
  }

  /** Never rejects. If it fails, the run is an abandoned one, and a member of the fleet takes it over. */
  conduct(id: string): Promise<void> {
    const { workerLog } = this.options;
    return this.engine.runToEnd(id).then(
      (run) => workerLog.finished(run),
      (error: unknown) => workerLog.failed(error, id),
    );
  }

  async show(id: string): Promise<Recorded<Run>> {
    const run = await showRun(this.engine.backend, id);
    if (!run) throw new Problem(404, `No run has the id "${id}". It may have left the history.`);
    return run;
  }

  /** Resolves when the run has finished, or to the run as it stands once `signal` aborts. */
  async wait(id: string, signal: AbortSignal): Promise<Recorded<Run>> {
    const { store } = this.engine.backend;
    const alarm = new Alarm();
    const unwatch = await activeRuns.watch(store, (key) => key === id && alarm.ring());
    try {
      while (!signal.aborted && (await activeRuns.get(store, id))) await alarm.wait(POLL_MS);
    } finally {
      unwatch();
    }
    return this.show(id);
  }

  private async propose(request: RunOrder, caller: Caller): Promise<Proposal> {
    checkRole(request, caller);
    const proposal = await propose(this.engine, this.options.reader, request);
    const digest = request.plan_digest;
    if (digest) await checkReviewed(this.engine.backend.store, proposal.plan, digest);
    return proposal;
  }

  private async startProposed(
    caller: Caller,
    request: unknown,
    key: string | undefined,
    makeProposal: () => Promise<Proposal>,
  ): Promise<StartedRun> {
    let proposal: Proposal | undefined;
    const submit = async (alongside?: Alongside) => {
      proposal = await makeProposal();
      return this.submit(proposal, caller, alongside);
    };
    const id = await (key === undefined
      ? submit()
      : startOnce(this.engine.backend, { caller: caller.name, key, request }, submit));
    return {
      id,
      replayed: !proposal,
      unmatched: proposal?.plan.unmatched ?? [],
      warnings: proposal?.plan.warnings ?? [],
      diagnostics: proposal?.diagnostics ?? [],
    };
  }

  private async submit(proposal: Proposal, caller: Caller, alongside?: Alongside): Promise<string> {
    const { engine, log, stopping } = this.options;
    if (stopping.aborted) throw new Problem(503, 'The daemon is stopping, and started no run.');
    const { plan, subject, mapId, parallel } = proposal;
    const { poolSize } = engine.configuration.main;
    const request = {
      requestedBy: caller.name,
      subject,
      mapId,
      parallel,
      poolSize,
      isDetached: true,
    };
    const { id, action, machineCount } = await engine.submit(plan, request, alongside);
    const fields = { run: id, caller: caller.name, action, subject, machines: machineCount };
    log.info(fields, 'Accepted a run.');

    void this.conduct(id);
    return id;
  }
}
