/** A machine can use only the disks of its own zone, so that is where these look. */
import { DriverError } from '../../contract/errors.ts';
import { ArgumentError, type ActionContext, type Parameter } from '../../contract/functions.ts';
import { VOLUME_LETTERS, volumeName } from '../disk-names.ts';
import { whyNotReused } from '../disk-reuse.ts';
import { ownerLabels } from '../marks.ts';
import { lastSegment } from '../paths.ts';
import { bootDiskOf } from '../resources.ts';
import { defaultDiskType } from '../series.ts';
import { DISK_CONTENT, diskRef, prepareDisk, showDisk, type DiskContent } from './disks.ts';
import {
  FLAG,
  oneOf,
  optional,
  parameter,
  withDefault,
  type Arguments,
} from '../../kit/parameters.ts';
import { defineAction, NAME, type Context } from './parameters.ts';
import { describeRef, type Ref } from './project.ts';

type OnMachine = Context & Pick<ActionContext, 'machine'>;
type Volume = Omit<DiskContent, 'type'> & { name?: string; type?: string; auto_delete: boolean };

const OFF = withDefault(FLAG, 'false');
const ATTACHMENT = {
  disk_name: NAME,
  mode: withDefault(oneOf('READ_WRITE', 'READ_ONLY'), 'READ_WRITE'),
  boot: OFF,
  auto_delete: OFF,
};

const VOLUME_FIELDS = new Map<string, Parameter>(
  Object.entries({ ...DISK_CONTENT, name: optional(NAME), auto_delete: OFF }),
);

function readVolume(entry: unknown): Volume | undefined {
  if (typeof entry !== 'object' || entry === null) return undefined;
  const fields = Object.entries(entry)
    .filter(([, value]) => value !== null)
    .map(([key, value]) => [key, VOLUME_FIELDS.get(key)?.read(String(value), String)]);
  if (fields.some(([, value]) => value === undefined)) return undefined;

  const volume: Volume = {
    auto_delete: false,
    ...Object.fromEntries(fields),
  };
  return volume.size && !(volume.image && volume.snapshot) ? volume : undefined;
}

const VOLUMES = parameter(
  `a list such as [{'size': 10}], of 1 to ${VOLUME_LETTERS.length} entries that have a size, and may have a name, a type, auto_delete, and an image or a snapshot`,
  (text, literal) => {
    const entries = literal(text);
    if (!Array.isArray(entries) || entries.length === 0 || entries.length > VOLUME_LETTERS.length)
      return undefined;
    const volumes = entries.map(readVolume);
    return volumes.every((volume) => volume !== undefined) ? volumes : undefined;
  },
);

const instanceOf = ({ machine }: OnMachine): Ref<'instances'> => ({
  collection: 'instances',
  name: machine.name,
  zone: machine.location,
});

async function attachmentOf(disk: string, context: OnMachine) {
  const { disks } = await context.project.get(instanceOf(context));
  return disks?.find(({ source }) => source && lastSegment(source) === disk);
}

async function attach(args: Arguments<typeof ATTACHMENT>, context: OnMachine): Promise<true> {
  const { project, machine } = context;
  const { disk_name, mode, boot, auto_delete: autoDelete } = args;
  const disk = diskRef(disk_name, machine.location);
  await project.get(disk);

  const fields = { name: machine.name, disk_name, mode, boot };
  await context.emit('disk.attaching', fields);
  await project.change(instanceOf(context), 'attachDisk', {
    attachedDiskResource: {
      source: project.pathOf(disk),
      deviceName: disk_name,
      type: 'PERSISTENT',
      mode,
      boot,
      autoDelete,
    },
  });
  context.leave(`The ${describeRef(disk)} has been attached.`);
  await context.emit('disk.attached', fields);
  return true;
}

async function checkAttachable(name: string, autoDelete: boolean, context: OnMachine) {
  const { project, machine } = context;
  const disk = await project.find(diskRef(name, machine.location));
  if (!disk) return;
  const obstacle = whyNotReused(
    { name: machine.name },
    { kind: 'volume', isBoot: false, name, autoDelete },
    disk,
  );
  if (obstacle) throw new DriverError('conflict', obstacle);
}

export const actions = {
  show_disk: defineAction({
    parameters: { disk_name: optional(NAME) },
    readsOnly: true,
    async run({ disk_name }, context) {
      const { project, machine } = context;
      const name = disk_name ?? bootDiskOf(await project.get(instanceOf(context)))?.name;
      return showDisk(project, diskRef(name ?? machine.name, machine.location));
    },
  }),

  attach_disk: defineAction({ parameters: ATTACHMENT, run: attach }),

  detach_disk: defineAction({
    parameters: { disk_name: NAME },
    async run({ disk_name }, context) {
      const { name } = context.machine;
      // Whoever attached it may have given the device another name.
      const { deviceName } = (await attachmentOf(disk_name, context)) ?? {};
      if (!deviceName)
        throw new DriverError('not-found', `No disk "${disk_name}" is attached to ${name}.`);
      await context.emit('disk.detaching', { name, disk_name });
      await context.project.change(instanceOf(context), 'detachDisk', { deviceName });
      await context.emit('disk.detached', { name, disk_name });
      return true;
    },
  }),

  create_attach_volumes: defineAction({
    parameters: { volumes: VOLUMES, node: optional(NAME) },
    async run({ volumes, node }, context) {
      const { name, location } = context.machine;
      if (node !== undefined && node !== name) {
        throw new ArgumentError(`"node" is ${node}, but the action is on ${name}. Leave it out.`);
      }
      const names = volumes.map((volume, index) => volumeName(name, index, volume.name));
      const repeated = names.find((one, index) => names.indexOf(one) !== index);
      if (repeated) throw new ArgumentError(`Two volumes are named "${repeated}".`);

      // A disk that was restored or replaced under another name is known by its device.
      const { disks, machineType } = await context.project.get(instanceOf(context));
      const defaultType = defaultDiskType(lastSegment(machineType ?? ''));
      const present = (disks ?? []).flatMap(({ source, deviceName }) => [
        lastSegment(source ?? ''),
        deviceName,
      ]);
      const planned = await Promise.all(
        volumes.map(async ({ name: written, auto_delete, ...given }, index) => {
          const content = { type: defaultType, ...given };
          const disk_name = volumeName(name, index, written);
          if (present.includes(disk_name)) {
            context.warn(`The volume ${disk_name} is attached already, and is left as it is.`);
            return [];
          }
          await checkAttachable(disk_name, auto_delete, context);
          const labels = ownerLabels(name, auto_delete);
          const make = await prepareDisk(diskRef(disk_name, location), content, context, labels);
          return [{ disk_name, auto_delete, make }];
        }),
      );
      for (const { make, ...disk } of planned.flat()) {
        await make();
        await attach({ ...disk, mode: 'READ_WRITE', boot: false }, context);
      }
      return true;
    },
  }),
};
