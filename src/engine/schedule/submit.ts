import type { Configuration } from '../../config/configuration.ts';
import { draftEvent } from '../../events/draft.ts';
import { isDisruptive } from '../../plan/order.ts';
import { mapIdsOf } from '../../plan/owners.ts';
import { machineKey, type Action, type Plan } from '../../plan/plan.ts';
import type { Change, RecordWrite, Store } from '../../store/backend.ts';
import {
  desiredStates,
  GONE,
  isOutOfService,
  machineRecords,
  stops,
  type DesiredState,
  type MachineRecord,
} from '../../store/records/ledger.ts';
import { nameOwners } from '../../store/records/owners.ts';
import { playbookWrites } from '../../store/records/playbooks.ts';
import type { RunSummary } from '../../store/records/run-state.ts';
import {
  activeRuns,
  factSheetsOf,
  lookupsOf,
  ordersOf,
  progressOf,
  runSummaries,
  untouched,
  type MachineOrder,
} from '../../store/records/runs.ts';
import type { Sealer } from '../../store/records/sealer.ts';
import { rosterWrite } from '../budget/of-run.ts';
import type { Lookups } from '../cloud/clouds.ts';
import { lookupsWithoutSecrets } from '../machine/redactor.ts';
import { MachineReport } from '../machine/report.ts';
import { factsToStore } from '../run/fact-sheets.ts';
import { isModifyAction, ordersFor } from './orders.ts';

export type SubmitOptions = Pick<
  RunSummary,
  | 'requestedBy'
  | 'subject'
  | 'reason'
  | 'mapId'
  | 'mapName'
  | 'isDetached'
  | 'parallel'
  | 'poolSize'
> & {
  /**
   * A run that nobody asked for gives the desired states from before its plan. It stores none of
   * its own, so it supersedes no run, and any that has come since supersedes it.
   */
  yieldsAfter?: Map<string, DesiredState>;
};

export interface Submission {
  runId: string;
  plan: Plan;
  request: SubmitOptions;
  lookups: Lookups;
  sealer: Sealer;
  configuration: Configuration;
  pkiDir?: string;
  isEmulated?: boolean;
  /** These are the keys of the machines that an earlier run has left out of service. */
  outOfService?: Set<string>;
  /** A run that yields leaves the names of these keys to the runs that have come since its plan. */
  overtaken?: Set<string>;
}

/** Builds the one change that turns a plan into a stored run. */
export function changeFor(submission: Submission): { summary: RunSummary; change: Change } {
  const { runId, plan, lookups } = submission;
  const { yieldsAfter, ...request } = submission.request;
  const work = plan.actions.filter((action) => action.kind !== 'absent');
  const options = optionsOf(plan);
  const summary: RunSummary = {
    ...request,
    id: runId,
    mapId: request.mapId ?? plan.mapId,
    maps: mapIdsOf(plan),
    scope: plan.scope,
    isDetached: request.isDetached ?? false,
    action: plan.action,
    status: 'queued',
    createdAt: Date.now(),
    machineCount: work.length,
    ...(plan.retryOf && { retryOf: plan.retryOf }),
    ...(plan.playbooks && { hasPlaybooks: true }),
    ...(plan.playsOnlyBatches && { playsOnlyBatches: true }),
    ...((plan.mends || plan.action === 'adopt' || work.some(isModifyAction)) && { mends: true }),
    ...(options.length > 0 && { options }),
    ...(work.some(isDisruptive) && { replaceBatch: plan.replaceBatch }),
    ...(plan.canary && { canary: plan.canary }),
  };

  const writes: RecordWrite[] = [
    runSummaries.put(runId, summary),
    activeRuns.put(runId, true),
    ...(plan.roster ? [rosterWrite(runId, plan.roster, submission.sealer)] : []),
    ...playbookWrites(runId, plan, submission.sealer),
    ...lookupsWithoutSecrets(lookups, plan).map(([key, value]) => lookupsOf(runId).put(key, value)),
    ...(plan.referred ?? []).map((one) =>
      factSheetsOf(runId).put(one.name, factsToStore(submission, one)),
    ),
  ];
  const { reason } = request;
  const started = { action: plan.action, machines: work.length, requested_by: request.requestedBy };
  const events = [
    draftEvent('run.started', {
      run: runId,
      maps: summary.maps,
      ...started,
      ...(reason && { reason }),
    }),
  ];

  // Even a machine that is absent must not come back when an older run resumes.
  for (const { kind, target, onlyAt } of plan.actions) {
    if (kind !== 'absent' || onlyAt) continue;
    const key = machineKey(target);
    writes.push(desiredStates.put(key, { run: runId, goal: GONE }), stops.delete(key));
  }

  for (const { action, order } of ordersFor(work, submission)) {
    if (isModifyAction(action) && order.isReferredTo) {
      const facts = { ...factsToStore(submission, action.found, action.spec), isProvisional: true };
      writes.push(factSheetsOf(runId).put(order.id, facts));
    }
    const key = machineKey(order.target);
    if (yieldsAfter) order.yields = { after: yieldsAfter.get(key)?.run };
    else if (!isMistaken(action))
      writes.push(desiredStates.put(key, { run: runId, goal: order.wish }));
    writes.push(ordersOf(runId).put(order.id, order));
    if (takesName(action, order) && !submission.overtaken?.has(key))
      writes.push(nameOwners.put(key, { run: runId, mapId: order.mapId }));

    if (action.kind !== 'keep' && action.kind !== 'blocked') continue;
    const report = new MachineReport(runId, order, untouched());
    if (action.kind === 'keep') {
      report.reached({ status: 'existing', machine: action.found });
      report.succeeded();
    } else {
      report.failed(action.failure);
    }
    const ended = report.take();
    writes.push(progressOf(runId).put(order.id, ended.progress));
    // A rerun with nothing to do stays quiet.
    if (action.kind === 'blocked') events.push(...ended.events);
  }
  return { summary, change: { writes, events } };
}

function optionsOf({ action, actions }: Plan): NonNullable<RunSummary['options']> {
  if (action !== 'create') return [];
  return (['update', 'replace', 'prune'] as const).filter((option) =>
    actions.some(({ kind }) => kind === (option === 'prune' ? 'destroy' : option)),
  );
}

/** Only a run that would take more machines out of service needs to know. */
export async function outOfServiceAmong(store: Store, { actions }: Plan): Promise<Set<string>> {
  if (!actions.some(isDisruptive)) return new Set();
  const keys = actions.map(({ target }) => machineKey(target));
  const records = await machineRecords.getMany(store, keys);
  const down = actions.filter((action, index) => wasLeftDown(action, records[index]));
  return new Set(down.map(({ target }) => machineKey(target)));
}

/** A destroy owes its machine a start from the outset, and may never have got as far as the stop. */
function wasLeftDown(action: Action, record: MachineRecord | undefined): boolean {
  const isOfDestroy = record?.intent?.purpose === 'remove' && !record.replacing;
  const isRunning = 'found' in action && action.found?.state === 'running';
  const isNotReady = isRunning && action.found?.notReady !== undefined;
  return isNotReady || (isOutOfService(record) && !(isOfDestroy && isRunning));
}

/** A destroy that does not know whose remains it clears leaves the name with its owner. */
const takesName = (action: Action, { mapId }: MachineOrder): boolean =>
  action.kind === 'destroy' ? Boolean(mapId ?? action.found) : action.kind !== 'blocked';

export const isMistaken = (action: Action) => action.kind === 'blocked' && action.isMistaken;
