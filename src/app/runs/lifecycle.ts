/** Takes a run from its plan to its end: `planRun`, then `startRun`, then `finishRun`. */
import type { Diagnostic } from '../../base/diagnostic.ts';
import { RefusedError } from '../../base/refused.ts';
import { coversAll } from '../../base/scope.ts';
import { Alarm } from '../../base/time.ts';
import type { WrittenMachine } from '../../config/model/written.ts';
import {
  type Alongside,
  concealed,
  isMetadata,
  Worker,
  type WorkerObserver,
} from '../../engine/index.ts';
import { awaitsDeploy } from '../../plan/create.ts';
import type { Plan } from '../../plan/plan.ts';
import { formatQuery } from '../../plan/targets.ts';
import { hasSucceeded } from '../../store/records/run-state.ts';
import { activeRuns, runSummaries } from '../../store/records/runs.ts';
import { withoutConfidential } from '../api/made-of.ts';
import { planView, type PlanView } from '../api/plan.ts';
import {
  machineWithId,
  playbookView,
  runSummaryView,
  runView,
  type RunObserver,
  type RunSummaryView,
  type RunView,
} from '../api/run.ts';
import { CHOOSE_BY_QUERY, providersFor } from '../machines/locate.ts';
import { warnOfReturns } from '../reconcile/control.ts';
import type { Review } from '../review/review.ts';
import { showAction } from '../audit/actions.ts';
import { recordControl } from '../audit/changes.ts';
import type { Runtime } from '../runtime.ts';
import { isRunInScope, noSuchRun, refuseAction, showRun } from './history.ts';
import {
  checkRequest,
  heldNameOf,
  isReviewed,
  type CheckedRequest,
  type PlanRequest,
} from './request.ts';

/** The embedded store gives no hint of another process's writes. */
const POLL_MS = 500;
const NAMES_IN_SUBJECT = 10;
const RETRY_RUNS_NO_PLAYBOOKS = 'A retry runs no playbooks. Start a new run of the map for those.';

/** A planned run has its plan, and the fields that the run is to be recorded with. */
export interface PlannedRun {
  plan: Plan;
  subject: string;
  mapId?: string;
  mapName?: string;
  parallel: boolean;
  /** These are only warnings, since an error refuses the request. */
  diagnostics: Diagnostic[];
  /** Only a plan that somebody reviews has its machines' settings. */
  written?: WrittenMachine[];
}

/** Planning changes nothing. */
export async function planRun(runtime: Runtime, checked: CheckedRequest): Promise<PlannedRun> {
  const { request, selection, diagnostics } = checked;
  const plan = await makePlan(runtime, checked);
  if (request.host) refuseTakenId(plan);
  if (request.plan_digest) {
    const { checkReviewed } = await import('../review/digest.ts');
    const review = await reviewOf(runtime, checked, plan);
    await checkReviewed(runtime.backend.store, review, request.plan_digest);
  }
  const { parallel } = request;
  const { mapId, written } = selection ?? {};
  const mapName = heldNameOf(runtime.configuration, request);
  return { plan, subject: subjectOf(request), mapId, mapName, parallel, diagnostics, written };
}

/** It reads the plan's scripts and playbooks afresh each time. */
export async function reviewOf(
  runtime: Runtime,
  checked: CheckedRequest,
  plan: Plan,
): Promise<Review> {
  const { describeReview } = await import('./review.ts');
  return describeReview(runtime.openClouds(), checked, plan);
}

async function makePlan(
  { engine, scope }: Runtime,
  { request, selection }: CheckedRequest,
): Promise<Plan> {
  const { action, profile, names = [], max_destroy: maxDestroy, no_hooks: noHooks } = request;
  if (action === 'adopt' && selection) {
    return engine.planner(scope).adopt(selection, { fromMap: request.from_map });
  }
  if (action === 'create' && selection) {
    const { hard, update, replace, prune, batch, canary } = request;
    const inspect = request.dry_run && request.inspect !== false;
    const options = {
      hard,
      update,
      replace,
      prune,
      batch,
      canary,
      canaryAmong: request.canary_among,
      maxDestroy,
      noHooks,
      inspect,
      isReviewed: isReviewed(request),
    };
    return engine.planner(scope).create(selection, options);
  }
  const options = {
    releaseAddresses: request.release_addresses,
    maxDestroy,
    noHooks,
    isReviewed: isReviewed(request),
  };
  const plan = await engine.planner(scope).destroy(selection ?? { names, profile }, options);
  plan.warnings.push(...(await warnOfReturns(engine.backend.store, engine.configuration, plan)));
  return plan;
}

export interface RunOrigin {
  /** This is `user@host`, or the name of a token. */
  requestedBy: string;
  /** A daemon's run is meant to outlive the process that stored it. */
  isDetached?: true;
  /** Its writes are stored in the same commit as the run. */
  alongside?: Alongside;
}

/** Resolves once the run is stored. The run is this very plan, so it never does more than that. */
export async function startRun(
  { engine }: Runtime,
  { plan, subject, mapId, mapName, parallel }: PlannedRun,
  { alongside, ...origin }: RunOrigin,
): Promise<RunSummaryView> {
  const { poolSize } = engine.configuration.main;
  const request = { ...origin, subject, mapId, mapName, parallel, poolSize };
  return runSummaryView({ ...(await engine.submit(plan, request, alongside)), abandoned: false });
}

/** Carries a started run out, and resolves when it has ended, however it went. */
export async function finishRun(
  { engine }: Runtime,
  id: string,
  { onMachine, onPlaybook, onOutput, withDeployArgs }: RunObserver = {},
): Promise<RunView> {
  const run = await engine.runToEnd(id, {
    onProgress: onMachine && ((machine) => onMachine(machineWithId(machine))),
    onPlaybook: onPlaybook && ((playbook) => onPlaybook(playbookView(playbook))),
    onOutput,
  });
  return runView({ ...run, abandoned: false }, { withDeployArgs });
}

/** Resolves when the run has ended, in whichever process, or when the signal aborts. */
export async function waitForRun(runtime: Runtime, id: string, signal: AbortSignal) {
  const { store } = runtime.backend;
  if (!(await isRunInScope(runtime, id))) return;
  const alarm = new Alarm();
  const unwatch = await activeRuns.watch(store, (key) => key === id && alarm.ring());
  const isGoingOn = async () =>
    (await activeRuns.get(store, id)) ??
    (await showAction(runtime.backend, id))?.status === 'running';
  try {
    while (!signal.aborted && (await isGoingOn())) await alarm.wait(POLL_MS);
  } finally {
    unwatch();
  }
}

/** Nothing new is started, and what has been sent is seen to its end. */
export async function cancelRun(runtime: Runtime, id: string, requestedBy: string): Promise<void> {
  await refuseAction(runtime, id);
  const run = await runSummaries.get(runtime.backend.store, id);
  if (!run || !coversAll(runtime.scope, run.maps)) return;
  const mapId = (run.maps?.length === 1 && run.maps[0]) || undefined;
  await runtime.engine.cancel(id, recordControl(requestedBy, 'cancel', { run: id, mapId }));
}

/** Says what a run is about, in a few words however many machines it has. */
function subjectOf(request: PlanRequest): string {
  const { action, profile, provider, names = [] } = request;
  if (request.map !== undefined) return 'posted map';
  const map = request.map_file ?? request.map_name;
  if (map !== undefined) return `map ${map}`;
  if (provider !== undefined) return `provider ${provider}`;
  if (action === 'create') return `profile ${profile}`;
  const shown = `names ${names.slice(0, NAMES_IN_SUBJECT).join(' ')}`;
  const more = names.length - NAMES_IN_SUBJECT;
  return more > 0 ? `${shown} and ${more} more` : shown;
}

/** A startup script can hold a secret that nothing shows to be one, so not everybody sees metadata. */
export function showPlan(
  { plan, written }: PlannedRun,
  shows: { found: boolean; wanted: boolean },
): PlanView {
  const view = planView(plan, written);
  if (!shows.wanted) view.made_of = view.made_of.map(withoutConfidential);
  for (const difference of view.actions.flatMap(({ drift }) => drift).filter(isMetadata)) {
    if (!shows.found) difference.found = concealed(difference.found);
    if (!shows.wanted) difference.wanted = concealed(difference.wanted);
  }
  return view;
}

/** `-b` must not pass one host off as another. The address of a failed one may be corrected. */
function refuseTakenId({ actions }: Plan): void {
  for (const action of actions) {
    if (action.kind !== 'keep' && action.kind !== 'create') continue;
    const { found, spec } = action;
    const host = (spec.deployment ?? spec.route)?.host ?? spec.name;
    if (!found || awaitsDeploy(found, spec) || found.publicIps.includes(host)) continue;
    throw new RefusedError(
      'request',
      `The id ${spec.name} is recorded for ${found.publicIps.join(', ')}, so ${host} was not deployed. ` +
        `Give it another id, or destroy ${spec.name} first.`,
    );
  }
}

export interface RemovalRequest {
  name: string;
  provider?: string;
  location?: string;
  releaseAddresses?: boolean;
  noHooks?: boolean;
}

/** Plans to destroy one machine, and refuses a name that several have. */
export async function planRemoval(runtime: Runtime, removal: RemovalRequest): Promise<PlannedRun> {
  const { name, provider, location, releaseAddresses, noHooks } = removal;
  const checked = await checkRequest(await runtime.readVault(), {
    action: 'destroy',
    names: [formatQuery({ provider, place: location, name })],
    release_addresses: releaseAddresses,
    no_hooks: noHooks,
    parallel: true,
  });
  // This refuses an unknown provider, which would otherwise be read as part of the name.
  providersFor(runtime.configuration, provider);

  const planned = await planRun(runtime, checked);
  for (const action of planned.plan.actions) {
    if (action.kind !== 'blocked' || action.failure.kind !== 'twin') continue;
    throw new RefusedError('state', `${name}: ${action.failure.message} ${CHOOSE_BY_QUERY}`);
  }
  return { ...planned, diagnostics: [] };
}

/**
 * Plans afresh for the machines that did not succeed in a finished run. `checkMayPrune` is called
 * first if those include the destroys of a hard or pruned map, and throws if they are not allowed.
 */
export async function planRetry(
  runtime: Runtime,
  id: string,
  checkMayPrune: () => void,
): Promise<PlannedRun> {
  const { engine, scope } = runtime;
  await refuseAction(runtime, id);
  const run = await showRun(engine.backend, id);
  if (!run || !coversAll(scope, run.maps)) throw noSuchRun(id);
  if (run.finishedAt === undefined) throw new RefusedError('state', `Run ${id} has not finished.`);
  const open = run.machines.filter((machine) => !hasSucceeded(machine));
  const remarks = run.playbooks.length > 0 ? [RETRY_RUNS_NO_PLAYBOOKS] : [];
  if (open.length === 0 && run.status !== 'succeeded' && remarks.length > 0) {
    throw new RefusedError('state', `No machine failed in run ${id}. ${RETRY_RUNS_NO_PLAYBOOKS}`);
  }
  if (open.length === 0) throw new RefusedError('state', `Nothing failed in run ${id}.`);
  if (run.action === 'create' && open.some(({ goal }) => goal === 'destroy')) checkMayPrune();

  await engine.readVault();
  // Nobody reviews a retry, so it is never freer than the run was.
  const plan = await engine.planner(scope ?? run.scope).retry(run);
  plan.warnings.push(...remarks);
  const { mapId, parallel } = run;
  return { plan, subject: `retry of ${id}`, mapId, parallel, diagnostics: [] };
}

export interface RunReporter extends Omit<WorkerObserver, 'finished'> {
  finished(run: RunView): void;
}

/** The worker takes the tasks of every run, and takes over the runs whose process has died. */
export async function startWorker({ engine }: Runtime, reporter: RunReporter) {
  const worker = new Worker(engine, {
    joined: (id) => reporter.joined?.(id),
    tookOver: (id) => reporter.tookOver?.(id),
    finished: (run) => reporter.finished(runView({ ...run, abandoned: false })),
    failed: (error, id) => reporter.failed(error, id),
  });
  await worker.start();
  return { stop: () => worker.stop() };
}
