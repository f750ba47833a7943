/** The main file's `kubernetes`: the namespaces whose resources a daemon serves. */
import { suggest } from '../../base/suggest.ts';
import type { RecordReader } from '../keys/reader.ts';

const NAMESPACE = /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/;

export interface ServedNamespace {
  /** These globs match the profiles that the namespace's maps may use. */
  profiles: string[];
}

export interface KubernetesSettings {
  namespaces: ReadonlyMap<string, ServedNamespace>;
}

/** A namespace whose entry has an error is left out, so that a mistake grants nothing. */
export function readKubernetesSettings(main: RecordReader): KubernetesSettings {
  const namespaces = new Map<string, ServedNamespace>();
  const section = main.section('kubernetes');
  // An sdb store may have any name, also this one.
  if (!section || section.keys().includes('driver')) return { namespaces };
  hasOnly('namespaces', section, '"kubernetes"');
  const entries = section.section('namespaces');
  for (const name of entries?.keys() ?? []) {
    const served = entries && readNamespace(name, entries);
    if (served) namespaces.set(name, served);
  }
  return { namespaces };
}

function readNamespace(name: string, entries: RecordReader): ServedNamespace | undefined {
  if (!NAMESPACE.test(name)) {
    const detail = `"${name}" cannot be a namespace. Name each one in full, with up to 63 lower-case letters, digits and "-".`;
    entries.error(name, 'Invalid namespace', detail);
    return undefined;
  }
  const entry = entries.section(name);
  if (entry && !hasOnly('profiles', entry, 'a namespace')) return undefined;
  const profiles = entry?.names('profiles');
  if (profiles?.length) return { profiles };
  const detail = `The namespace "${name}" needs "profiles": globs for the profiles that its maps may use. Write {profiles: ['*']} to allow all.`;
  if (entry) entry.error('profiles', 'Missing key', detail);
  else entries.error(name, 'Missing key', detail);
  return undefined;
}

/** Reports every other key. */
function hasOnly(known: string, section: RecordReader, owner: string): boolean {
  const unknown = section.keys().filter((key) => key !== known);
  for (const key of unknown) {
    section.error(key, 'Unknown key', `"${key}" is not a key of ${owner}.${suggest(key, [known])}`);
  }
  return unknown.length === 0;
}
