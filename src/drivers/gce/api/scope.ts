import { regionOf } from '../paths.ts';

/** Where a resource and its operations live: with neither, it is global. Spread it into a request. */
export interface ApiScope {
  zone?: string;
  region?: string;
}

export const scopeName = ({ zone, region }: ApiScope): string => zone ?? region ?? 'global';

export const regionOfScope = ({ zone, region }: ApiScope): string =>
  zone ? regionOf(zone) : (region ?? 'global');
