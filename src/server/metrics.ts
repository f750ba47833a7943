import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { RunSummaryView } from '../app/api/run.ts';
import { backlogOf } from '../app/runs/history.ts';
import { countLiveWorkers, type RuntimeOptions } from '../app/runtime.ts';
import type { CallObserver } from '../drivers/kit/pacing/pacer.ts';
import { activeRuns } from '../store/records/runs.ts';
import type { App, ServerContext } from './context.ts';

/** The engine needs its observers before there is a daemon or a worker. */
export function openMetrics(): { metrics: Registry } & Pick<RuntimeOptions, 'onCall' | 'onTask'> {
  const metrics = new Registry();
  collectDefaultMetrics({ register: metrics });
  const calls = new Counter({
    name: 'cloudctl_cloud_calls_total',
    help: 'Calls that this process made to a cloud',
    labelNames: ['method', 'outcome'],
    registers: [metrics],
  });
  const durations = new Histogram({
    name: 'cloudctl_cloud_call_duration_seconds',
    help: 'How long a cloud took to answer',
    labelNames: ['method'],
    buckets: [0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60],
    registers: [metrics],
  });
  const onCall: CallObserver = (method, outcome, ms) => {
    calls.inc({ method, outcome });
    durations.observe({ method }, ms / 1000);
  };
  return { metrics, onCall, onTask: measureTasks(metrics) };
}

function measureTasks(metrics: Registry): RuntimeOptions['onTask'] {
  const active = new Gauge({
    name: 'cloudctl_tasks_active',
    help: 'Tasks that this process has in hand',
    registers: [metrics],
  });
  const durations = new Histogram({
    name: 'cloudctl_task_duration_seconds',
    help: 'How long the tasks of this process took',
    labelNames: ['step'],
    buckets: [1, 5, 15, 30, 60, 120, 300, 900],
    registers: [metrics],
  });
  return (step) => {
    active.inc();
    const stopTimer = durations.startTimer({ step });
    return () => {
      active.dec();
      stopTimer();
    };
  };
}

export function measureConfiguration({
  metrics,
  reloader,
}: Pick<ServerContext, 'metrics' | 'reloader'>): void {
  const gauge: Gauge = new Gauge({
    name: 'cloudctl_config_stale',
    help: '1 while an edit with errors is being ignored',
    registers: [metrics],
    collect: () => gauge.set(Number(reloader.isStale)),
  });
}

/** Gives the function to call with each run that this process sees to its end. */
export function countRuns(metrics: Registry): (run: RunSummaryView) => void {
  const runs = new Counter({
    name: 'cloudctl_runs_total',
    help: 'Runs that this process saw to their end',
    labelNames: ['action', 'status'],
    registers: [metrics],
  });
  const durations = new Histogram({
    name: 'cloudctl_run_duration_seconds',
    help: 'From accepting a run to its end',
    labelNames: ['action'],
    buckets: [1, 5, 15, 30, 60, 120, 300, 900, 3600],
    registers: [metrics],
  });
  // A series that starts at 1 shows no increase, so the first failure would raise no alert.
  for (const action of ['create', 'destroy']) {
    for (const status of ['succeeded', 'failed', 'cancelled']) runs.inc({ action, status }, 0);
  }
  return ({ action, status, created_at, finished_at }) => {
    const finishedAt = finished_at === null ? Date.now() : Date.parse(finished_at);
    runs.inc({ action, status });
    durations.observe({ action }, (finishedAt - Date.parse(created_at)) / 1000);
  };
}

export function measureDaemon(app: App, { metrics, runtime, reloader }: ServerContext): void {
  const gauge = (name: string, help: string, read: () => number | Promise<number>) =>
    new Gauge({
      name,
      help,
      registers: [metrics],
      async collect() {
        this.set(await read());
      },
    });
  gauge('cloudctl_runs_active', 'Unfinished runs in the store', async () => {
    const ids = await activeRuns.keys(runtime.backend.store);
    return ids.length;
  });
  gauge(
    'cloudctl_queue_depth',
    'Machines of unfinished runs that are waiting or being worked on',
    () => backlogOf(runtime.backend),
  );
  gauge('cloudctl_workers', 'Processes that take tasks from Redis', () =>
    countLiveWorkers(runtime.backend),
  );
  measureConfiguration({ metrics, reloader });

  const requests = new Counter({
    name: 'cloudctl_http_requests_total',
    help: 'Requests that were answered',
    labelNames: ['method', 'route', 'status'],
    registers: [metrics],
  });
  app.addHook('onResponse', async ({ method, routeOptions }, { statusCode }) => {
    requests.inc({ method, route: routeOptions.url ?? 'none', status: statusCode });
  });
}
