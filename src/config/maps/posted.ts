import type { Definitions } from '../providers/definitions.ts';
import type { MachineRequestOptions, Selection } from '../model/selection.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { coversProfile, OUTSIDE_SCOPE, whyProfileIsOutside } from '../../base/scope.ts';
import { POSTED_LIMITS } from '../model/limits.ts';
import { findMapIds, type MapDocument } from './document.ts';
import { parseMap } from './read.ts';
import { renderMap, type TemplateAccess } from './render.ts';
import { listsPlaybooks } from '../playbooks/select.ts';
import { Report } from '../model/report.ts';
import { selectFromMap, selectFromProfile } from './select.ts';
import { plainSource, type YamlSource } from '../yaml/parse.ts';
import { EMPTY, fromObject, type Node } from '../yaml/tree.ts';
import { boundSelection } from '../posted/bounds.ts';
import { REFUSED } from '../posted/screen.ts';

/** A profile by its name, or an unnamed one that sets nothing but its provider. */
export type ProfileChoice = string | { provider: string };

/** What a caller of the daemon asks for. Only `flags` is trusted. */
export type PostedRequest = MachineRequestOptions &
  (
    | { map: string | object; names?: string[] }
    | { profile: ProfileChoice; names: string[]; overrides?: Record<string, unknown> }
  );

/** Diagnostics give a posted map this name, since it has no file. */
export const POSTED_FILE = '(map)';

const NO_ACCESS: TemplateAccess = {
  variables: {},
  limits: POSTED_LIMITS.template,
  explain(diagnostic: Diagnostic): Diagnostic {
    if (!diagnostic.detail.startsWith('"opts" is not defined.')) return diagnostic;
    const detail = `A posted map cannot read "opts", the daemon's settings. Write the value itself.`;
    return { ...diagnostic, summary: REFUSED, detail };
  },
};

/**
 * Touches no file. It can take long and use much memory, so call it in a process that can be
 * killed. The result is bounded.
 */
export function selectPosted(definitions: Definitions, request: PostedRequest): Selection {
  return boundSelection(select(definitions, request));
}

function select(all: Definitions, request: PostedRequest): Selection {
  const { scope } = request;
  const options = { ...request, isPosted: true };
  const profiles = new Map([...all.profiles].filter(([name]) => coversProfile(scope, name)));
  const definitions = scope?.profiles ? { ...all, profiles } : all;
  if (!('map' in request)) {
    return selectFromChoice(definitions, request.profile, request.names, options);
  }
  const document = readPostedMap(definitions, request.map);
  const diagnostics = document.groups.flatMap(({ profile, machines: { at } }): Diagnostic[] => {
    const detail = whyProfileIsOutside(scope, profile);
    return detail ? [{ severity: 'error', summary: OUTSIDE_SCOPE, detail, at }] : [];
  });
  for (const { id, at } of request.refusesOtherIds ? document.ids : []) {
    if (id === request.mapId) continue;
    const detail = `This map's id is "${request.mapId}", and cannot be chosen. Remove the line.`;
    diagnostics.push({ severity: 'error', summary: 'Invalid map id', detail, at });
  }
  if (diagnostics.length > 0) return { specs: [], prerequisites: [], diagnostics };
  return selectFromMap(definitions, document, options);
}

export function selectFromChoice(
  definitions: Definitions,
  profile: ProfileChoice,
  names: string[],
  options: Parameters<typeof selectFromProfile>[3],
): Selection {
  if (typeof profile === 'string') return selectFromProfile(definitions, profile, names, options);

  const unnamed = { name: '', settings: fromObject(profile), isExtended: false };
  const profiles = new Map([[unnamed.name, unnamed]]);
  return selectFromProfile({ ...definitions, profiles }, unnamed.name, names, options);
}

/** It only parses. What such a map may set is screened when its machines are selected. */
export function readPostedMap(definitions: Definitions, map: string | object): MapDocument {
  const report = new Report();
  const source = sourceOf(definitions, map, report);
  const groups: MapDocument['groups'] = [];
  const playbooks: Node[] = [];
  const root = source ? parseMap(source, report) : EMPTY;
  for (const [profile, machines] of root.entries) {
    if (profile === 'include') {
      const detail = 'A posted map cannot "include" a file. Put its machines in the map.';
      report.error(machines.at, REFUSED, detail);
    } else if (listsPlaybooks(definitions, profile)) {
      playbooks.push(machines);
    } else {
      groups.push({ profile, machines });
    }
  }
  const ids = source ? findMapIds(source, root) : [];
  return {
    groups,
    ids,
    playbooks,
    at: { file: POSTED_FILE, line: 1, column: 1 },
    diagnostics: report.sorted(),
  };
}

/** An object is no template. It is laid out as `jq` would, so that its faults have lines too. */
function sourceOf(
  definitions: Definitions,
  map: string | object,
  report: Report,
): YamlSource | undefined {
  if (typeof map !== 'string') return plainSource(POSTED_FILE, JSON.stringify(map, undefined, 2));
  const text = map.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
  return renderMap(definitions, { file: POSTED_FILE, text }, () => NO_ACCESS, report);
}
