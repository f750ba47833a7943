/** What only the insert would find wrong with a spec, by when the old machine is gone. */
import type { MachineSpec } from '../../../config/spec.ts';
import { isFailure } from '../../errors.ts';
import type { ComputeApi } from '../api/compute-api.ts';
import type { Images } from '../images.ts';
import { snapshotPath } from '../instance-body.ts';
import { ARM_SIZES } from '../lookups.ts';
import { fromProjects, lastSegment, zonalPath } from '../paths.ts';
import type { GceSettings } from '../settings.ts';
import { wantedDisks } from './wanted-disks.ts';

type Spec = MachineSpec<GceSettings>;

export async function unmetPrerequisites(
  api: ComputeApi,
  images: Images,
  spec: Spec,
): Promise<string[]> {
  return [...(await absentResources(api, spec)), ...(await imageMisfits(images, spec))];
}

/** One zone that has them all is enough. */
async function absentResources(api: ComputeApi, spec: Spec): Promise<string[]> {
  const absentByZone = await Promise.all(
    spec.locations.map(async (zone) => {
      const paths = [...new Set(pathsNamedBy(api.project, spec, zone))];
      const absent = await Promise.all(paths.map((path) => isAbsent(api, path)));
      return paths.filter((_path, index) => absent[index]);
    }),
  );
  if (absentByZone.some((paths) => paths.length === 0)) return [];
  return (absentByZone[0] ?? []).map(
    (path) => `The new machine needs ${path}, which does not exist.`,
  );
}

/** Those that a create does not look up. */
function pathsNamedBy(project: string, spec: Spec, zone: string): string[] {
  const { network, accelerator, volumes, rawDisks = [] } = spec.settings;
  const typePath = (collection: string, type?: string | null) =>
    type && zonalPath(project, zone, collection, lastSegment(type));
  const rawSources = rawDisks
    .flatMap(({ source, initializeParams: params }) => [
      source,
      params?.sourceImage,
      params?.sourceSnapshot,
    ])
    .filter((link): link is string => Boolean(link?.includes('/')));
  const paths = [
    network,
    typePath('acceleratorTypes', accelerator?.type),
    ...wantedDisks(spec).map(({ type: [, type] }) => typePath('diskTypes', type)),
    ...volumes.map(({ snapshot }) => snapshot && snapshotPath(project, snapshot)),
    ...rawSources.map(fromProjects),
  ];
  return paths
    .flatMap((path) => path || [])
    .map((path) => (path.startsWith('projects/') ? path : `projects/${project}/${path}`));
}

/** What may not be read is left to the insert. */
function isAbsent(api: ComputeApi, path: string): Promise<boolean> {
  return api.host.once(`absent/${path}`, async () => {
    try {
      return !(await api.exists(path));
    } catch (error) {
      if (isFailure(error, 'denied', 'invalid')) return false;
      throw error;
    }
  });
}

async function imageMisfits(images: Images, spec: Spec): Promise<string[]> {
  const { size, shielded, rawDisks } = spec.settings;
  const isArm = ARM_SIZES.test(size);
  const misfits: string[] = [];
  for (const disk of wantedDisks(spec)) {
    const [[, written], [sizeField, sizeGb]] = [disk.image, disk.sizeGb];
    if (!written) continue;
    const image = await images.resolve(written, isArm);
    const subject = `The image ${lastSegment(image.path)}`;
    if (sizeGb && sizeGb < image.sizeGb) {
      misfits.push(`${subject} needs ${image.sizeGb} GB, and ${sizeField} is ${sizeGb}.`);
    }
    if (!disk.isBoot) continue;
    if (image.isArm !== undefined && image.isArm !== isArm) {
      misfits.push(`${subject} is for another processor than that of ${size}.`);
    }
    if (shielded && image.lacksUefi && !rawDisks?.[0]?.guestOsFeatures) {
      misfits.push(`${subject} lacks the UEFI support that shielded_vm needs.`);
    }
  }
  return misfits;
}
