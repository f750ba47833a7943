import { invalid, unreachable } from './errors.ts';
import { nameOf, regionOf } from './format.ts';
import type { ComputeSettings } from './options.ts';

const REGIONS = [
  'asia-northeast1',
  'asia-southeast1',
  'europe-west1',
  'europe-west4',
  'us-central1',
  'us-east1',
  'us-west1',
];

/** These regions are listed with `acceptAny`, which also takes regions that are not here. */
const MORE_REGIONS = Object.entries({
  'africa-south': [1],
  'asia-east': [1, 2],
  'asia-northeast': [2, 3],
  'asia-south': [1, 2],
  'asia-southeast': [2],
  'australia-southeast': [1, 2],
  'europe-central': [2],
  'europe-north': [1, 2],
  'europe-southwest': [1],
  'europe-west': [2, 3, 6, 8, 9, 10, 12],
  'me-central': [1, 2],
  'me-west': [1],
  'northamerica-northeast': [1, 2],
  'northamerica-south': [1],
  'southamerica-east': [1],
  'southamerica-west': [1],
  'us-east': [4, 5],
  'us-south': [1],
  'us-west': [2, 3, 4],
}).flatMap(([area, numbers]) => numbers.map((number) => `${area}${number}`));

export const ALL_REGIONS = [...REGIONS, ...MORE_REGIONS];
const WITHOUT_ZONE_A = ['europe-west1', 'us-east1'];

export const listedRegions = ({ acceptAny }: ComputeSettings): string[] =>
  acceptAny ? ALL_REGIONS : REGIONS;

export function zonesOf(region: string): string[] {
  const letters = WITHOUT_ZONE_A.includes(region) ? ['b', 'c', 'd'] : ['a', 'b', 'c'];
  return letters.map((letter) => `${region}-${letter}`);
}

export const listedZones = (settings: ComputeSettings): string[] =>
  listedRegions(settings).flatMap(zonesOf);

export function hasRegion({ acceptAny }: ComputeSettings, region: string): boolean {
  return acceptAny ? /^[a-z]{2,20}-[a-z]{2,20}\d{1,3}$/.test(region) : REGIONS.includes(region);
}

export function hasZone(settings: ComputeSettings, zone: string): boolean {
  const region = regionOf(zone);
  if (!hasRegion(settings, region)) return false;
  return settings.acceptAny ? /-[a-z]$/.test(zone) : zonesOf(region).includes(zone);
}

export function checkScopeExists(settings: ComputeSettings, scope: string): void {
  const location = nameOf(scope);
  if (scope.startsWith('zones/') && !hasZone(settings, location)) {
    throw invalid('zone', location, 'Unknown zone.');
  }
  if (scope.startsWith('regions/') && !hasRegion(settings, location)) {
    throw invalid('region', location, 'Unknown region.');
  }
}

export const isUnreachable = (settings: ComputeSettings, scope: string): boolean =>
  settings.unreachableZones.includes(nameOf(scope));

export function checkScopeAnswers(settings: ComputeSettings, scope: string): void {
  checkScopeExists(settings, scope);
  if (isUnreachable(settings, scope)) throw unreachable(nameOf(scope));
}
