import { DriverError } from '../../contract/errors.ts';
import { ArgumentError } from '../../contract/functions.ts';
import { Images } from '../images.ts';
import { lastSegment, zonalPath } from '../paths.ts';
import { describeZone, zonesByName } from '../zones.ts';
import { lifecycleOf } from './lifecycle.ts';
import { integer, matching, optional, withDefault, type Arguments } from '../../kit/parameters.ts';
import { define, NAME, ZONE, type Context } from './parameters.ts';
import { absent, describeRef, type Project, type Ref } from './project.ts';
import { pick, shape } from './shapes.ts';

const SOURCE = matching('a name, a path or a URL', /^(?:https?:\/\/\S+|[a-z\d][a-z\d.:/-]*)$/);

export const DISK_CONTENT = {
  size: optional(integer(1, 65_536)),
  image: optional(SOURCE),
  snapshot: optional(SOURCE),
  type: withDefault({ ...NAME, expected: 'a disk type, such as pd-ssd' }, 'pd-standard'),
};
export type DiskContent = Arguments<typeof DISK_CONTENT>;

const IDENTITY = { disk_name: NAME, location: optional(ZONE) };

export type DiskRef = Ref<'disks'> & { zone: string };

export const diskRef = (name: string, zone: string): DiskRef => ({
  collection: 'disks',
  name,
  zone,
});

async function locate(
  project: Project,
  { disk_name, location }: Arguments<typeof IDENTITY>,
): Promise<DiskRef> {
  const wanted = { collection: 'disks', name: disk_name, zone: location } as const;
  const zone = (await project.locate(wanted))?.zone;
  if (!zone) throw absent(wanted, location);
  return diskRef(disk_name, zone);
}

export async function showDisk(project: Project, ref: DiskRef) {
  const [disk, zones] = await Promise.all([project.get(ref), zonesByName(project.api)]);
  return shape(
    disk,
    { size: disk.sizeGb, state: null },
    {
      ...pick(
        disk,
        'status',
        'sourceImage',
        'sourceImageId',
        'sourceSnapshot',
        'sourceSnapshotId',
        'options',
        'labelFingerprint',
      ),
      zone: describeZone(disk.zone ?? '', zones.get(ref.zone)),
      labels: disk.labels ?? {},
      users: disk.users ?? [],
      type: lastSegment(disk.type ?? 'pd-standard'),
    },
  );
}

/** Looks the disk and its source up. The function that it gives makes the disk, unless it exists. */
export async function prepareDisk(
  ref: DiskRef,
  content: DiskContent,
  context: Context,
  labels?: Record<string, string>,
): Promise<() => Promise<void>> {
  const { project } = context;
  if (await project.find(ref)) {
    return async () =>
      context.warn(`The ${describeRef(ref)} already exists, and is used as it is.`);
  }

  const { size, image, snapshot, type } = content;
  const source =
    image === undefined ? undefined : await new Images(project.api).resolve(image, false);
  if (source?.warning) context.warn(source.warning);
  const body = {
    sizeGb: size,
    type: zonalPath(project.api.project, ref.zone, 'diskTypes', type),
    sourceImage: source?.path,
    sourceSnapshot: snapshot && (await snapshotPath(project, snapshot)),
    labels,
  };
  const fields = {
    name: ref.name,
    location: ref.zone,
    image: image ?? null,
    snapshot: snapshot ?? null,
  };

  return async () => {
    await context.emit('disk.creating', fields);
    await project.insert(ref, body);
    context.leave(`The ${describeRef(ref)} has been created.`);
    await context.emit('disk.created', fields);
  };
}

/** Repeating `create_disk` is harmless, but a disk that only has the name is not the one asked for. */
async function checkNoOtherDisk(ref: DiskRef, content: DiskContent, { project }: Context) {
  const disk = await project.find(ref);
  if (!disk) return;
  const { size, image, snapshot, type } = content;
  const differences = [
    size !== undefined && Number(disk.sizeGb) !== size && 'size',
    lastSegment(disk.type ?? '') !== type && 'type',
    (image === undefined) !== !disk.sourceImage && 'image',
    lastSegment(snapshot ?? '') !== lastSegment(disk.sourceSnapshot ?? '') && 'snapshot',
  ].filter(Boolean);
  if (differences.length === 0) return;
  const message = `The ${describeRef(ref)} already exists, with another ${differences.join(' and ')}.`;
  throw new DriverError('conflict', message);
}

async function snapshotPath(project: Project, name: string): Promise<string> {
  if (name.includes('/')) return name;
  const ref = { collection: 'snapshots', name } as const;
  await project.get(ref);
  return project.pathOf(ref);
}

const snapshots = lifecycleOf({
  noun: 'snapshot',
  collection: 'snapshots',
  events: 'snapshot',
  parameters: IDENTITY,
  body: async (args, project) => ({ sourceDisk: project.pathOf(await locate(project, args)) }),
  view: (snapshot) =>
    shape(
      snapshot,
      {
        size: snapshot.diskSizeGb,
        status: snapshot.status,
        created: snapshot.creationTimestamp,
        state: null,
      },
      pick(snapshot, 'sourceDisk', 'sourceDiskId', 'storageBytes', 'storageBytesStatus'),
    ),
});

export const diskFunctions = {
  create_disk: define({
    parameters: { disk_name: NAME, location: ZONE, ...DISK_CONTENT },
    check({ size, image, snapshot }) {
      if (!size && !image && !snapshot)
        throw new ArgumentError('Give "size", "image" or "snapshot".');
      if (image && snapshot) throw new ArgumentError('Give "image" or "snapshot", not both.');
    },
    async run({ disk_name, location, ...content }, context) {
      const ref = diskRef(disk_name, location);
      await checkNoOtherDisk(ref, content, context);
      const make = await prepareDisk(ref, content, context);
      await make();
      return showDisk(context.project, ref);
    },
  }),

  show_disk: define({
    parameters: IDENTITY,
    readsOnly: true,
    run: async (args, { project }) => showDisk(project, await locate(project, args)),
  }),

  delete_disk: define({
    parameters: IDENTITY,
    async run(args, context) {
      const ref = await locate(context.project, args);
      const size = String((await context.project.get(ref)).sizeGb);
      return context.release({ kind: 'disk', scope: ref.zone, name: ref.name }, { size });
    },
  }),

  ...snapshots,
};
