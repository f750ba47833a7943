import { join } from 'node:path';
import { hexDigestOf } from '../../base/digest.ts';
import { SYSTEM_DIRECTORY } from '../files/sources.ts';
import { MAIN_KEYS } from '../keys/names.ts';
import { findSecrets, type FoundSecret } from '../keys/secrets.ts';
import { withReferences, writtenOf } from '../keys/written.ts';
import type { Written, WrittenMachine } from '../model/written.ts';
import type { Definitions } from '../providers/definitions.ts';
import { knownSecrets } from '../providers/known-secrets.ts';
import { filterKeys, type Mapping } from '../yaml/tree.ts';

/**
 * These main keys say where a process finds its files and its store, how patient it is and how it
 * reports, or else reach a run only through its machines and playbooks. Any other is reviewed.
 */
const OF_THE_PROCESS =
  /^(log_|output|state_|history_|jinja_|providers|query\.|tcp_)|(_config|_dirs?|_roots|_timeout|cachedir|color)$|^(assume_yes|parallel|pool_size|redis_url|server|vault|webhooks|reconcile|playbooks|conf_file|user|show_deploy_args|salt_length_prefix|enable_hard_maps|deploy_scripts_search_path)$/;

const isReviewed = (key: string) =>
  key === 'pki_dir' || (MAIN_KEYS.includes(key) && !OF_THE_PROCESS.test(key));

/** A map's template can paste `opts.config_dir`, which differs from one checkout to the next. */
export function withoutDirectory(text: string, directory: string): string {
  if (directory === SYSTEM_DIRECTORY || directory === '/') return text;
  return text === directory ? '.' : text.replaceAll(join(directory, '/'), './');
}

/** `own` holds the keys of the machine's entry in its map. `whole` are the driver's secret texts. */
export function writtenMachine(
  definitions: Definitions,
  { name, settings: own }: { name: string; settings: Mapping },
  record: Mapping,
  { found, whole }: { found: FoundSecret[]; whole: FoundSecret[] },
): WrittenMachine {
  const { directory } = definitions.sources;
  const { values: known, lookups } = knownSecrets(definitions);
  const written = writtenOf(
    filterKeys(record, (key) => key !== 'name' && key !== 'driver'),
    {
      found,
      known,
      lookups,
      portable: (text, key) => (own.entries.has(key) ? withoutDirectory(text, directory) : text),
    },
  );
  // A text that came from a file or a template is under no key, and a review must still cover it.
  for (const { value } of whole.filter(({ path }) => path.length === 0)) {
    const text = withoutDirectory(withReferences(value, lookups), directory);
    written.secretHashes.push(hexDigestOf(text, 64));
  }
  return { name, ...written };
}

/** Gives the main file's own settings, as far as they bear on what a run does. */
export function writtenMain(definitions: Definitions): Written {
  const record = filterKeys(definitions.sources.main.root, isReviewed);
  const found = findSecrets(record, definitions.sensitiveKeys);
  const { values: known, lookups } = knownSecrets(definitions);
  return writtenOf(record, { found, known, lookups });
}
