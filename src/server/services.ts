/** Starts the work that goes on beside the routes, and gives it the daemon's log and metrics. */
import { Counter, Gauge } from 'prom-client';
import { SaltForwarder } from '../app/forwarding/salt-forwarder.ts';
import { deliverWebhooks } from '../app/forwarding/webhooks.ts';
import { describeMaps } from '../app/reconcile/control.ts';
import { reconcileMaps } from '../app/reconcile/reconciler.ts';
import type { ReconciledMap as MapStatus } from '../client/types.ts';
import type { ServerContext } from './context.ts';
import { startForgettingNames, startSweeping } from './sweeping.ts';

const MACHINE_LISTS = [
  ['drifted', 'Machines that have drifted'],
  ['rolling', 'Machines that a roll has yet to finish with'],
  ['awaiting_window', 'Machines that go down once the window opens'],
  ['not_ready', 'Machines that are marked as not ready, or fail their probes'],
  ['healing', 'Machines that are being healed'],
] as const;

/** A service is stopped after the last request and the last task. */
interface BackgroundService {
  stop(): Promise<void>;
}

export function startServices(context: ServerContext): Promise<BackgroundService[]> {
  const starters = [
    startSweeping,
    startForgettingNames,
    startWebhooks,
    startForwarding,
    startReconciling,
  ];
  return Promise.all(starters.map((start) => start(context)));
}

async function startWebhooks(context: ServerContext): Promise<BackgroundService> {
  const { runtime, emulation, log, metrics } = context;
  if (emulation) return { stop: async () => {} };
  const attempts = new Counter({
    name: 'cloudctl_webhook_attempts_total',
    help: 'Attempts to deliver an event to a webhook.',
    labelNames: ['webhook', 'outcome'],
    registers: [metrics],
  });
  return deliverWebhooks(runtime, log, (webhook, outcome) => attempts.inc({ webhook, outcome }));
}

function startForwarding({ runtime, emulation, log }: ServerContext): Promise<BackgroundService> {
  return SaltForwarder.start({
    backend: runtime.backend,
    bus: () => (emulation ? undefined : runtime.configuration.main.saltBus),
    warn: (message) => log.warn(message),
  });
}

async function startReconciling(context: ServerContext): Promise<BackgroundService> {
  const passes = measureReconciling(context);
  const { runtime, declarations, stopping } = context;
  const reconciling = reconcileMaps(runtime, declarations, stopping, (map) => {
    const log = context.log.child({ map });
    const outcomes = new Set<string>();
    return {
      runToEnd(run, machines) {
        log.info({ run, machines }, 'Started a run to reconcile a map.');
        return context.runs.finish(run);
      },
      onPass(outcome) {
        outcomes.add(outcome);
        passes.inc({ map, outcome });
        log.debug({ outcome }, 'Checked a map.');
      },
      onError(error) {
        if (error) log.error({ error }, 'A map cannot be reconciled.');
        else log.info('A map can be reconciled again.');
      },
      onFault: (err) => log.warn({ err }, 'A pass broke off, and will be made again.'),
      onEnd: () => outcomes.forEach((outcome) => passes.remove({ map, outcome })),
    };
  });
  return { stop: () => reconciling };
}

function measureReconciling({ runtime, metrics }: ServerContext) {
  const gauge = (name: string, help: string, read: (map: MapStatus) => number) =>
    new Gauge({
      name,
      help,
      labelNames: ['map'],
      registers: [metrics],
      async collect() {
        const maps = await describeMaps(runtime.backend, runtime.configuration);
        this.reset();
        for (const map of maps) this.set({ map: map.name }, read(map));
      },
    });
  gauge('cloudctl_reconcile_paused', '1 while a map is paused', (map) => Number(map.paused));
  gauge('cloudctl_reconcile_failures', 'Failures in a row', (map) => map.failures);
  for (const [list, help] of MACHINE_LISTS) {
    gauge(`cloudctl_reconcile_${list}_machines`, help, (map) => map[list].length);
  }
  gauge('cloudctl_reconcile_last_check_timestamp_seconds', 'When the last pass ended', (map) =>
    map.last_checked_at === null ? 0 : Date.parse(map.last_checked_at) / 1000,
  );
  return new Counter({
    name: 'cloudctl_reconcile_passes_total',
    help: 'Passes that this process made over a map',
    labelNames: ['map', 'outcome'],
    registers: [metrics],
  });
}
