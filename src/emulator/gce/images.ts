import { entry, type Catalogue } from './catalogue.ts';
import { notFound } from './errors.ts';
import { fingerprint, linkTo, NAME, pathIn, timestamp, type ProjectScope } from './format.ts';
import type { WireResource } from './wire.ts';
import type { ComputeWorld } from './world.ts';

export interface CatalogueImage extends WireResource {
  architecture?: string;
  diskSizeGb: string;
  guestOsFeatures: { type: string }[];
  deprecated?: { state: string; replacement?: string };
}

interface Release {
  project: string;
  name: string;
  family?: string;
  state?: 'DEPRECATED' | 'OBSOLETE';
  replacement?: string;
  sizeGb?: number;
  /** The image cannot boot a Shielded VM. */
  biosOnly?: boolean;
  /** The image was made up for an emulation, so it fits any processor. */
  isInvented?: boolean;
}

/** An obsolete, a deprecated and the current release. */
function releases(
  project: string,
  family: string,
  stem: string,
  more?: Partial<Release>,
): Release[] {
  const current = { project, family, name: `${stem}-v20260310`, ...more };
  const replacement = current.name;
  return [
    { ...current, name: `${stem}-v20240110`, state: 'OBSOLETE', replacement },
    { ...current, name: `${stem}-v20250415`, state: 'DEPRECATED', replacement },
    current,
  ];
}

const PUBLIC_IMAGES = [
  releases('debian-cloud', 'debian-9', 'debian-9-stretch', { biosOnly: true }),
  releases('debian-cloud', 'debian-11', 'debian-11-bullseye'),
  releases('debian-cloud', 'debian-12', 'debian-12-bookworm'),
  releases('debian-cloud', 'debian-12-arm64', 'debian-12-bookworm-arm64'),
  releases('ubuntu-os-cloud', 'ubuntu-2204-lts', 'ubuntu-2204-jammy'),
  releases('ubuntu-os-cloud', 'ubuntu-2204-lts-arm64', 'ubuntu-2204-jammy-arm64'),
  releases('ubuntu-os-cloud', 'ubuntu-2404-lts-amd64', 'ubuntu-2404-noble-amd64'),
  releases('rocky-linux-cloud', 'rocky-linux-9', 'rocky-linux-9', { sizeGb: 20 }),
  releases('rocky-linux-cloud', 'rocky-linux-9-arm64', 'rocky-linux-9-arm64', { sizeGb: 20 }),
  releases('cos-cloud', 'cos-stable', 'cos-stable-121'),
].flat();

function releasesIn({ settings }: ComputeWorld, project: string): Release[] {
  return [...PUBLIC_IMAGES, ...settings.images].filter((each) => each.project === project);
}

function dateOf({ name }: Release): number {
  const [, year, month, day] = /-v(\d{4})(\d\d)(\d\d)$/.exec(name) ?? [];
  return Date.parse(`${year}-${month}-${day}T12:00:00Z`) || Date.UTC(2026, 0, 1);
}

function imageOf(release: Release): CatalogueImage {
  const { project, name, family, state, replacement } = release;
  const pathTo = (image: string) => `projects/${project}/global/images/${image}`;
  const features = ['VIRTIO_SCSI_MULTIQUEUE', ...(release.biosOnly ? [] : ['UEFI_COMPATIBLE'])];
  const architecture = name.includes('arm64') ? 'ARM64' : 'X86_64';
  const image = {
    ...entry('image', pathTo(name), name),
    creationTimestamp: timestamp(dateOf(release)),
    description: name,
    family,
    status: 'READY',
    sourceType: 'RAW',
    architecture: release.isInvented ? undefined : architecture,
    diskSizeGb: String(release.sizeGb ?? 10),
    guestOsFeatures: features.map((type) => ({ type })),
    labelFingerprint: fingerprint(undefined),
    deprecated: state && { state, replacement: replacement && linkTo(pathTo(replacement)) },
  };
  return image;
}

const canInvent = ({ settings }: ComputeWorld, name: string) =>
  settings.acceptAny && NAME.test(name);

export const images: Catalogue<CatalogueImage> = {
  plural: 'images',
  names: (world, { project }) => releasesIn(world, project).map((each) => each.name),
  find(world, { project }, name) {
    const release = releasesIn(world, project).find((each) => each.name === name);
    if (release) return imageOf(release);
    return canInvent(world, name) ? imageOf({ project, name, isInvented: true }) : undefined;
  },
};

export function newestOfFamily(
  world: ComputeWorld,
  place: ProjectScope,
  family: string,
): CatalogueImage {
  const { project } = place;
  const release = releasesIn(world, project).findLast(
    (each) => each.family === family && !each.state,
  );
  if (release) return imageOf(release);
  if (!canInvent(world, family)) throw notFound(pathIn(place, 'images/family', family));
  return imageOf({ project, family, name: `${family.slice(0, 53)}-v20260310`, isInvented: true });
}
