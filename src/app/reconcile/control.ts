/** Shows, pauses and resumes reconciled maps for an operator. It needs only the store. */
import type { Backend, Store } from '../../store/backend.ts';
import type { Configuration } from '../../config/configuration.ts';
import type { ReconcileSettings } from '../../config/main/reconcile.ts';
import { selectReconciled } from '../../config/reconciled.ts';
import type { SwitchKind } from '../../base/run-words.ts';
import { withinScope, type Scope } from '../../base/scope.ts';
import { suggest } from '../../base/suggest.ts';
import { draftEvent } from '../../events/draft.ts';
import { machineKey, type Plan } from '../../plan/plan.ts';
import { someOf } from '../../base/wording.ts';
import { RefusedError } from '../../base/refused.ts';
import { activeRuns, newRunId } from '../../store/records/runs.ts';
import { recordSwitch } from '../audit/switches.ts';
import { idOfHeldMap, reconciledMapsIn, type ScopedFiles } from '../scope/files.ts';
import { isGivenUp, nextCheckAt } from './back-off.ts';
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

type MapState = 'ok' | 'drifted' | 'repairing' | 'waiting' | 'failing' | 'paused' | 'unattended';

const timeOf = (ms: number | undefined) => (ms === undefined ? null : new Date(ms).toISOString());

const namesOf = (machines: { name: string }[]) => machines.map(({ name }) => name);

async function describeMap({ store, leases }: Backend, map: ReconcileSettings) {
  const [record, latest, [isKept = false]] = await Promise.all([
    loadRecord(store, map.name),
    switches.get(store, map.name),
    leases.held([mapLease(map.name)]),
  ]);
  const paused = latest?.isPaused ?? false;
  const { failures, error } = troubleOf(record);
  const state: MapState = paused ? 'paused' : stateOf(record, isKept);
  const window = windowAt(map.window, Date.now());
  // No pass notes the end of a run while the map is paused.
  const active = new Set(await activeRuns.keys(store));
  const repairs = Object.values(record.repairs).filter(({ run }) => active.has(run));
  const isHealing = (repair: Repair) => isUnderWay(repair) && repair.kind === 'heal';
  return {
    name: map.name,
    paused,
    state,
    last_checked_at: timeOf(record.checkedAt),
    next_check_at: paused || !isKept ? null : timeOf(nextCheckAt(record, map)),
    last_run: record.lastRun ?? null,
    failures,
    error: error ?? null,
    drifted: namesOf(Object.values(record.drift)),
    stopped: record.stopped,
    unowned: record.unowned,
    rolling: namesOf(repairs.filter(isRolling)),
    healing: namesOf(repairs.filter(isHealing)),
    not_ready: namesOf(Object.values(record.health).filter(isNotReady)),
    awaiting_window: record.awaitingWindow,
    window_opens_at: window.isOpen ? null : timeOf(window.until),
    window_closes_at: window.isOpen ? timeOf(window.until) : null,
  };
}

export function describeMaps(backend: Backend, configuration: Configuration, scope?: Scope) {
  const maps = reconciledMapsIn({ configuration, scope });
  return Promise.all(maps.map((map) => describeMap(backend, map)));
}

function stateOf(record: MapRecord, isKept: boolean): MapState {
  if (!isKept) return 'unattended';
  if (troubleOf(record).error) return 'failing';
  if (runsUnderWay(record.repairs).length > 0) return 'repairing';
  if (record.checkedAt === undefined || record.isWaiting) return 'waiting';
  return Object.keys(record.drift).length > 0 ? 'drifted' : 'ok';
}

/** Gives the trouble of the map itself, or else that of the machine that has been tried most often. */
function troubleOf({ failures, error, repairs }: MapRecord): { failures: number; error?: string } {
  const [worst] = Object.values(repairs)
    .filter(({ isNeeded, attempts }) => isNeeded && attempts > 0)
    .filter((repair) => repair.endedAt !== undefined || repair.error !== undefined)
    .sort((a, b) => b.attempts - a.attempts);
  if (failures > 0 || !worst) return { failures, error };
  const cause = worst.error ?? 'It needs repair again.';
  const change = worst.kind === 'replace' ? 'replaced' : 'restarted';
  const outlook = `It is not ${change} again until its entry changes or the map is resumed.`;
  return {
    failures: worst.endedAt === undefined ? worst.attempts - 1 : worst.attempts,
    error: isGivenUp(worst) ? `${worst.name}: ${outlook} ${cause}` : `${worst.name}: ${cause}`,
  };
}

/** Pauses or resumes a map on every daemon, and gives the map as it then stands. */
export async function switchReconciling(
  source: ScopedFiles & { backend: Backend },
  name: string,
  action: SwitchKind,
  by: string,
) {
  const { backend } = source;
  const map = findReconciled(source, name);
  await setPaused(backend.store, name, action === 'pause', by, idOfHeldMap(source, name));
  return describeMap(backend, map);
}

function findReconciled(files: ScopedFiles, name: string): ReconcileSettings {
  const maps = reconciledMapsIn(files);
  const map = maps.find((one) => one.name === name);
  if (map) return map;
  const names = maps.map((one) => one.name);
  const message = `"reconcile" in the main file names no map${withinScope(files.scope)} "${name}".${suggest(name, names)}`;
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
  const destroyed = new Set(
    plan.actions.filter(({ kind }) => kind === 'destroy').map(({ target }) => machineKey(target)),
  );
  if (destroyed.size === 0) return [];
  const warnings: string[] = [];
  for (const map of configuration.main.reconcile) {
    const { specs } = selectReconciled(configuration, map);
    const names = specs.filter((spec) => destroyed.has(machineKey(spec))).map(({ name }) => name);
    if (names.length === 0) continue;
    const when = (await switches.get(store, map.name))?.isPaused ? ' once it is resumed' : '';
    warnings.push(
      `The map ${map.name} is reconciled, so a daemon will create ${someOf(names)} again${when}. ` +
        'To prevent that, edit the map first.',
    );
  }
  return warnings;
}
