import { tagMatcher } from '../../base/glob.ts';

/** A scope only takes away from what a role allows. A list that is left out sets no limit. */
export interface Scope {
  /** These globs match the map ids whose machines the caller sees and acts on. */
  maps?: string[];
  /** These globs match the profiles that the caller creates from. */
  profiles?: string[];
}

/** What carries no map id is outside every scope that names maps. */
export function coversMap(scope: Scope | undefined, mapId: string | undefined): boolean {
  return covers(scope?.maps, mapId);
}

export function coversProfile(scope: Scope | undefined, profile: string | undefined): boolean {
  return covers(scope?.profiles, profile);
}

function covers(globs: string[] | undefined, name: string | undefined): boolean {
  return !globs || (name !== undefined && globs.some((glob) => tagMatcher(glob)(name)));
}
