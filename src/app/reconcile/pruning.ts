/** Decides when a machine that has left its map may be destroyed with nobody watching. */
import type { Configuration } from '../../config/configuration.ts';
import { hasErrors } from '../../base/diagnostic.ts';
import { isDeclared, MAIN_FILE, type ReconcileSettings } from '../../config/main/reconcile.ts';
import { selectReconciled } from '../../config/reconciled.ts';
import { wouldAwaitPlaybooks } from '../../plan/gates.ts';
import { machineKey, type Action, type NotedMachine, type Plan } from '../../plan/plan.ts';
import { someTargets } from '../../base/wording.ts';
import { unseenProviders } from '../../plan/targets.ts';
import { mayRepair } from './back-off.ts';
import { strayedAt } from './drift.ts';
import type { PassPlanner } from './planning.ts';
import type { MapRecord } from './records.ts';
import { awaitsPruning, foundBy, narrow, troubleWith } from './triage.ts';

export function describeExcess(strays: NotedMachine[], map: ReconcileSettings) {
  const { maxDestroy = 0, spelling = MAIN_FILE } = map;
  if (strays.length <= maxDestroy) return undefined;
  // No command can be given a declared map.
  const wayOut = isDeclared(map) ? 'that is raised' : 'destroyed with "cloudctl -m MAP --prune"';
  return (
    `The map no longer lists ${someTargets(strays)}, and "${spelling.maxDestroy}" allows ${maxDestroy}. Nothing ` +
    `is done until they are listed again, or ${wayOut}.`
  );
}

/** Says why a map that is to be pruned cannot be. */
export function obstacleToPruning(
  configuration: Configuration,
  map: ReconcileSettings,
  { hasGaps, doubt, mapId, notedMachines: strays = [] }: Plan,
): string | undefined {
  if (!map.prune) return undefined;
  const [unusable] = unseenProviders(configuration);
  if (unusable) return `Nothing is pruned while provider "${unusable}" cannot be used.`;
  if (hasGaps) return 'Nothing is pruned while a provider cannot be listed in full.';
  if (strays.length === 0) return doubt && `Nothing is pruned. ${doubt}`;

  // Else this map might destroy a machine with its disks, and that one make an empty one.
  for (const other of configuration.main.reconcile.filter(({ name }) => name !== map.name)) {
    const selection = selectReconciled(configuration, other);
    // Whoever declares a map must not learn of the held ones.
    if (isDeclared(map)) {
      if (selection.mapId === mapId)
        return `Nothing is pruned while a held map has the id "${mapId}" too.`;
      continue;
    }
    const refusal = `Nothing is pruned while the map ${other.name}`;
    if (selection.mapId === mapId) return `${refusal} has the id "${mapId}" too.`;
    if (hasErrors(selection.diagnostics))
      return `${refusal} has errors: it may list ${someTargets(strays)}.`;
  }
  return doubt && `Nothing is pruned. ${doubt}`;
}

/** What has left the map may be standing in for a machine that has yet to come up. */
export function isShortOfMachines({ actions }: Plan, stopped: Set<string>): boolean {
  const isUnready = (action: Action) => action.kind !== 'keep' && foundBy(action)?.notReady;
  return actions
    .filter((action) => !stopped.has(machineKey(action.target)) && !awaitsPruning(action))
    .some(
      (action) =>
        action.kind === 'create' ||
        action.kind === 'start' ||
        isUnready(action) ||
        troubleWith(action),
    );
}

/** Gives the machines that have been out of the map for a whole interval, and are not backing off. */
export function ripeAmong(
  strays: NotedMachine[],
  { drift, repairs }: Pick<MapRecord, 'drift' | 'repairs'>,
  map: ReconcileSettings,
): NotedMachine[] {
  return strays.filter(({ target, found }) => {
    const key = machineKey(target);
    const absence = Date.now() - (strayedAt(drift[key]) ?? Date.now());
    return absence >= map.interval * 1000 && !found?.changing && mayRepair(repairs[key], map);
  });
}

/**
 * A prune is a run of its own, so that no destroy waits behind other work while the map changes
 * again. Only the machines that take addresses from the pruned ones come with it.
 */
export async function planPruning(
  planner: PassPlanner,
  { maxDestroy, update, replace }: ReconcileSettings,
  ripe: NotedMachine[],
) {
  const keys = new Set(ripe.map(({ target }) => machineKey(target)));
  const plan = await planner.plan({ prune: true, update, replace, maxDestroy });
  const byKey = new Map(plan.actions.map((action) => [machineKey(action.target), action]));
  // The iteration takes in what is added meanwhile.
  for (const key of keys) {
    for (const partner of byKey.get(key)?.move?.partners ?? []) {
      if (byKey.get(partner)?.kind !== 'destroy') keys.add(partner);
    }
  }
  const chosen = plan.actions.filter(({ target }) => keys.has(machineKey(target)));
  const isPossible = (action: Action) => !planner.whyUnplayable || !wouldAwaitPlaybooks(action);
  return narrow(plan, chosen.filter(isPossible));
}
