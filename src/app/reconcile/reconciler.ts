import { ClockWatch } from '../../base/clock.ts';
import type { Lease } from '../../store/backend.ts';
import { LeaseLostError } from '../../store/errors.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { ReconcileSettings } from '../../config/main/reconcile.ts';
import type { Engine } from '../../engine/index.ts';
import { Alarm, sleep } from '../../base/time.ts';
import type { Runtime } from '../runtime.ts';
import { nextCheckAt, withoutBackOff } from './back-off.ts';
import { inStepWith } from './clock.ts';
import { ReconcilePass, type PassOutcome } from './pass.ts';
import { loadRecord, mapLease, switches, type MapRecord } from './records.ts';
import { cancelRuns, runsUnderWay } from './wanted.ts';

/** A reload, a resume or a free lease is noticed within this time. */
const ROUND_MS = 500;
/** A reconciler rests at most this long after a fault of the store, or a lost lease. */
const LONGEST_REST_MS = 30_000;

export interface ReconcilerOptions {
  engine: Engine;
  name: string;
  stopping: AbortSignal;
  /** Sees a stored run to its end, and never rejects. */
  runToEnd: (run: string, machines: number) => Promise<void>;
  onPass: (outcome: PassOutcome) => void;
  /** It is called when the map's error appears or changes, and without one when it clears. */
  onError: (error?: string) => void;
  /** The reconciler carries on, and tries again after a rest. */
  onFault: (fault: unknown) => void;
}

/** Has one reconciler at work for each reconciled map, as the files change, until `stopping`. */
export async function reconcileMaps(
  { engine }: Runtime,
  stopping: AbortSignal,
  listenersFor: (map: string) => Omit<ReconcilerOptions, 'engine' | 'name' | 'stopping'>,
): Promise<void> {
  const working = new Map<string, Promise<void>>();
  // The first pause lets the daemon begin to listen, so that one which cannot makes no pass.
  await sleep(ROUND_MS, stopping);
  while (!stopping.aborted) {
    for (const { name } of engine.configuration.main.reconcile) {
      if (working.has(name)) continue;
      const reconciler = new Reconciler({ ...listenersFor(name), engine, name, stopping });
      working.set(
        name,
        reconciler.keep().finally(() => working.delete(name)),
      );
    }
    await sleep(ROUND_MS, stopping);
  }
  await Promise.all(working.values());
}

/** Makes one map's passes, while this process has the map's lease. */
export class Reconciler {
  private readonly options: ReconcilerOptions;
  private readonly alarm = new Alarm();
  private readonly clock = new ClockWatch();
  private lease?: Lease;
  /** Nobody else writes it while the lease is ours. */
  private record?: MapRecord;
  /** The last pass used this configuration. A reload may have fixed what that pass could not. */
  private configuration: Configuration;
  private hasRunEnded = false;
  private restsUntil = 0;

  constructor(options: ReconcilerOptions) {
    this.options = options;
    this.configuration = options.engine.configuration;
  }

  /** Resolves once the daemon is stopping, or its configuration no longer names the map. */
  async keep(): Promise<void> {
    const { engine, stopping, onFault } = this.options;
    const wake = () => this.alarm.ring();
    stopping.addEventListener('abort', wake);
    for (let map = this.settings(); map && !stopping.aborted; map = this.settings()) {
      try {
        if (performance.now() >= this.restsUntil) await this.round(map);
      } catch (fault) {
        await this.letGo(engine);
        this.restsUntil = performance.now() + Math.min(map.interval * 1000, LONGEST_REST_MS);
        if (!(fault instanceof LeaseLostError)) onFault(fault);
      }
      await this.alarm.wait(ROUND_MS);
    }
    stopping.removeEventListener('abort', wake);
    if (!stopping.aborted) await this.cancelRuns().catch(onFault);
    await this.letGo(engine);
  }

  private settings(): ReconcileSettings | undefined {
    const { engine, name } = this.options;
    return engine.configuration.main.reconcile.find((map) => map.name === name);
  }

  private async round(map: ReconcileSettings): Promise<void> {
    const { engine, stopping, onPass, onError } = this.options;
    const { store, leases } = engine.backend;
    this.lease ??= await leases.acquire(mapLease(map.name));
    // A step of the clock concerns only a record that was loaded before it.
    if (!this.record) this.clock.read(Date.now());
    if (!this.lease) return;
    this.record = inStepWith(this.clock, this.record ?? (await loadRecord(store, map.name)));

    const latest = await switches.get(store, map.name);
    if (latest?.isPaused) return this.cancelRuns();
    const isResumed = latest?.id !== this.record.resume;
    const hasNews = isResumed || this.hasRunEnded || this.configuration !== engine.configuration;
    const isDue = Date.now() >= (nextCheckAt(this.record, map) ?? 0);
    if (stopping.aborted || !(isDue || hasNews)) return;

    this.hasRunEnded = false;
    this.configuration = engine.configuration;
    const onRun = (id: string, machines: number) => void this.see(id, machines);
    const pass = new ReconcilePass(
      { engine, map, lease: this.lease, clock: this.clock, stopping, onRun, onError },
      isResumed ? { ...withoutBackOff(this.record), resume: latest?.id } : this.record,
    );
    onPass(await pass.run());
    this.record = pass.record;
  }

  /** Passes go on meanwhile, so that one slow machine does not hold up the repair of another. */
  private async see(run: string, machines: number): Promise<void> {
    await this.options.runToEnd(run, machines);
    this.hasRunEnded = true;
  }

  private cancelRuns(): Promise<void> {
    const { store } = this.options.engine.backend;
    return cancelRuns(store, runsUnderWay(this.record?.repairs ?? {}));
  }

  private async letGo({ backend }: Engine): Promise<void> {
    const lease = this.lease;
    this.lease = undefined;
    this.record = undefined;
    if (lease) await backend.leases.release(lease).catch(() => undefined);
  }
}
