import { drawBlueprint } from '../providers/profile.ts';
import type { Catalogue } from '../providers/definitions.ts';
import { hasErrors, type Diagnostic } from '../../base/diagnostic.ts';
import { lineageOf, type Inherited } from '../providers/inheritance.ts';
import { mayDefine, type Layer } from '../files/layer.ts';
import { readMachine } from '../machine/machine.ts';
import { readMainPlaybooks } from '../playbooks/select.ts';
import type { ProviderEntry } from '../providers/providers.ts';
import { Report, NOWHERE } from '../model/report.ts';
import { EMPTY } from '../yaml/tree.ts';

/** The entries that a command relies on. */
export interface Usage {
  providers: Set<ProviderEntry>;
  profiles: Set<Inherited>;
  /** Layers in which the command sought a name in vain. */
  missed: Set<'providers' | 'profiles'>;
}

export const noUsage = (): Usage => ({
  providers: new Set(),
  profiles: new Set(),
  missed: new Set(),
});

/** The configuration's own problems, as a command that selected machines must show them. */
export function auditForSelection(catalogue: Catalogue, usage: Usage, report: Report): void {
  report.include(catalogue.diagnostics);
  for (const entry of catalogue.providers) {
    const inUse = usage.providers.has(entry);
    if (inUse || !entry.isTemplate) report.include(entry.diagnostics, { inUse });
  }
  // The machines of a profile in use have already shown its faults, where they still apply.
  for (const profile of catalogue.profiles.values()) {
    if (!usage.profiles.has(profile))
      report.include(checkProfile(catalogue, profile, false), { inUse: false });
  }
  for (const kind of ['providers', 'profiles'] as const) {
    const used = [...usage[kind]];
    const missed = usage.missed.has(kind) || used.some(({ fault }) => fault);
    reportBrokenFiles(catalogue.sources[kind], missed ? 'all' : used.flatMap(lineageOf), report);
  }
}

/** The same for a command that selects no machines. */
export function audit(
  catalogue: Catalogue,
  uses: 'main' | 'providers' | 'everything',
): Diagnostic[] {
  const report = new Report();
  const { providers, profiles, directory } = catalogue.sources;
  report.include(catalogue.diagnostics);

  const usesProviders = uses !== 'main';
  for (const { diagnostics, isTemplate, packageFault } of catalogue.providers) {
    // A package may be missing on one host only, which still serves the other providers.
    const inUse = packageFault ? uses === 'everything' : usesProviders;
    if (!isTemplate) report.include(diagnostics, { inUse });
  }
  reportBrokenFiles(providers, usesProviders ? 'all' : [], report);
  if (usesProviders && catalogue.providers.length === 0 && !hasErrors(report.sorted())) {
    report.error(
      undefined,
      'No providers',
      `${directory} defines no provider. Add one in providers/ or cloud.providers.d/, or name another directory with -c.`,
    );
  }

  const usesProfiles = uses === 'everything';
  for (const profile of catalogue.profiles.values()) {
    report.include(checkProfile(catalogue, profile, usesProfiles), { inUse: usesProfiles });
  }
  reportBrokenFiles(profiles, usesProfiles ? 'all' : [], report);
  if (uses === 'everything') readMainPlaybooks(catalogue, report);
  return report.sorted();
}

function reportBrokenFiles({ broken }: Layer, names: string[] | 'all', report: Report): void {
  for (const file of broken) {
    const inUse = names === 'all' || names.some((name) => mayDefine(file, name));
    report.include(file.faults, { inUse });
  }
}

/** The faults of a profile on its own. What it lacks is none: a map or a child may supply that. */
function checkProfile(catalogue: Catalogue, profile: Inherited, inUse: boolean): Diagnostic[] {
  if (!profile.fault && !profile.settings.entries.has('provider')) {
    if (profile.isExtended) return [];
    const { diagnostics } = drawBlueprint(catalogue, profile);
    return diagnostics.map((diagnostic) => ({ ...diagnostic, severity: 'warning' }));
  }
  const { blueprint, entry, diagnostics } = drawBlueprint(catalogue, profile);
  if (entry?.unusable === 'unknown-driver') return [];
  if (!blueprint) return diagnostics;

  const order = { name: 'example', profile: profile.name, at: NOWHERE, settings: EMPTY };
  const { findings } = readMachine(catalogue, blueprint, order);
  const own = findings.filter(({ isAboutAbsentKey, at }) => !isAboutAbsentKey && at !== NOWHERE);
  // A driver's warnings are about the machines that it would make, so they wait until it makes some.
  return [...diagnostics, ...own.filter(({ severity }) => inUse || severity === 'error')];
}
