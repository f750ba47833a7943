import { resolveProfile } from '../providers/profile.ts';
import type { Definitions } from '../providers/definitions.ts';
import { hasErrors, type Diagnostic } from '../../base/diagnostic.ts';
import { lineageOf, type ResolvedEntry } from '../providers/inheritance.ts';
import { mayDefine, type Layer } from '../files/layer.ts';
import { readMachine } from '../machine/machine.ts';
import { readMainPlaybooks } from '../playbooks/select.ts';
import type { ProviderEntry } from '../providers/providers.ts';
import { Report, NOWHERE } from '../model/report.ts';
import { EMPTY } from '../yaml/tree.ts';

/** The entries that a command relies on. */
export interface UsedEntries {
  providers: Set<ProviderEntry>;
  profiles: Set<ResolvedEntry>;
  /** Layers in which the command sought a name in vain. */
  missed: Set<'providers' | 'profiles'>;
}

export const noUsage = (): UsedEntries => ({
  providers: new Set(),
  profiles: new Set(),
  missed: new Set(),
});

/** Reports the configuration's own problems, as a command that selected machines must show them. */
export function auditForSelection(
  definitions: Definitions,
  usage: UsedEntries,
  report: Report,
): void {
  report.include(definitions.diagnostics);
  for (const entry of definitions.providers) {
    const inUse = usage.providers.has(entry);
    if (inUse || !entry.isTemplate) report.include(entry.diagnostics, { inUse });
  }
  // The machines of a profile in use have already shown its faults, where they still apply.
  for (const profile of definitions.profiles.values()) {
    if (!usage.profiles.has(profile))
      report.include(checkProfile(definitions, profile, false), { inUse: false });
  }
  for (const kind of ['providers', 'profiles'] as const) {
    const used = [...usage[kind]];
    const missed = usage.missed.has(kind) || used.some(({ fault }) => fault);
    reportBrokenFiles(definitions.sources[kind], missed ? 'all' : used.flatMap(lineageOf), report);
  }
}

/**
 * Returns the configuration's own problems, as a command that selects no machines must show them.
 */
export function audit(
  definitions: Definitions,
  uses: 'main' | 'providers' | 'everything',
): Diagnostic[] {
  const report = new Report();
  const { providers, profiles, directory } = definitions.sources;
  report.include(definitions.diagnostics);

  const usesProviders = uses !== 'main';
  for (const { diagnostics, isTemplate, pluginFault, isForeign } of definitions.providers) {
    // A plugin may be missing on one host only, which still serves the other providers.
    const inUse = pluginFault || isForeign ? uses === 'everything' : usesProviders;
    if (!isTemplate) report.include(diagnostics, { inUse });
  }
  reportBrokenFiles(providers, usesProviders ? 'all' : [], report);
  if (usesProviders && definitions.providers.length === 0 && !hasErrors(report.sorted())) {
    report.error(
      undefined,
      'No providers',
      `${directory} defines no provider. Add one in providers/ or cloud.providers.d/, or name another directory with -c.`,
    );
  }

  const usesProfiles = uses === 'everything';
  for (const profile of definitions.profiles.values()) {
    report.include(checkProfile(definitions, profile, usesProfiles), { inUse: usesProfiles });
  }
  reportBrokenFiles(profiles, usesProfiles ? 'all' : [], report);
  if (uses === 'everything') readMainPlaybooks(definitions, report);
  return report.sorted();
}

function reportBrokenFiles({ broken }: Layer, names: string[] | 'all', report: Report): void {
  for (const file of broken) {
    const inUse = names === 'all' || names.some((name) => mayDefine(file, name));
    report.include(file.faults, { inUse });
  }
}

/**
 * Finds the faults of a profile on its own. What it lacks is none: a map or a child may supply
 * that.
 */
function checkProfile(
  definitions: Definitions,
  profile: ResolvedEntry,
  inUse: boolean,
): Diagnostic[] {
  if (!profile.fault && !profile.settings.entries.has('provider')) {
    if (profile.isExtended) return [];
    const { diagnostics } = resolveProfile(definitions, profile);
    return diagnostics.map((diagnostic) => ({ ...diagnostic, severity: 'warning' }));
  }
  const { resolved, entry, diagnostics } = resolveProfile(definitions, profile);
  if (entry?.unusable === 'unknown-driver') return [];
  if (!resolved) return diagnostics;

  const input = { name: 'example', profile: profile.name, at: NOWHERE, settings: EMPTY };
  const { findings } = readMachine(definitions, resolved, input);
  const own = findings.filter(({ isAboutAbsentKey, at }) => !isAboutAbsentKey && at !== NOWHERE);
  // A driver's warnings are about the machines that it would make, so they wait until it makes some.
  return [...diagnostics, ...own.filter(({ severity }) => inUse || severity === 'error')];
}
