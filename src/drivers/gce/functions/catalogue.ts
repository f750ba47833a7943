import { DriverError, isFailure } from '../../contract/errors.ts';
import type { CatalogueKind } from '../../contract/functions.ts';
import { listEverywhere } from '../api/aggregated.ts';
import type { ComputeApi } from '../api/compute-api.ts';
import type { Image } from '../api/sdk.ts';
import { PUBLIC_PROJECTS } from '../images.ts';
import { lastSegment } from '../paths.ts';
import { countryOf, describeZone, listZones, zonesByName } from '../zones.ts';
import { pick, shape } from './shapes.ts';

type Lister = (api: ComputeApi, warn: (text: string) => void) => Promise<unknown>;

const locations: Lister = async (api) =>
  Object.fromEntries(
    (await listZones(api)).map(({ id, name }) => [
      name,
      { id, name, country: countryOf(name ?? ''), extra: {} },
    ]),
  );

const sizes: Lister = async (api) => {
  const [{ items, unreachable }, zones] = await Promise.all([
    listEverywhere(api, 'machineTypes'),
    zonesByName(api),
  ]);
  if (unreachable.length > 0) {
    throw new DriverError(
      'transient',
      `The list of sizes is partial: no answer from ${unreachable.join(', ')}.`,
    );
  }
  return items.map((size) => {
    const zoneLink = size.selfLink?.replace(/\/machineTypes\/.*/, '') ?? '';
    return shape(
      size,
      { ram: size.memoryMb, disk: size.imageSpaceGb, bandwidth: 0, price: null },
      {
        zone: describeZone(zoneLink, zones.get(lastSegment(zoneLink))),
        guestCpus: size.guestCpus,
        accelerators: size.accelerators ?? [],
      },
    );
  });
};

async function currentImagesOf(api: ComputeApi, project: string): Promise<Image[]> {
  const pages = api.pages('images.list', 'global', (pageToken, call) =>
    api.client('images').list({ project, pageToken }, call),
  );
  const current: Image[] = [];
  for await (const { items } of pages) {
    current.push(
      ...(items ?? []).filter(({ deprecated }) => (deprecated?.state ?? 'ACTIVE') === 'ACTIVE'),
    );
  }
  return current;
}

/** The project's own images come last, so that they win a shared name, as they do in a create. */
const images: Lister = async (api, warn) => {
  const publicLists = PUBLIC_PROJECTS.map(([, project]) =>
    currentImagesOf(api, project).catch((error: unknown) => {
      // Google retires these projects, and an organisation may bar them.
      if (!isFailure(error, 'denied', 'not-found')) throw error;
      warn(`The images of ${project} are left out: ${error.message}`);
      return [];
    }),
  );
  const lists = await Promise.all([...publicLists, currentImagesOf(api, api.project)]);
  const extraOf = (image: Image) =>
    pick(
      image,
      'family',
      'sourceType',
      'rawDisk',
      'status',
      'archiveSizeBytes',
      'diskSizeGb',
      'guestOsFeatures',
      'licenses',
      'labels',
      'labelFingerprint',
    );
  return Object.fromEntries(
    lists.flat().map((image) => [image.name, shape(image, {}, extraOf(image))]),
  );
};

export const CATALOGUES: Record<CatalogueKind, Lister> = { locations, images, sizes };
