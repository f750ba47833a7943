import { regionOf } from '../paths.ts';

/** Where a resource and its operations live. Spread it into an SDK request. */
export type Scope = { zone: string } | { region: string };

export const scopeName = (scope: Scope): string => ('zone' in scope ? scope.zone : scope.region);

export const regionOfScope = (scope: Scope): string =>
  'zone' in scope ? regionOf(scope.zone) : scope.region;
