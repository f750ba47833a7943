import type { ClockWatch } from '../../base/clock.ts';
import type { Lease } from '../../store/backend.ts';
import type { Selection } from '../../config/model/selection.ts';
import { formatDiagnostic } from '../../base/diagnostic.ts';
import type { ReconcileSettings } from '../../config/main/reconcile.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { draftEvent, tellingOf } from '../../events/draft.ts';
import type { EventDraft } from '../../events/event.ts';
import { redact } from '../../events/serializer.ts';
import type { Cure } from '../../plan/drift.ts';
import { machineKey, type Plan } from '../../plan/plan.ts';
import type { Engine } from '../../engine/index.ts';
import { RefusedError } from '../../base/refused.ts';
import { gistOfError } from '../../base/wording.ts';
import type { DesiredState } from '../../store/records/ledger.ts';
import { newRunId } from '../../store/records/runs.ts';
import { assess, toProbe } from './assess.ts';
import { followUp, withAttempts } from './back-off.ts';
import { inStepWith } from './clock.ts';
import { onlyCures, withCures } from './healing.ts';
import type { KeptMap, PassOutcome, PassResult } from './kept.ts';
import { PassPlanner, reasonFor } from './planning.ts';
import { probeRound } from './probing.ts';
import { planPruning } from './pruning.ts';
import { mapRecords, switches, type MapRecord } from './records.ts';
import { takesDown, withinWindow } from './roll.ts';
import { stoppedAmong } from './stopped.ts';
import { assessTeardown } from './teardown.ts';
import {
  desiredStatesOf,
  hasRival,
  TORN_DOWN,
  wantedBy,
  withdrawOutdated,
  type WantedOf,
} from './wanted.ts';
import { windowAt, windowOfHealing } from './window.ts';

export interface PassOptions {
  engine: Engine;
  kept: KeptMap;
  /** The map's lease guards every commit. */
  lease: Lease;
  clock: ClockWatch;
  stopping: AbortSignal;
  /** It is called once the run is stored. The caller sees the run to its end. */
  onRun: (id: string, machines: number) => void;
  /** It is called when the map's error appears or changes, and without one when it clears. */
  onError: (error?: string) => void;
}

/** A pass reads this before it asks the cloud. */
interface Reading {
  selection: Selection;
  at: number;
  wantedOf: WantedOf;
}

/** A run gives way to every run that has come since these desired states were read. */
type Terms = Pick<Reading, 'wantedOf'> & { desired: Map<string, DesiredState> };

/** One run to store. Healing is a run of its own, so that its failure stops no other repair. */
interface Work {
  plan: Plan;
  cures?: Map<string, Cure>;
}

/** A pass looks at one map once, and stores a run if there is work. */
export class ReconcilePass {
  private record: MapRecord;
  private readonly options: PassOptions & { map: ReconcileSettings };
  /** This is the `run` of its events. No run is stored under it. */
  private readonly id = newRunId();
  private mapId?: string;
  /** This is set once what the pass has made of it is stored. */
  private plan?: Plan;

  constructor(options: PassOptions, record: MapRecord) {
    this.options = { ...options, map: options.kept.settings };
    this.record = { ...record };
  }

  /** Rejects only if the store fails, or the lease has been lost. */
  async run(): Promise<PassResult> {
    const { engine, kept, lease } = this.options;
    this.record.repairs = await followUp(engine.backend.store, this.record.repairs);
    const selection = await kept.select(lease);
    this.mapId = selection.mapId;
    const outcome = await this.actOn(selection);
    return { outcome, record: this.record, selection, plan: this.plan };
  }

  private async actOn(selection: Selection): Promise<PassOutcome> {
    const { engine, kept, map } = this.options;
    const { store } = engine.backend;
    const fault = selection.diagnostics.find(({ severity }) => severity === 'error');
    if (fault && !kept.isTornDown)
      return this.fail(formatDiagnostic(fault).replaceAll(/\n\s*/g, '. '), false);

    const at = performance.now();
    const { sealer } = engine.openClouds();
    const wantedOf = kept.isTornDown ? TORN_DOWN : wantedBy(selection, map, sealer);
    this.record.repairs = await withdrawOutdated(store, this.record.repairs, wantedOf);
    try {
      const reading = { selection, at, wantedOf };
      return await (kept.isTornDown ? this.tearDown(reading) : this.reconcile(reading));
    } catch (error) {
      if (this.options.stopping.aborted && error === this.options.stopping.reason) return 'skipped';
      if (error instanceof RefusedError) return this.fail(error.message, error.blame === 'cloud');
      if (error instanceof DriverError) return this.fail(error.message, true);
      throw error;
    }
  }

  private async reconcile(reading: Reading): Promise<PassOutcome> {
    const { engine, kept, map, stopping } = this.options;
    const { store } = engine.backend;
    const { selection, at, wantedOf } = reading;
    const keys = [...selection.specs.map(machineKey), ...Object.keys(this.record.drift)];
    const desired = await desiredStatesOf(store, keys);
    if (await hasRival(store, keys, desired)) return this.skip();

    const { update, replace, prune } = map;
    const planner = new PassPlanner(engine, selection, map);
    const listedAt = Date.now();
    const plan = await planner.plan({ update, replace, inspect: prune });

    const { record } = this;
    const stopped = await stoppedAmong(engine, plan);
    const window = windowAt(map.window, Date.now());
    const situation = { map, record, stopped, window };
    const probing = { first: record.nextToProbe, signal: stopping };
    const round = await probeRound(engine, toProbe(plan, situation), probing);
    this.record = inStepWith(this.options.clock, record);
    const { findings, events, problem, repairing, cures, ripe } = assess(plan, {
      ...situation,
      record: this.record,
      configuration: engine.configuration,
      round,
      wantedOf,
      whyUnplayable: planner.whyUnplayable,
      isTemplated: selection.isTemplated,
      passId: this.id,
    });

    const repairs = ripe.length > 0 ? await planPruning(planner, map, ripe) : repairing;
    const all: Work[] = [{ plan: withinWindow(repairs, window) }];
    if (cures.size > 0) {
      const healing = onlyCures(await planner.plan({ heal: cures }), cures);
      all.push({ plan: withinWindow(healing, windowOfHealing(map, window)), cures });
    }
    const work = all.filter((one) => one.plan.actions.length > 0);

    const hasNews = events.length > 0 || work.length > 0;
    if (hasNews && !(await kept.isSteady(selection, at))) return this.skip();
    if (await hasRival(store, keys, desired)) return this.skip();

    await this.save({ ...findings, missing: missingIn(plan, listedAt) }, problem, events);
    this.plan = plan;
    let outcome: PassOutcome = problem ? 'failed' : 'idle';
    for (const one of work) outcome = await this.submit(one, { wantedOf, desired });
    return outcome;
  }

  private async tearDown({ selection, at, wantedOf }: Reading): Promise<PassOutcome> {
    const { engine, kept, map } = this.options;
    const { store } = engine.backend;
    const plan = await engine.planner(map.scope).tearDown(selection);
    const keys = plan.actions.map(({ target }) => machineKey(target));
    const desired = await desiredStatesOf(store, keys);
    if ((await hasRival(store, keys, desired)) || !(await kept.isSteady(selection, at)))
      return this.skip();

    const { findings, problem, destroying } = assessTeardown(plan, this.record, map);
    await this.save(findings, problem);
    this.plan = plan;
    if (destroying.actions.length === 0) return problem ? 'failed' : 'idle';
    return this.submit({ plan: destroying }, { wantedOf, desired });
  }

  private async submit({ plan, cures }: Work, { wantedOf, desired }: Terms): Promise<PassOutcome> {
    const { engine, kept, map, lease, stopping, onRun } = this.options;
    const latest = await switches.get(engine.backend.store, map.name);
    if (latest?.isPaused || stopping.aborted) return 'skipped';

    const request = {
      ...kept.origin,
      subject: `map ${map.name}`,
      reason: reasonFor(plan, cures),
      mapId: plan.mapId,
      parallel: true,
      poolSize: engine.configuration.main.poolSize,
      yieldsAfter: desired,
    };
    const { actions } = plan;
    const { repairs, healing, rolled } = this.record;
    const taken = cures ? [] : actions.filter(takesDown).map(({ target }) => machineKey(target));
    const recordWith = (run: string): MapRecord => ({
      ...this.record,
      lastRun: run,
      repairs: withAttempts(repairs, actions, { run, wantedOf, heals: cures !== undefined }),
      healing: cures ? withCures(healing, actions, cures, wantedOf) : healing,
      rolled: [...new Set([...rolled, ...taken])],
    });
    const { id } = await engine.submit(plan, request, (run) => ({
      guards: [lease],
      writes: [mapRecords.put(map.name, recordWith(run))],
    }));
    this.record = recordWith(id);
    onRun(id, plan.actions.length);
    return 'repairing';
  }

  private async skip(): Promise<PassOutcome> {
    await this.save({ isWaiting: true }, this.record.error);
    return 'skipped';
  }

  private async fail(error: string, backsOff: boolean): Promise<PassOutcome> {
    await this.save({ failures: this.record.failures + 1, backsOff }, error);
    return 'failed';
  }

  /** Events go with the record that remembers them, so no restart and no other daemon repeats one. */
  private async save(
    changes: Partial<MapRecord>,
    problem: string | undefined,
    events: EventDraft[] = [],
  ) {
    const { engine, map, lease, onError } = this.options;
    const error = problem && redact(problem, engine.configuration.listSecrets());
    const isNews = gistOfError(error) !== gistOfError(this.record.error);
    const about = { run: this.id, name: map.name };
    const news = error
      ? draftEvent('reconcile.failed', { ...about, error })
      : draftEvent('reconcile.recovered', about);

    const record = { ...this.record, ...changes, error, checkedAt: Date.now() };
    await engine.backend.store.commit({
      guards: [lease],
      writes: [mapRecords.put(map.name, record)],
      events: tellingOf([this.mapId ?? null], isNews ? [news, ...events] : events),
    });
    this.record = record;
    if (isNews) onError(error);
  }
}

function missingIn({ actions, mapId }: Plan, at: number): MapRecord['missing'] {
  const targets = actions.flatMap((one) => (one.kind === 'create' && !one.found ? one.target : []));
  return targets.length > 0 ? { at, mapId, targets } : undefined;
}
