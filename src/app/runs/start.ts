/** Starts a planned run, sees it to its end, and cancels it. */
import { Alarm } from '../../base/time.ts';
import { type Alongside, Worker, type WorkerObserver } from '../../engine/index.ts';
import { activeRuns } from '../../store/records/runs.ts';
import {
  machineWithId,
  playbookView,
  runSummaryView,
  runView,
  type RunObserver,
  type RunSummaryView,
  type RunView,
} from '../api/run.ts';
import type { Runtime } from '../runtime.ts';
import type { PlannedRun } from './plan.ts';

/** The embedded store gives no hint of another process's writes. */
const POLL_MS = 500;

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
  { plan, subject, mapId, parallel }: PlannedRun,
  { alongside, ...origin }: RunOrigin,
): Promise<RunSummaryView> {
  const { poolSize } = engine.configuration.main;
  const request = { ...origin, subject, mapId, parallel, poolSize };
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
export async function waitForRun({ backend }: Runtime, id: string, signal: AbortSignal) {
  const { store } = backend;
  const alarm = new Alarm();
  const unwatch = await activeRuns.watch(store, (key) => key === id && alarm.ring());
  try {
    while (!signal.aborted && (await activeRuns.get(store, id))) await alarm.wait(POLL_MS);
  } finally {
    unwatch();
  }
}

/** Nothing new is started, and what has been sent is seen to its end. */
export function cancelRun({ engine }: Runtime, id: string): Promise<void> {
  return engine.cancel(id);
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
