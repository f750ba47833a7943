import type { Blueprint } from '../providers/profile.ts';
import { POSTED_KEYS, POSTED_MINION_KEYS } from '../keys/names.ts';
import { RecordReader } from '../keys/reader.ts';
import type { Report } from '../model/report.ts';
import { isSdbUri } from '../files/sdb.ts';
import { suggest } from '../../base/suggest.ts';
import { unwrapLiteral } from '../yaml/literal.ts';
import { filterKeys, type Mapping, type Node } from '../yaml/tree.ts';
import { excessesOfHostVars } from './host-vars.ts';

export const REFUSED = 'Not allowed in a request';
const REMEDY = 'Remove it, or have it set in a profile of the daemon.';
/** No key that may be posted holds a path, so none is ever resolved against this. */
const NO_DIRECTORY = '/';

/** Reports the settings of one machine that a request may not make. Returns the others. */
export function screenPosted(settings: Mapping, blueprint: Blueprint, report: Report): Mapping {
  if (settings.entries.size === 0) return settings;
  const { vocabulary, record, provider } = blueprint;
  const refused = new Set<string>();
  const refuse = (key: string, node: Node | undefined, detail: string) => {
    refused.add(key);
    report.error(node?.at, REFUSED, detail);
  };

  for (const [key, node] of settings.entries) {
    if (!vocabulary.mayBePosted(key)) {
      refuse(key, node, explainKey(key, blueprint));
      continue;
    }
    for (const lookup of lookupsIn(node)) {
      refuse(key, lookup, `"${key}" holds an sdb:// lookup, which only the daemon's files may.`);
    }
  }

  const minion = settings.entries.get('minion');
  // Anything but a mapping would replace the profile's settings, its master among them.
  if (minion && minion.kind !== 'mapping') {
    refuse('minion', minion, '"minion" must be a mapping, which adds to that of the profile.');
  }
  for (const [key, node] of minion?.kind === 'mapping' ? minion.entries : []) {
    if (POSTED_MINION_KEYS.includes(key)) continue;
    const allowed = POSTED_MINION_KEYS.join(', ');
    refuse('minion', node, `Under "minion" a request may set ${allowed}, not "${key}". ${REMEDY}`);
  }

  const hostVars = settings.entries.get('host_vars');
  for (const { node, detail } of hostVars ? excessesOfHostVars(hostVars) : []) {
    refuse('host_vars', node, detail);
  }

  const kept = () => filterKeys(settings, (key) => !refused.has(key));
  const excesses = vocabulary.dialect.posted?.check(new RecordReader(kept(), NO_DIRECTORY), {
    profile: new RecordReader(record, NO_DIRECTORY),
    connection: provider.connection,
  });
  for (const { key, detail } of excesses ?? []) refuse(key, settings.entries.get(key), detail);
  return kept();
}

function explainKey(key: string, { vocabulary }: Blueprint): string {
  if (key === 'provider' || (vocabulary.isAccountKey(key) && !vocabulary.isMachineKey(key))) {
    return `A request cannot set "${key}": the profile decides the account. Remove it.`;
  }
  if (vocabulary.isMachineKey(key)) return `A request cannot set "${key}". ${REMEDY}`;
  const allowed = [...POSTED_KEYS, ...(vocabulary.dialect.posted?.keys ?? [])];
  return `"${key}" is not a key that a request may set.${suggest(key, allowed)}`;
}

function* lookupsIn(value: Node): Generator<Node> {
  const node = unwrapLiteral(value);
  if (node.kind === 'scalar') {
    if (isSdbUri(node.text)) yield node;
    return;
  }
  for (const child of node.kind === 'sequence' ? node.items : node.entries.values()) {
    yield* lookupsIn(child);
  }
}
