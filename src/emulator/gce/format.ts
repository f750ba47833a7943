import { hash } from 'node:crypto';

const BASE_URL = 'https://www.googleapis.com/compute/v1/';
const PACIFIC_OFFSET_MS = 7 * 3_600_000;
const EMPTY_FINGERPRINT = '42WmSpB8rSM=';

export const NAME_PATTERN = '[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?';
export const NAME = new RegExp(`^${NAME_PATTERN}$`);

/** A path starts at `projects/`; a link is its full URL. */
export const linkTo = (path: string): string => BASE_URL + path;
export const pathOf = (link: string): string => link.slice(BASE_URL.length);
export const nameOf = (path: string): string => path.slice(path.lastIndexOf('/') + 1);
export const regionOf = (zone: string): string => zone.slice(0, zone.lastIndexOf('-'));

export interface ProjectScope {
  project: string;
  /** `zones/Z`, `regions/R`, `global` or `aggregated`. */
  scope: string;
}

export const pathIn = ({ project, scope }: ProjectScope, ...parts: string[]): string =>
  ['projects', project, scope, ...parts].join('/');

export function placeOf(link: string): ProjectScope {
  const [, project = '', kind, location] = pathOf(link).split('/');
  return { project, scope: kind === 'global' ? kind : `${kind}/${location}` };
}

/** The region that a scope lies in, or `global`. */
export function regionOfScope(scope: string): string {
  if (scope.startsWith('zones/')) return regionOf(nameOf(scope));
  return scope.startsWith('regions/') ? nameOf(scope) : 'global';
}

export const timestamp = (time: number): string =>
  new Date(time - PACIFIC_OFFSET_MS).toISOString().replace('Z', '-07:00');

export function fingerprint(value: object | undefined): string {
  if (value === undefined) return EMPTY_FINGERPRINT;
  return `${hash('sha1', JSON.stringify(value), 'buffer').toString('base64url', 0, 8)}=`;
}

/** The id of something in the catalogue, which is the same in every cloud. */
export const idOf = (path: string): string =>
  String(hash('sha1', path, 'buffer').readBigUInt64BE() >> 1n);

/** The API leaves out an empty list or map. */
export function unlessEmpty<T extends object>(value: T | undefined): T | undefined {
  return value && Object.keys(value).length > 0 ? value : undefined;
}
