/** What the maps of the configuration directory list, for a run that destroys unlisted machines. */
import { relative } from 'node:path';
import type { Definitions } from '../providers/definitions.ts';
import { resolveProfile } from '../providers/profile.ts';
import { formatPlace, type Diagnostic } from '../../base/diagnostic.ts';
import { readText } from '../files/read.ts';
import { LIMITS } from '../model/limits.ts';
import { Report } from '../model/report.ts';
import { selectFromMap } from './select.ts';
import { listMachines, type MapEntry } from './entries.ts';
import { isNamedAsMap, listMapsDeeply } from './held.ts';
import { isBlank, readMapFile } from './read.ts';
import type { Selection } from '../model/selection.ts';

/** A map anywhere below maps/ or cloud.maps.d/, as far as it could be read. */
export interface SurveyedMap extends Pick<Selection, 'mapId' | 'specs'> {
  /** The path relative to the configuration directory. */
  file: string;
  /** The fault is set when the map has errors. */
  fault?: { problem: string } & Guess;
}

/** These tell of a machine that `specs` lacks. */
interface Guess {
  mayList(name: string): boolean;
  mentions(name: string): boolean;
}

const UNREADABLE: Guess = { mayList: () => true, mentions: () => false };

export function surveyMaps(definitions: Definitions): SurveyedMap[] {
  const { directory } = definitions.sources;
  const { paths, unreadable } = listMapsDeeply(directory);
  const readings = paths.map((path) => read(definitions, path));
  // A part need not make sense alone: the map that uses it speaks for it.
  const parts = new Set(readings.flatMap((one) => (one.isComplete ? one.parts : [])));
  // A file with an unusual name counts only as far as it reads as a map.
  const maps = readings.map(({ path, map }) =>
    parts.has(path) || !isNamedAsMap(path) ? { ...map, fault: undefined } : map,
  );
  const folders = unreadable.map(({ path, problem }) => ({
    file: relative(directory, path),
    specs: [],
    fault: { problem, ...UNREADABLE },
  }));
  return [...maps, ...folders];
}

function read(definitions: Definitions, path: string) {
  const document = readMapFile(definitions, path);
  const selection = selectFromMap(definitions, document, { flags: { deploy: false } });
  const { mapId, specs, diagnostics, emptyIncludes: [empty] = [] } = selection;
  const listing = listMachines(document, definitions, LIMITS.machines, new Report());
  const isComplete = listing.isComplete && document.groups.length > 0 && empty === undefined;

  const error = diagnostics.find(({ severity }) => severity === 'error');
  const problem = error ? describe(error) : empty && `it includes ${empty}, which is empty`;
  const ours = listing.entries.filter((entry) => !isForeign(definitions, entry));
  const unread = new Set(ours.map(({ name }) => name));
  for (const { name } of specs) unread.delete(name);
  const isUnread = (name: string) => unread.has(name);
  const guess = isComplete
    ? { mayList: isUnread, mentions: isUnread }
    : guessFromText(definitions, path);

  const file = relative(definitions.sources.directory, path);
  const map: SurveyedMap = { file, mapId, specs, ...(problem && { fault: { problem, ...guess } }) };
  return { path, map, isComplete, parts: document.parts ?? [] };
}

/** A machine in one of salt-cloud's other clouds is none of ours, whatever its name. */
function isForeign(definitions: Definitions, { profile: name, overrides }: MapEntry): boolean {
  if (!definitions.providers.some((one) => one.isForeign)) return false;
  const profile = definitions.profiles.get(name);
  const provider = overrides.entries.get('provider');
  return Boolean(profile && resolveProfile(definitions, profile, provider).entry?.isForeign);
}

const describe = ({ at, summary }: Diagnostic): string =>
  at ? `${formatPlace(at)}: ${summary}` : summary;

/** A broken map may list anything. A script, a playbook or a note can list only what it mentions. */
function guessFromText({ profiles }: Definitions, path: string): Guess {
  const text = readText(path);
  if (typeof text !== 'string' || isBlank(text)) return UNREADABLE;
  const keys = Array.from(text.matchAll(/^["']?([^\s"':]+)/gm), ([, key = '']) => key);
  const isMap =
    /^\{|cloudctl-map/m.test(text) || keys.some((key) => key === 'include' || profiles.has(key));
  const words = new Set(text.split(/[^\w.-]+/));
  const mentions = (name: string) => words.has(name);
  return { mayList: (name) => isMap || mentions(name), mentions };
}
