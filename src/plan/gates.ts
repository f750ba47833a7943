/** What holds a run back until machines are in service. */
import { someTargets } from '../base/wording.ts';
import type { Playbook } from '../config/model/playbook.ts';
import type { MachineSpec } from '../config/model/spec.ts';
import { blocked } from './blocked.ts';
import { awaitsReady, awaitsRequirements, buildsOnOthers, isGated } from './create.ts';
import { whyForeign } from './drift.ts';
import { isDisruptive } from './order.ts';
import type { Action } from './plan.ts';

/**
 * Whether playbooks are to run on the machine before it enters service. That holds for a new
 * machine that is gated too, since the playbooks may install what its probe asks for.
 */
export function awaitsPlaybooks(action: Action, playbooks: Playbook[] = []): boolean {
  return playbooks.some(({ perBatch }) => perBatch) && wouldAwaitPlaybooks(action);
}

/** Whether the machine would wait for playbooks if its map had any for each batch. */
export function wouldAwaitPlaybooks(action: Action): boolean {
  if (isDisruptive(action)) return true;
  // A stopped machine that bears the mark may have gone down before its playbooks had run.
  const isStarted = action.kind === 'start' || action.settlesTo === 'start';
  if (isStarted && 'found' in action && action.found?.notReady) return true;
  if (action.kind !== 'create' && action.kind !== 'update') return false;
  const { spec, found } = action;
  return found && !found.unfinished ? awaitsReady(found, spec) : isGated(spec);
}

/** `written` are the specs as the files have them, which an emulated run does not use. */
export function warnOfUngatedRoll(
  actions: Action[],
  written: MachineSpec[],
  playbooks: Playbook[] | undefined,
): string[] {
  const rolled = actions.filter(isDisruptive);
  if (rolled.length < 2) return [];
  const specs = new Map(written.map((spec) => [spec.name, spec]));
  const ungated = rolled.filter((action) => {
    const spec = specs.get(action.target.name);
    const isDeployed = action.kind === 'replace' && spec?.deployment !== undefined;
    return !isGated(spec ?? {}) && !isDeployed && !awaitsPlaybooks(action, playbooks);
  });
  if (ungated.length === 0) return [];
  const names = someTargets(ungated);
  return [
    `Nothing gates the roll of ${names}: the next machine goes down as soon as the cloud has started the last, whether or not that one serves. Give them a "ready" probe.`,
  ];
}

/** Blocks the work on each machine that requires one which the run leaves out of service. */
export function blockHeldBack(actions: Action[]): Action[] {
  const causes = new Map(actions.map((action) => [action.target.name, whyLeftOut(action)]));
  return actions.map((action) => {
    if (!buildsOnOthers(action) || action.settlesTo || action.found?.changing) return action;
    const waits = action.kind === 'create' ? awaitsRequirements(action) : isDisruptive(action);
    const { target, spec, drift } = action;
    const required = waits && spec.requires.find((name) => causes.get(name));
    if (!required) return action;
    const message = `It requires ${required}, which is not ready${causes.get(required)}`;
    return blocked({ target, spec, drift }, { kind: 'dependency', message });
  });
}

/** Ends a sentence with why the action leaves its machine marked as not ready, if it does. */
function whyLeftOut(action: Action): string | undefined {
  if (action.kind !== 'keep' && action.kind !== 'update') return undefined;
  const { found, spec, settlesTo } = action;
  if (!found.notReady || settlesTo === 'start' || awaitsReady(found, spec)) return undefined;
  const foreign = whyForeign(found, spec);
  return foreign ? `, and is left alone: ${foreign}.` : `: it is ${found.state}. Start it first.`;
}
