import { Counter, Gauge } from 'prom-client';
import { sleep } from '../../base/time.ts';
import type { ReconciledMap as MapStatus } from '../../client/types.ts';
import { describeMaps } from '../../app/reconcile/control.ts';
import { Reconciler } from '../../app/reconcile/reconciler.ts';
import type { ServerContext, BackgroundService } from '../context.ts';

const CHECK_MS = 500;

/** Has one reconciler at work for each reconciled map of the configuration, as that changes. */
export const reconcileMaps: BackgroundService = async (context) => {
  const { engine, runs, stopping } = context;
  const passes = measure(context);
  const reconcilers = new Map<string, Promise<void>>();

  function reconcilerOf(name: string): Reconciler {
    const log = context.log.child({ map: name });
    return new Reconciler({
      engine,
      name,
      stopping,
      conduct(run, machines) {
        log.info({ run, machines }, 'Started a run to reconcile a map.');
        return runs.conduct(run);
      },
      onPass(outcome) {
        passes.inc({ map: name, outcome });
        log.debug({ outcome }, 'Checked a map.');
      },
      onError(error) {
        if (error) log.error({ error }, 'A map cannot be reconciled.');
        else log.info('A map can be reconciled again.');
      },
      onFault: (err) => log.warn({ err }, 'A pass broke off, and will be made again.'),
    });
  }

  async function watch(): Promise<void> {
    // The first pause lets the daemon begin to listen, so that one which cannot makes no pass.
    await sleep(CHECK_MS, stopping);
    while (!stopping.aborted) {
      for (const { name } of engine.configuration.main.reconcile) {
        if (reconcilers.has(name)) continue;
        const keeping = reconcilerOf(name).keep();
        reconcilers.set(
          name,
          keeping.finally(() => reconcilers.delete(name)),
        );
      }
      await sleep(CHECK_MS, stopping);
    }
    await Promise.all(reconcilers.values());
  }

  const watching = watch();
  return { stop: () => watching };
};

function measure({ engine, metrics }: ServerContext) {
  const gauge = (name: string, help: string, read: (map: MapStatus) => number) =>
    new Gauge({
      name,
      help,
      labelNames: ['map'],
      registers: [metrics],
      async collect() {
        const maps = await describeMaps(engine.backend, engine.configuration);
        this.reset();
        for (const map of maps) this.set({ map: map.name }, read(map));
      },
    });
  gauge('cloudctl_reconcile_paused', '1 while a map is paused', (map) => Number(map.paused));
  gauge('cloudctl_reconcile_failures', 'Failures in a row', (map) => map.failures);
  gauge(
    'cloudctl_reconcile_drifted_machines',
    'Machines that have drifted',
    (map) => map.drifted.length,
  );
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
