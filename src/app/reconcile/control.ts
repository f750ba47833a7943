/** Shows, pauses and resumes reconciled maps for an operator. It needs only the store. */
import type { ReconciledMap } from '../../client/types.ts';
import type { Backend, Store } from '../../store/backend.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { ReconcileSettings } from '../../config/main/reconcile.ts';
import { selectReconciled } from '../../config/reconciled.ts';
import { groupBy } from '../../base/collections.ts';
import type { SwitchKind } from '../../base/run-words.ts';
import { coversMap, withinScope, type Scope } from '../../base/scope.ts';
import { suggest } from '../../base/suggest.ts';
import { draftEvent } from '../../events/draft.ts';
import { findClaimants } from '../../engine/index.ts';
import { machineKey, type Plan } from '../../plan/plan.ts';
import { someOf } from '../../base/wording.ts';
import { RefusedError } from '../../base/refused.ts';
import { declaredRecords, type DeclaredRecord } from '../../store/records/declared.ts';
import { activeRuns, newRunId } from '../../store/records/runs.ts';
import { recordSwitch } from '../audit/switches.ts';
import { idOfHeldMap, reconciledMapsIn, type ScopedFiles } from '../scope/files.ts';
import { nextCheckAt, troubleOf } from './back-off.ts';
import { listDeclared } from './declared/records.ts';
import { isNotReady } from './health.ts';
import {
  isRolling,
  isUnderWay,
  loadRecord,
  mapLease,
  mapRecords,
  switches,
  type MapRecord,
  type Repair,
} from './records.ts';
import { cancelRuns, runsUnderWay } from './wanted.ts';
import { windowAt } from './window.ts';

type MapState = ReconciledMap['state'];

/** A process knows this much of a reconciled map, whether or not it keeps that. */
type KnownMap = Pick<ReconcileSettings, 'name' | 'interval' | 'window'> & {
  declared?: DeclaredRecord;
};

/** Lists the held maps that the scope covers, and then the declared ones. */
export async function listReconciled(store: Store, files: ScopedFiles): Promise<KnownMap[]> {
  const declared = (await listDeclared(store))
    .filter(([, { mapId }]) => coversMap(files.scope, mapId))
    .map(([name, one]) => ({ name, interval: one.interval, window: one.window, declared: one }));
  return [...reconciledMapsIn(files), ...declared];
}

const timeOf = (ms: number | undefined) => (ms === undefined ? null : new Date(ms).toISOString());

const namesOf = (machines: { name: string }[]) => machines.map(({ name }) => name);

async function describeMap({ store, leases }: Backend, map: KnownMap) {
  const [record, latest, [isKept = false]] = await Promise.all([
    loadRecord(store, map.name),
    switches.get(store, map.name),
    leases.held([mapLease(map.name)]),
  ]);
  const paused = latest?.isPaused ?? false;
  const { failures, error } = troubleOf(record);
  const atWork = map.declared?.isSuspended ? 'suspended' : stateOf(record, isKept);
  const state: MapState = paused ? 'paused' : atWork;
  const window = windowAt(map.window, Date.now());
  // No pass notes the end of a run while the map is paused.
  const active = new Set(await activeRuns.keys(store));
  const repairs = Object.values(record.repairs).filter(({ run }) => active.has(run));
  const isHealing = (repair: Repair) => isUnderWay(repair) && repair.kind === 'heal';
  return {
    name: map.name,
    declared_by: map.declared?.caller ?? null,
    tearing_down: map.declared?.isTornDown ?? false,
    paused,
    state,
    last_checked_at: timeOf(record.checkedAt),
    next_check_at:
      paused || state === 'suspended' || !isKept ? null : timeOf(nextCheckAt(record, map)),
    last_run: record.lastRun ?? null,
    failures,
    error: error ?? null,
    drifted: namesOf(Object.values(record.drift)),
    stopped: record.stopped,
    unowned: record.unowned,
    spared: record.spared,
    rolling: namesOf(repairs.filter(isRolling)),
    healing: namesOf(repairs.filter(isHealing)),
    not_ready: namesOf(Object.values(record.health).filter(isNotReady)),
    awaiting_window: record.awaitingWindow,
    window_opens_at: window.isOpen ? null : timeOf(window.until),
    window_closes_at: window.isOpen ? timeOf(window.until) : null,
  };
}

export async function describeMaps(backend: Backend, configuration: Configuration, scope?: Scope) {
  const maps = await listReconciled(backend.store, { configuration, scope });
  return Promise.all(maps.map((map) => describeMap(backend, map)));
}

function stateOf(record: MapRecord, isKept: boolean): MapState {
  if (!isKept) return 'unattended';
  if (troubleOf(record).error) return 'failing';
  if (runsUnderWay(record.repairs).length > 0) return 'repairing';
  if (record.checkedAt === undefined || record.isWaiting) return 'waiting';
  return Object.keys(record.drift).length > 0 ? 'drifted' : 'ok';
}

/** Pauses or resumes a map on every daemon, and gives the map as it then stands. */
export async function switchReconciling(
  source: ScopedFiles & { backend: Backend },
  name: string,
  action: SwitchKind,
  by: string,
) {
  const { backend } = source;
  const map = await findReconciled(backend.store, source, name);
  const mapId = map.declared?.mapId ?? idOfHeldMap(source, name);
  await setPaused(backend.store, name, action === 'pause', by, mapId);
  return describeMap(backend, map);
}

async function findReconciled(store: Store, files: ScopedFiles, name: string): Promise<KnownMap> {
  const maps = await listReconciled(store, files);
  const map = maps.find((one) => one.name === name);
  if (map) return map;
  const names = maps.map((one) => one.name);
  const lack = name.includes('/')
    ? 'Nothing has declared a map'
    : '"reconcile" in the main file names no map';
  const message = `${lack}${withinScope(files.scope)} "${name}".${suggest(name, names)}`;
  throw new RefusedError('missing', message);
}

/** A pause also cancels the runs of passes. A resume ends any back-off, even without a pause. */
export async function setPaused(
  store: Store,
  name: string,
  isPaused: boolean,
  by: string,
  mapId?: string,
) {
  const wasPaused = (await switches.get(store, name))?.isPaused ?? false;
  const id = newRunId();
  const type = isPaused ? 'reconcile.paused' : 'reconcile.resumed';
  await store.commit({
    writes: [
      switches.put(name, { id, isPaused }),
      ...recordSwitch(by, isPaused ? 'pause' : 'resume', { id, name, mapId }),
    ],
    events:
      wasPaused === isPaused
        ? []
        : [draftEvent(type, { run: id, maps: [mapId ?? null], name, requested_by: by })],
  });
  // A run that is stored after this read is cancelled by its reconciler, which then sees the pause.
  const record = isPaused ? await mapRecords.get(store, name) : undefined;
  if (record) await cancelRuns(store, runsUnderWay(record.repairs));
}

/** Gives the warnings for a plan that destroys machines which a daemon would bring back. */
export async function warnOfReturns(store: Store, configuration: Configuration, plan: Plan) {
  const destroys = plan.actions.filter((action) => action.kind === 'destroy');
  if (destroys.length === 0) return [];
  const destroyed = new Set(destroys.map(({ target }) => machineKey(target)));
  const held = configuration.main.reconcile.map((map) => {
    const { specs } = selectReconciled(configuration, map);
    return [map.name, specs.filter((spec) => destroyed.has(machineKey(spec)))] as const;
  });
  const machines = destroys.flatMap(({ found }) => found ?? []);
  const declared = groupBy(machines, await findClaimants(store, machines));

  const warnings: string[] = [];
  for (const [name, returning] of [...held, ...declared]) {
    if (name === undefined || returning.length === 0) continue;
    const isHalted =
      (await switches.get(store, name))?.isPaused ||
      (await declaredRecords.get(store, name))?.isSuspended;
    const when = isHalted ? ' once it is resumed' : '';
    warnings.push(
      `The map ${name} is reconciled, so a daemon will create ${someOf(returning.map((one) => one.name))} again${when}. ` +
        'To prevent that, edit the map first.',
    );
  }
  return warnings;
}
