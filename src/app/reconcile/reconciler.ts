import { ClockWatch } from '../../base/clock.ts';
import type { Lease } from '../../store/backend.ts';
import { LeaseLostError } from '../../store/errors.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { Engine } from '../../engine/index.ts';
import { Alarm, sleep } from '../../base/time.ts';
import type { Runtime } from '../runtime.ts';
import { nextCheckAt, withoutBackOff } from './back-off.ts';
import { inStepWith } from './clock.ts';
import type { DeclaredMaps } from './declared/declarations.ts';
import { findHeld, type KeptMap, type PassOutcome } from './kept.ts';
import { ReconcilePass } from './pass.ts';
import { loadRecord, mapLease, switches, type MapRecord } from './records.ts';
import { cancelRuns, hasRunEnded, runsUnderWay } from './wanted.ts';

/** A reload, a resume or a free lease is noticed within this time. */
const ROUND_MS = 500;
/** A reconciler rests at most this long after a fault of the store, or a lost lease. */
const LONGEST_REST_MS = 30_000;

export interface ReconcilerOptions {
  engine: Engine;
  name: string;
  /** The map is looked for here if the main file does not name it. */
  declared?: DeclaredMaps;
  stopping: AbortSignal;
  /** Sees a stored run to its end, and never rejects. */
  runToEnd: (run: string, machines: number) => Promise<void>;
  onPass: (outcome: PassOutcome) => void;
  /** It is called when the map's error appears or changes, and without one when it clears. */
  onError: (error?: string) => void;
  /** The reconciler carries on, and tries again after a rest. */
  onFault: (fault: unknown) => void;
  /** It is called when the map is no longer kept. */
  onEnd?: () => void;
}

/** Has one reconciler at work for each reconciled map, as files and declarations change, until `stopping`. */
export async function reconcileMaps(
  { engine }: Pick<Runtime, 'engine'>,
  declared: DeclaredMaps,
  stopping: AbortSignal,
  listenersFor: (
    map: string,
  ) => Omit<ReconcilerOptions, 'engine' | 'name' | 'declared' | 'stopping'>,
): Promise<void> {
  const working = new Map<string, Promise<void>>();
  // The first pause lets the daemon begin to listen, so that one which cannot makes no pass.
  await sleep(ROUND_MS, stopping);
  while (!stopping.aborted) {
    const held = engine.configuration.main.reconcile.map(({ name }) => name);
    for (const name of [...held, ...declared.names()]) {
      if (working.has(name)) continue;
      const reconciler = new Reconciler({
        ...listenersFor(name),
        engine,
        name,
        declared,
        stopping,
      });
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
  private restsUntil = 0;

  constructor(options: ReconcilerOptions) {
    this.options = options;
    this.configuration = options.engine.configuration;
  }

  /** Resolves once the daemon is stopping, or the map is no longer named or declared. */
  async keep(): Promise<void> {
    const { stopping, onFault, onEnd } = this.options;
    const wake = () => this.alarm.ring();
    stopping.addEventListener('abort', wake);
    let last: KeptMap | undefined;
    for (let map = this.find(); map && !stopping.aborted; map = this.find()) {
      last = map;
      try {
        if (performance.now() >= this.restsUntil) await this.round(map);
      } catch (fault) {
        await this.letGo(map);
        const restMs = Math.min(map.settings.interval * 1000, LONGEST_REST_MS);
        this.restsUntil = performance.now() + restMs;
        if (!(fault instanceof LeaseLostError)) onFault(fault);
      }
      await this.alarm.wait(ROUND_MS);
    }
    stopping.removeEventListener('abort', wake);
    const isDropped = !stopping.aborted;
    if (isDropped) await this.cancelRuns().catch(onFault);
    await this.letGo(last);
    if (isDropped) await last?.forget?.().catch(onFault);
    onEnd?.();
  }

  private find(): KeptMap | undefined {
    const { engine, name, declared } = this.options;
    return findHeld(engine, name) ?? declared?.find(name);
  }

  private async round(map: KeptMap): Promise<void> {
    const { engine, name, stopping, runToEnd, onPass, onError } = this.options;
    const { store, leases } = engine.backend;
    if (!(await map.isLatest({ hasLease: this.lease !== undefined }))) return this.letGo(map);
    const lease = (this.lease ??= await leases.acquire(mapLease(name)));
    // A step of the clock concerns only a record that was loaded before it.
    if (!this.record) this.clock.read(Date.now());
    if (!lease) return;
    const record = inStepWith(this.clock, this.record ?? (await loadRecord(store, name)));
    this.record = record;

    const latest = await switches.get(store, name);
    if (latest?.isPaused || map.isSuspended) {
      await this.cancelRuns();
      return map.note?.({ outcome: map.isSuspended ? 'suspended' : 'paused', record });
    }
    const isResumed = latest?.id !== record.resume;
    const hasNews = isResumed || this.configuration !== engine.configuration;
    const isDue = map.awaitsPass || Date.now() >= (nextCheckAt(record, map.settings) ?? 0);
    if (!isDue && !hasNews && !(await hasRunEnded(store, record.repairs))) return;

    await map.inTurn(async () => {
      if (stopping.aborted) return;
      this.configuration = engine.configuration;
      // Passes go on during a run, so that one slow machine does not hold up the repair of another.
      const onRun = (id: string, machines: number) => void runToEnd(id, machines);
      const result = await new ReconcilePass(
        { engine, kept: map, lease, clock: this.clock, stopping, onRun, onError },
        isResumed ? { ...withoutBackOff(record), resume: latest?.id } : record,
      ).run();
      this.record = result.record;
      onPass(result.outcome);
      map.note?.(result);
    });
  }

  private cancelRuns(): Promise<void> {
    const { store } = this.options.engine.backend;
    return cancelRuns(store, runsUnderWay(this.record?.repairs ?? {}));
  }

  private async letGo(map: KeptMap | undefined): Promise<void> {
    const { backend } = this.options.engine;
    const lease = this.lease;
    this.lease = undefined;
    this.record = undefined;
    map?.note?.();
    if (lease) await backend.leases.release(lease).catch(() => undefined);
  }
}
