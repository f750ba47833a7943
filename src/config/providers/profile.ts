import type { Definitions } from './definitions.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { readReference, type ResolvedEntry } from './inheritance.ts';
import { findProvider, type ProviderEntry, type UsableProvider } from './providers.ts';
import { blameBrokenFile } from '../files/layer.ts';
import { jinjaAdviceFor } from '../files/stray-jinja.ts';
import { Report } from '../model/report.ts';
import { findSecrets, type FoundSecret, type Level } from '../keys/secrets.ts';
import { suggest } from '../../base/suggest.ts';
import { overlay } from '../yaml/merge.ts';
import { EMPTY, filterKeys, isNull, type Mapping, type Node } from '../yaml/tree.ts';

const FOREIGN_ADVICE =
  ' Leave its machines to salt-cloud, in a map of their own. Until then, name the other machines after the map.';

/** What all machines of one profile on one provider have in common. */
export interface ResolvedProfile extends UsableProvider {
  /** The settings of the main file, the provider and the profile, in that order. */
  levels: Level[];
  /** The levels, merged. */
  record: Mapping;
  secrets: FoundSecret[];
}

export interface ProfileResolution {
  resolved?: ResolvedProfile;
  entry?: ProviderEntry;
  diagnostics: Diagnostic[];
}

/** `providerOverride` is a map entry's own `provider`. */
export function resolveProfile(
  definitions: Definitions,
  profile: ResolvedEntry,
  providerOverride?: Node,
): ProfileResolution {
  if (profile.fault) return { diagnostics: [profile.fault] };
  const node = providerOverride ?? profile.settings.entries.get('provider');
  if (!node || isNull(node)) {
    const detail = `Profile "${profile.name}" has no "provider". Add one, or extend a profile that has one.`;
    const { at } = node ?? profile.settings;
    return { diagnostics: [{ severity: 'error', summary: 'Missing provider', detail, at }] };
  }
  const reference = readReference('provider', node);
  if (typeof reference !== 'string') return { diagnostics: [reference] };

  const report = new Report();
  const entry = findProvider(definitions.providers, reference);
  if (!entry) {
    report.error(
      node.at,
      'Unknown provider',
      `No provider is named "${reference}".${jinjaAdviceFor(node) || adviseOnProvider(definitions, reference)}`,
    );
  } else if (entry.unusable === 'unknown-driver') {
    const advice = entry.isForeign ? FOREIGN_ADVICE : '';
    report.error(
      node.at,
      'Unknown driver',
      `Provider "${entry.name}" needs the driver "${entry.driver}", which cloudctl does not have.${advice}`,
    );
  }
  if (!entry?.usable) return { entry, diagnostics: report.sorted() };

  const { provider, schema, defaults } = entry.usable;
  const own = schema.machineSettings(profile.settings, 'profile', report);
  const levels: Level[] = [
    {
      settings: filterKeys(
        definitions.sources.main.root,
        (key, value) => schema.takesFromMain(key, 'machine', value) && !isNull(value),
      ),
      origin: { layer: 'main', entry: '' },
    },
    {
      settings: defaults,
      origin: { layer: 'provider', entry: `${provider.alias}:${provider.driver}` },
    },
    {
      settings: schema.unlessOutranked(own, definitions.sources.main.root, report),
      origin: { layer: 'profile', entry: profile.name },
    },
  ];
  const record = levels.reduce((merged, { settings }) => overlay(merged, settings), EMPTY);
  const secrets = findSecrets(record, definitions.sensitiveKeys);
  return {
    resolved: { ...entry.usable, levels, record, secrets },
    entry,
    diagnostics: report.sorted(),
  };
}

function adviseOnProvider({ providers, sources }: Definitions, reference: string): string {
  const [alias = ''] = reference.split(':');
  const broken = blameBrokenFile(sources.providers, alias);
  if (broken) return broken;
  if (providers.length === 0) return ` ${sources.directory} defines none.`;
  const names = providers.map(({ name, driver }) =>
    reference.includes(':') ? `${name}:${driver}` : name,
  );
  return suggest(reference, names) || ` The providers are: ${[...new Set(names)].join(', ')}.`;
}
