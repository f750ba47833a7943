import type { Place } from '../../base/diagnostic.ts';
import { formatCount } from '../model/limits.ts';
import type { Report } from '../model/report.ts';
import { formatReference } from './syntax.ts';
import type { ReferenceUse } from './find.ts';

/** What one machine of a map waits for. */
export interface MachineWaits {
  name: string;
  /**
   * The machines that must be finished before this one is created: its `requires`, and the map's
   * master.
   */
  requires: readonly string[];
  master?: string;
  referred: { use: ReferenceUse; names: readonly string[] }[];
  inUse: boolean;
}

interface Step {
  waits: Wait[];
}

interface Wait {
  by: MachineWaits;
  step: Step;
  /** The machine that is waited for. It is absent where a machine waits for its own creation. */
  name?: string;
  use?: ReferenceUse;
}

const MAX_WAITS_SHOWN = 10;

/**
 * Reports the loops that references close. Each machine is two steps, created and finished, so
 * machines whose deploys need each other's facts make none.
 */
export function checkReferenceLoops(waiters: readonly MachineWaits[], report: Report): void {
  const done = new Set<Step>();
  const depthOf = new Map<Step, number>();
  // The search has a stack of its own, since a chain may be as long as the map.
  const stack: { step: Step; next: number }[] = [];
  const enter = (step: Step) => {
    depthOf.set(step, stack.length);
    stack.push({ step, next: 0 });
  };
  // One mistake in a profile can close millions of loops, all through the same few lines.
  const blamed = new Set<Place>();
  let loopsLeft = 100;

  for (const { finished, inUse } of stepsOf(waiters)) {
    if (!done.has(finished)) enter(finished);
    for (let top = stack.at(-1); top && loopsLeft > 0; top = stack.at(-1)) {
      const wait = top.step.waits[top.next++];
      if (!wait) {
        done.add(top.step);
        stack.pop();
        continue;
      }
      if (done.has(wait.step)) continue;
      const depth = depthOf.get(wait.step);
      if (depth === undefined) {
        enter(wait.step);
        continue;
      }
      loopsLeft--;
      const loop = stack.slice(depth).flatMap(({ step, next }) => step.waits[next - 1] ?? []);
      // A loop of `requires` alone has been reported as such.
      const at = loop.findLast(({ use }) => use)?.use?.at;
      if (!at || blamed.has(at)) continue;
      blamed.add(at);
      const detail = describe(loop);
      report.include([{ severity: 'error', summary: 'Loop of references', detail, at }], { inUse });
    }
  }
}

/** The machines in use come first, so that every loop that they would wait on is an error. */
function stepsOf(waiters: readonly MachineWaits[]) {
  const newStep = (): Step => ({ waits: [] });
  const machines = new Map(
    waiters.map((by) => [by.name, { by, created: newStep(), finished: newStep() }]),
  );
  for (const { by, created, finished } of machines.values()) {
    const wait = (from: Step, until: 'created' | 'finished', name: string, use?: ReferenceUse) => {
      const other = machines.get(name);
      if (other) from.waits.push({ by, step: other[until], name, use });
    };
    finished.waits.push({ by, step: created });
    for (const { use, names } of by.referred) {
      for (const name of names) {
        if (use.moment === 'create') wait(created, 'finished', name, use);
        if (use.moment === 'deploy') wait(finished, 'created', name, use);
      }
    }
    for (const name of by.requires) wait(created, 'finished', name);
  }
  return [...machines.values()]
    .map(({ by, finished }) => ({ finished, inUse: by.inUse }))
    .sort((a, b) => Number(b.inUse) - Number(a.inUse));
}

function describe(loop: Wait[]): string {
  const waits = loop.filter(({ name }) => name !== undefined);
  const shown = waits.slice(0, MAX_WAITS_SHOWN).map(describeWait);
  const hidden = waits.length - shown.length;
  if (hidden > 0) shown.push(`and ${formatCount(hidden)} more`);
  return `No order satisfies these: ${shown.join('; ')}. Remove one, or move the reference to "host_vars", which waits for nothing.`;
}

function describeWait({ by, name, use }: Wait): string {
  if (!use) return `${by.name} ${name === by.master ? 'waits for its master' : 'requires'} ${name}`;
  const step = use.moment === 'create' ? 'created' : 'deployed';
  return `${by.name} cannot be ${step} without ${name} (${formatReference(use)} in "${use.key}")`;
}
