/** Finds what exists already for a new machine, and the zone to which that ties it. */
import { definiteConflict, DriverError, isFailure } from '../../contract/errors.ts';
import type { Part, Reuse } from '../../contract/parts.ts';
import { keptInterfaces, namedInterfaces, type KeptInterface } from '../interfaces.ts';
import { regionOf } from '../machine.ts';
import type { Ec2Resources } from '../resources.ts';
import type { Spec } from '../settings.ts';
import { describeStranded, surveyVolumes, type ExistingVolume } from '../volumes/survey.ts';
import { isAt, wantedVolumes } from '../volumes/wanted.ts';

/** A launch must keep to these findings, which are plain data. */
export interface Prepared {
  zone?: string;
  /** Kept volumes will be attached at these devices, so the launch makes none there. */
  reusedDevices: string[];
  keptInterfaces: KeptInterface[];
}

/**
 * `zone` is that of the placement or its subnet, if it has one. Rejects as `not-found` if the machine
 * must be in another, so that the engine goes on to the next placement.
 */
export async function prepare(
  resources: Ec2Resources,
  spec: Spec,
  zone?: string,
): Promise<Prepared> {
  const region = resources.api.in(spec.settings.region);
  const [{ existing }, named, kept] = await Promise.all([
    survey(resources, spec),
    namedInterfaces(region, spec),
    keptInterfaces(region, spec),
  ]);
  const tiedTo = zone ?? named[0]?.AvailabilityZone ?? existing[0]?.zone;
  const stranded = existing.find((volume) => volume.zone !== tiedTo);
  const stray = named.find(({ AvailabilityZone }) => AvailabilityZone !== tiedTo);
  if (stranded || stray) {
    const message = stranded
      ? describeStranded(stranded, tiedTo ?? '')
      : `Its network interface ${stray?.NetworkInterfaceId} is in ${stray?.AvailabilityZone}, and cannot be attached in ${tiedTo}.`;
    throw new DriverError('not-found', message, { definite: true });
  }
  return {
    ...(tiedTo && { zone: tiedTo }),
    reusedDevices: existing.map(({ wanted }) => wanted.device),
    keptInterfaces: kept.filter((nic) => nic.zone === (tiedTo ?? nic.zone)),
  };
}

/** Says what a create would do with the volumes and interfaces that exist. */
export async function reuseOf(
  resources: Ec2Resources,
  spec: Spec,
  ignoredIds: string[],
): Promise<Reuse> {
  const { region, placements } = spec.settings;
  try {
    const { existing, unused } = await survey(resources, spec, ignoredIds);
    await namedInterfaces(resources.api.in(region), spec);
    const notes = [
      ...existing.flatMap(describeTooSmall),
      ...unused.map(
        ({ id, device }) => `The volume ${id}, kept as its ${device}, is not attached to it.`,
      ),
    ];
    const [anchor] = existing;
    if (!anchor) return { reused: [], notes };

    const zones = await Promise.all(
      placements.map(async ({ zone, subnet }) =>
        subnet ? (await resources.lookups.subnet(region, subnet, zone)).zone : zone,
      ),
    );
    const zone = zones.some((one) => (one ?? anchor.zone) === anchor.zone) ? anchor.zone : zones[0];
    await prepare(resources, spec, zone);
    if (zones[0] !== zone) notes.unshift(`It is made in ${zone}, where its volumes are.`);
    return { reused: existing.map(partOf), notes };
  } catch (error) {
    if (!isFailure(error, 'conflict', 'not-found', 'invalid')) throw error;
    return { obstacle: error.message, reused: [], notes: [] };
  }
}

/** Rejects if a volume is in the machine's way. One in another region would leave it with an empty one. */
async function survey({ api, volumes }: Ec2Resources, spec: Spec, ignoredIds: string[] = []) {
  const { name, settings } = spec;
  const toMake = wantedVolumes(settings).filter(({ volumeId }) => !volumeId);
  const mayReuse = toMake.some(({ isKept }) => isKept !== undefined);
  const [here, elsewhere] = await Promise.all([
    mayReuse ? volumes.kept.of(name, settings.region) : [],
    toMake.some(({ isKept }) => isKept) ? volumes.kept.elsewhere(name, settings.region) : [],
  ]);
  const kept = [...here, ...elsewhere.filter(({ device }) => !here.some(isAt(device)))];
  const counted = kept.filter(({ id }) => !ignoredIds.includes(id));
  const found = await surveyVolumes(api, spec, counted);
  const abroad = found.existing.find(({ zone }) => regionOf(zone) !== settings.region);
  const obstacle = found.obstacle ?? (abroad && describeStranded(abroad, settings.region));
  if (obstacle) throw definiteConflict(obstacle);
  return found;
}

function partOf({ id, device, sizeGb }: ExistingVolume): Part {
  const note = ['reused', device, sizeGb && `${sizeGb} GB`].filter(Boolean).join(', ');
  return { kind: 'volume', name: id, id, note };
}

function describeTooSmall({ id, sizeGb = Infinity, wanted }: ExistingVolume): string[] {
  return sizeGb < (wanted.ebs.sizeGb ?? 0)
    ? [`The volume ${id} grows with the next --update.`]
    : [];
}
