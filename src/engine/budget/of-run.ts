/** The budget as a run stores it, and as its scheduler and its steps open it. */
import { ageOf } from '../../base/clock.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { describeUsedUp, type Member, type Roster } from '../../plan/budget.ts';
import { someOf } from '../../base/wording.ts';
import type { Backend, RecordWrite } from '../../store/backend.ts';
import { places } from '../../store/records/places.ts';
import {
  loadOrders,
  rosterOf,
  runLease,
  runSummaries,
  type MachineOrder,
} from '../../store/records/runs.ts';
import type { ProtectedSpec, Sealer } from '../../store/records/sealer.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { StepFailure } from '../machine/errors.ts';
import type { StepContext } from '../steps/context.ts';
import type { Budget, BudgetOptions, Claim } from './budget.ts';

const ROSTER = 'roster';
/** A run of 0.1.0 stored its budget only if `replace_batch` was set. */
export const UNSTATED_BUDGET = 2;
/** A place that has stood unused for this long is asked for again, since others may have fallen sick. */
const UNUSED_MS = 30_000;

export function rosterWrite(runId: string, roster: Roster, sealer: Sealer): RecordWrite {
  // A probe needs none of the bulky settings.
  const slim = { settings: null, deployment: undefined, hostVars: undefined };
  const members = roster.members.map(({ spec, ...member }) => ({
    ...member,
    ...(spec && { spec: sealer.protect({ ...spec, ...slim }) }),
  }));
  return rosterOf(runId).put(ROSTER, { ...roster, members });
}

export async function openBudget(
  runId: string,
  options: Pick<BudgetOptions, 'backend' | 'clouds' | 'guards' | 'signal'>,
): Promise<{ budget: Budget; size: number }> {
  const { backend, clouds } = options;
  const [summary, roster, loaded] = await Promise.all([
    runSummaries.get(backend.store, runId),
    loadRoster(backend, clouds, runId),
    import('./budget.ts'),
  ]);
  const size = summary?.replaceBatch ?? UNSTATED_BUDGET;
  const holder = { lease: runLease(runId), run: runId };
  return { budget: new loaded.Budget({ ...options, roster, size, holder }), size };
}

/** A run that was stored without a roster goes by its own machines. */
async function loadRoster({ store }: Backend, clouds: Clouds, runId: string): Promise<Roster> {
  const stored = await rosterOf(runId).get(store, ROSTER);
  if (stored) return { ...stored, members: stored.members.map((one) => reveal(one, clouds)) };
  const orders = (await loadOrders(store, runId)).filter((one) => one.found && !one.destroy);
  return { members: orders.map(({ target }) => ({ target })), ignored: [] };
}

function reveal({ spec, ...member }: Member<ProtectedSpec>, clouds: Clouds): Member {
  try {
    return { ...member, spec: spec && clouds.sealer.reveal(spec, clouds.configuration) };
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    return { ...member, obstacle: error.message };
  }
}

export function claimOf({ id, target, found, rollout }: MachineOrder): Claim {
  return { id, target, location: found?.location, isResumed: rollout === 'resumed' };
}

/**
 * Throws unless the machine may go down now. The scheduler has taken a place for it, but another run
 * may have freed that while this one had no process.
 */
export async function keepPlace({ order, lock, clouds, signals }: StepContext): Promise<void> {
  if (!order.rollout) return;
  const { backend, report, key } = lock;
  const place = await places.get(backend.store, key);
  if (place?.order?.run === report.runId && ageOf(place.takenAt) < UNUSED_MS) return;

  const signal = signals.cancellation;
  const { budget, size } = await openBudget(report.runId, { backend, clouds, signal });
  const verdict = await budget.admit({ claims: [claimOf(order)], room: 1 });
  if (verdict.kind === 'granted') return;
  const others =
    verdict.kind === 'wait' ? verdict.names.filter((one) => one !== order.target.name) : [];
  const cause =
    verdict.kind === 'used up'
      ? describeUsedUp(size, [...verdict.outages.values()])
      : `other machines of its map have gone out of service since it was given its place${others.length > 0 ? `: ${someOf(others)}` : ''}. Run the command again.`;
  throw new StepFailure({ kind: 'dependency', message: `It was left as it is, because ${cause}` });
}
