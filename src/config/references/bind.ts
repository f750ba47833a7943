import { isGlob } from '../../base/glob.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { formatCount, LIMITS } from '../model/limits.ts';
import type { MachineSpec, References } from '../model/spec.ts';
import { suggester } from '../../base/suggest.ts';
import { explainField } from './fields.ts';
import type { ReferenceUse } from './find.ts';
import { NameIndex, type Named } from './names.ts';
import { formatReference } from './syntax.ts';

export interface Binding {
  machines: References['machines'];
  faults: Diagnostic[];
}

/** Says which machines of one map each reference stands for. */
export class ReferenceBinder {
  private readonly index: NameIndex;
  private readonly isComplete: boolean;
  private readonly suggest: (name: string) => string;
  private links = 0;

  /** Unless the map `isComplete`, a name that it lacks may be in the part that could not be read. */
  constructor(entries: readonly Named[], isComplete: boolean) {
    this.index = new NameIndex(entries);
    this.isComplete = isComplete;
    this.suggest = suggester(() => entries.flatMap(({ key, name }) => [key, name]));
  }

  bind(uses: readonly ReferenceUse[]): Binding {
    const machines = new Map<string, string[]>();
    const faults: Diagnostic[] = [];
    for (const use of uses) {
      const refuse = (summary: string, detail: string) =>
        faults.push({ severity: 'error', summary, detail, at: use.at });

      const dotted = this.dottedNameIn(use);
      if (dotted) {
        refuse('Dot in a referred name', explainDots(use, dotted));
        continue;
      }
      const names = this.index.match(use.name);
      if (names.length === 0 && this.isComplete) refuse('Unknown machine', this.explain(use));
      const problem = explainField(use);
      if (problem) refuse('Unknown field', problem);

      if (machines.has(use.name)) continue;
      const isWithinLimit = this.links <= LIMITS.referredMachines;
      this.links += names.length;
      if (this.links <= LIMITS.referredMachines) machines.set(use.name, names);
      else if (isWithinLimit) refuse('Too many references', explainTooMany());
    }
    return { machines: Object.fromEntries(machines), faults };
  }

  /** Finds the machine that was meant by a reference which makes no sense as a path. */
  private dottedNameIn(use: ReferenceUse): string | undefined {
    if (isGlob(use.name)) return undefined;
    if (this.index.match(use.name).length > 0 && !explainField(use)) return undefined;
    return use.path
      .map((_, index) => [use.name, ...use.path.slice(0, index + 1)].join('.'))
      .findLast((name) => this.index.match(name).length > 0);
  }

  private explain(use: ReferenceUse): string {
    const written = formatReference(use);
    if (isGlob(use.name)) return `${written} matches no machine of this map.`;
    return `${written} names "${use.name}", which is not a machine of this map.${this.suggest(use.name)}`;
  }
}

function explainTooMany(): string {
  return `The references of a map may stand for ${formatCount(LIMITS.referredMachines)} machines in all. Narrow this glob, or give it to fewer machines.`;
}

function explainDots(use: ReferenceUse, name: string): string {
  return (
    `In ${formatReference(use)} every dot starts a field, so it cannot name "${name}". ` +
    `List that machine under a key with no dot, give it "name: ${name}", and refer to the key.`
  );
}

/** Returns the references that something will read. With deploy off, only `inline_script` runs. */
export function usesInEffect(
  uses: readonly ReferenceUse[],
  spec: MachineSpec | undefined,
): readonly ReferenceUse[] {
  if (spec?.deployment?.install) return uses;
  return uses.filter(({ moment, key }) => moment !== 'deploy' || key === 'inline_script');
}

export function referencesOf(
  uses: readonly ReferenceUse[],
  machines: References['machines'],
): References {
  const namesAt = (moment: ReferenceUse['moment']) => {
    const written = new Set(uses.filter((use) => use.moment === moment).map(({ name }) => name));
    return [...new Set([...written].flatMap((name) => machinesNamed(machines, name)))];
  };
  return { machines, create: namesAt('create'), deploy: namesAt('deploy') };
}

export const machinesNamed = (machines: References['machines'], name: string): string[] =>
  (Object.hasOwn(machines, name) ? machines[name] : undefined) ?? [];

/** Returns an error for each reference of a machine that is made from a profile, without a map. */
export function refuseWithoutMap(uses: readonly ReferenceUse[]): Diagnostic[] {
  return uses.map((use) => ({
    severity: 'error',
    summary: 'Reference without a map',
    detail: `${formatReference(use)} stands for a machine of a map, and there is none. Create this machine from a map.`,
    at: use.at,
  }));
}
