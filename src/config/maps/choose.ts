/** Says which machines of a map the words after it stand for. */
import { isGlob } from '../../base/glob.ts';
import { suggester } from '../../base/suggest.ts';
import { addTo } from '../../base/collections.ts';
import type { Report } from '../model/report.ts';
import { NameIndex } from '../references/names.ts';
import type { MapEntry } from './entries.ts';

export interface Candidates {
  entries: MapEntry[];
  /** If the map could not be read in full, a word that matches nothing may mean the rest of it. */
  isComplete: boolean;
  /** This reads a machine's settings, and so is called only for a word that is no name or glob. */
  groupsOf(entry: MapEntry): string[];
}

/** A word is a machine's name or key, a glob over those, or else a group. The result is in map order. */
export function chooseMachines(words: string[], map: Candidates, report: Report): MapEntry[] {
  const { entries, isComplete } = map;
  const index = new NameIndex(entries);
  let groups: Map<string, string[]> | undefined;
  const readGroups = () => (groups ??= membersByGroup(map));
  const suggest = suggester(() => [
    ...entries.flatMap(({ key, name }) => [key, name]),
    ...readGroups().keys(),
  ]);

  const chosen = new Set<string>();
  for (const word of words) {
    const matching = index.match(word);
    const names = matching.length > 0 || isGlob(word) ? matching : (readGroups().get(word) ?? []);
    for (const name of names) chosen.add(name);
    if (names.length > 0 || !isComplete) continue;
    const detail = isGlob(word)
      ? `"${word}" matches no machine of the map.`
      : `The map has no machine named "${word}", and no such group.${suggest(word)}`;
    report.error(undefined, 'Unknown machine', detail);
  }
  return entries.filter(({ name }) => chosen.has(name));
}

function membersByGroup(map: Candidates): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const entry of map.entries) {
    for (const group of map.groupsOf(entry)) addTo(groups, group, entry.name);
  }
  return groups;
}
