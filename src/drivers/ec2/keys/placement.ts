import type { Named, Placement } from '../settings.ts';
import type { KeyReader } from './reader.ts';

const FALLBACKS = 'fallback_locations';
const PLACE_KEYS = ['availability_zone', 'subnetid', 'subnetname'];
export const PLACEMENT_KEYS = ['location', ...PLACE_KEYS, FALLBACKS];

const REGION = /^[a-z]{2,4}(?:-[a-z]+)+-\d+$/;
/** A Local or Wavelength Zone has more than a letter after its region: `us-west-2-lax-1a`. */
const ZONE = /^([a-z]{2,4}(?:-[a-z]+)+-\d+)(?:[a-z]|-[a-z\d-]+)$/;
const EXAMPLE = '{availability_zone: us-east-1b, subnetid: subnet-0abc}';

export const isRegion = (value: unknown): boolean =>
  typeof value === 'string' && REGION.test(value);

export function readRegion(keys: KeyReader): string | undefined {
  const region = keys.text('location');
  if (region === undefined || REGION.test(region)) return region;
  const advice = ZONE.test(region) ? ' A zone goes in "availability_zone".' : '';
  keys.error(
    'location',
    'Invalid region',
    `On EC2, "location" is a region such as us-east-1, which "${region}" is not.${advice}`,
  );
  return undefined;
}

/** `ownSubnet` is the one that the first of `network_interfaces` names. */
export function readPlacements(keys: KeyReader, region: string, ownSubnet?: Named): Placement[] {
  const zone = checkZone(keys, 'availability_zone', keys.text('availability_zone'), region);
  const subnet = ownSubnet ?? keys.subnet('subnetid');
  const placements = [{ location: zone ?? region, zone, subnet }];

  for (const fallback of readFallbacks(keys, region)) {
    if (fallback.zone === undefined) continue;
    if (placements.some((other) => other.zone === fallback.zone)) continue;
    // A name may stand for one subnet in each zone, but an id lies in one.
    if (subnet?.id && !fallback.subnet) {
      keys.error(
        FALLBACKS,
        'Fallback without a subnet',
        `A subnet lies in one zone, so ${fallback.zone} needs its own. Write each fallback as ${EXAMPLE}.`,
      );
    }
    if (subnet?.name && !fallback.subnet && !zone) {
      keys.error(
        FALLBACKS,
        'Missing key',
        `Several zones have a subnet "${subnet.name}", so "availability_zone" must say which comes first.`,
      );
    }
    placements.push({
      location: fallback.zone,
      zone: fallback.zone,
      subnet: fallback.subnet ?? subnet,
    });
  }
  return placements;
}

function readFallbacks(keys: KeyReader, region: string): Omit<Placement, 'location'>[] {
  const { source } = keys;
  const value = source.isLiteral(FALLBACKS) ? keys.list(FALLBACKS) : source.raw(FALLBACKS);
  const written = [value ?? []].flat();
  if (written.every((item) => typeof item !== 'object')) {
    const zones = keys.names(FALLBACKS) ?? [];
    return zones.map((zone) => ({ zone: checkZone(keys, FALLBACKS, zone, region) }));
  }
  return keys.sections(FALLBACKS, `Write each as ${EXAMPLE}.`).map((entry) => {
    entry.allowOnly(PLACE_KEYS, 'a fallback');
    const zone = entry.required('availability_zone', `${region}b`);
    return {
      zone: checkZone(entry, 'availability_zone', zone, region),
      subnet: entry.subnet('subnetid'),
    };
  });
}

function checkZone(keys: KeyReader, key: string, zone: string | undefined, region: string) {
  if (zone === undefined || ZONE.exec(zone)?.[1] === region) return zone;
  keys.error(
    key,
    'Invalid zone',
    `"${zone}" is not a zone of ${region}, the machine's "location". Use one such as ${region}a.`,
  );
  return undefined;
}

/** Reports the fallbacks of a machine that `what`, which starts a sentence, ties to one zone. */
export function requireOneZone(keys: KeyReader, placements: Placement[], what: string): void {
  if (placements.length < 2) return;
  keys.conflict(FALLBACKS, `${what} ties the machine to one zone. Remove "${FALLBACKS}".`);
}
