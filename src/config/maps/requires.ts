import type { Place } from '../../base/diagnostic.ts';
import { formatCount } from '../model/limits.ts';
import type { Report } from '../model/report.ts';
import { suggester } from '../../base/suggest.ts';
import { stringOf, type Node } from '../yaml/tree.ts';

export interface Dependant {
  name: string;
  requires: string[];
  /** The `requires` setting. */
  node?: Node;
  at: Place;
  inUse: boolean;
}

const MAX_NAMES_SHOWN = 10;

/** Reports loops, and unknown names unless part of the map could not be read. */
export function checkRequires(
  machines: ReadonlyMap<string, Dependant>,
  isComplete: boolean,
  report: Report,
): void {
  const suggest = suggester(() => machines.keys());
  for (const { requires, node, at, inUse } of isComplete ? machines.values() : []) {
    const unknown = requires.filter((name) => !machines.has(name));
    if (unknown.length === 0) continue;
    const items = node?.kind === 'sequence' ? node.items : [];
    const places = new Map(items.map((item) => [stringOf(item), item.at]));
    for (const name of unknown) {
      const detail = `"requires" names "${name}", which is not a machine of this map.${suggest(name)}`;
      report.include(
        [
          {
            severity: 'error',
            summary: 'Unknown requirement',
            detail,
            at: places.get(name) ?? node?.at ?? at,
          },
        ],
        { inUse },
      );
    }
  }
  reportLoops(machines, report);
}

/** A depth-first search with a stack of its own, since a chain may be as long as the map. */
function reportLoops(machines: ReadonlyMap<string, Dependant>, report: Report): void {
  const finished = new Set<Dependant>();
  const depthOf = new Map<Dependant, number>();
  const stack: { machine: Dependant; next: number }[] = [];
  const enter = (machine: Dependant) => {
    depthOf.set(machine, stack.length);
    stack.push({ machine, next: 0 });
  };

  // Searching from the machines in use first finds every loop that they would wait on.
  for (const root of [...machines.values()].sort((a, b) => Number(b.inUse) - Number(a.inUse))) {
    if (!finished.has(root)) enter(root);
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const name = top.machine.requires[top.next++];
      if (name === undefined) {
        finished.add(top.machine);
        stack.pop();
        continue;
      }
      const required = machines.get(name);
      if (!required || finished.has(required)) continue;
      const depth = depthOf.get(required);
      if (depth === undefined) {
        enter(required);
        continue;
      }
      const shown = stack.slice(depth, depth + MAX_NAMES_SHOWN).map(({ machine }) => machine.name);
      const hidden = stack.length - depth - shown.length;
      if (hidden > 0) shown.push(`(${formatCount(hidden)} more)`);
      const detail = `These machines wait for each other: ${[...shown, name].join(' -> ')}. Remove one requirement.`;
      const { at } = top.machine.node ?? top.machine;
      report.include([{ severity: 'error', summary: 'Loop of requirements', detail, at }], {
        inUse: root.inUse,
      });
    }
  }
}
