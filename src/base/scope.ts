import { tagMatcher } from './glob.ts';

/** A scope only takes away from what a role allows. A list that is left out sets no limit. */
export interface Scope {
  /** These globs match the map ids whose machines the caller sees and acts on. */
  maps?: string[];
  /** These globs match the profiles that the caller creates from. */
  profiles?: string[];
}

/** A run or an event tells of the machines of these map ids. Null stands for a machine that has none. */
export type MapIds = (string | null)[];

/** This is the summary of a diagnostic that refuses what a scope does not cover. */
export const OUTSIDE_SCOPE = 'Outside the scope';

/** What carries no map id is outside every scope that names maps. */
export function coversMap(scope: Scope | undefined, mapId: string | null | undefined): boolean {
  return covers(scope?.maps, mapId ?? undefined);
}

/** What tells of several maps is in a scope only if all of them are, and what tells of none is not. */
export function coversAll(scope: Scope | undefined, mapIds: MapIds = []): boolean {
  return !scope?.maps || (mapIds.length > 0 && mapIds.every((id) => coversMap(scope, id)));
}

export function coversProfile(scope: Scope | undefined, profile: string | undefined): boolean {
  return covers(scope?.profiles, profile);
}

function covers(globs: string[] | undefined, name: string | undefined): boolean {
  return !globs || (name !== undefined && globs.some((glob) => tagMatcher(glob)(name)));
}

/** A message that something is missing has these words, since that may exist outside the scope. */
export const withinScope = (scope: Scope | undefined): string =>
  scope?.maps ? ' within the scope' : '';

/** Gives the sentence that refuses a map id, or the lack of one, unless the scope covers that. */
export function whyMapIsOutside(scope: Scope | undefined, mapId: string | undefined) {
  if (coversMap(scope, mapId)) return undefined;
  const covered = `The scope covers only map ids that match ${scope?.maps?.join(' or ')}`;
  return mapId === undefined
    ? `${covered}, and the request has no id. Give its map a line "# cloudctl-map: ID", or give --map-id ("map_id" in a request).`
    : `${covered}, and "${mapId}" does not.`;
}

export function whyProfileIsOutside(scope: Scope | undefined, profile: string) {
  if (coversProfile(scope, profile)) return undefined;
  return `The scope covers only profiles that match ${scope?.profiles?.join(' or ')}, and "${profile}" does not.`;
}
