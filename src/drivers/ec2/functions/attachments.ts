/** The actions on the volumes of one machine. */
import { z } from 'zod';
import { definiteConflict, DriverError } from '../../contract/errors.ts';
import { ArgumentError } from '../../contract/functions.ts';
import { FLAG, optional, withDefault, type Arguments } from '../../kit/parameters.ts';
import type { Instance } from '../api/sdk.ts';
import { LARGEST_VOLUME_GB, VOLUME_TYPES } from '../keys/storage.ts';
import { attachmentsOf } from '../volumes/kept.ts';
import { attachedTo, isAt, slotOf, type WantedVolume } from '../volumes/wanted.ts';
import { defineAction, DEVICE, written, ZONE, type OnMachine } from './calls.ts';
import { checkUnreserved } from './tags.ts';
import { structure, TAGS, VOLUME_ID, volumeNamed } from './volumes.ts';

/** Reads the instance as it is now, whatever the lag. */
const present = (context: OnMachine): Promise<Instance> =>
  written(context, (write) => context.driver.resources.prober.present(context.machine, write));

function checkVacant(instance: Instance, device: string, volumeId?: string): void {
  const there = attachedTo(instance).find(isAt(device));
  if (!there || there.volumeId === volumeId) return;
  throw definiteConflict(`It has the volume ${there.volumeId} at ${there.device} already.`);
}

async function checkAttachable({ region, machine }: OnMachine, id: string): Promise<void> {
  const volume = await volumeNamed(region, id);
  if (volume.AvailabilityZone !== machine.location) {
    throw definiteConflict(
      `${id} is in ${volume.AvailabilityZone}, and the machine in ${machine.location}.`,
    );
  }
  const other = attachmentsOf(volume).find(({ InstanceId }) => InstanceId !== machine.id);
  if (other && !volume.MultiAttachEnabled)
    throw definiteConflict(`${id} is attached to ${other.InstanceId}.`);
}

const CHOICE = { device: optional(DEVICE), volume_id: optional(VOLUME_ID) };

/** With neither argument, this gives every volume. */
function chosenOf(instance: Instance, { device, volume_id: id }: Arguments<typeof CHOICE>) {
  const chosen = attachedTo(instance)
    .filter((one) => device === undefined || isAt(device)(one))
    .filter((one) => id === undefined || one.volumeId === id);
  if (chosen.length > 0 || (device ?? id) === undefined) return chosen;
  const what = [id, device && `at ${device}`].filter(Boolean).join(' ');
  throw new DriverError('not-found', `It has no volume ${what}.`, { definite: true });
}

const showFate = ({ device, volumeId, isKept }: ReturnType<typeof attachedTo>[number]) => ({
  device_name: device,
  volume_id: volumeId,
  deleteOnTermination: String(!isKept),
});

const keeping = (isKept: boolean) =>
  defineAction({
    parameters: CHOICE,
    async run(args, context) {
      const instance = await present(context);
      const changes = chosenOf(instance, args).map((one) => ({ ...one, isKept }));
      const { volumes } = context.driver.resources;
      if (changes.length > 0)
        await context.write((write) => volumes.setKept(instance, changes, write));
      return changes.map(showFate);
    },
  });

const amount = z.coerce.number().int().positive();

const ENTRY = z
  .strictObject({
    volume_id: z.string(),
    size: amount.max(LARGEST_VOLUME_GB),
    snapshot: z.string(),
    type: z.enum(VOLUME_TYPES),
    iops: amount,
    throughput: amount,
    encrypted: z.boolean(),
    kmskeyid: z.string(),
    tags: TAGS,
  })
  .partial()
  .extend({ device: z.string() })
  .refine((entry) => entry.volume_id ?? entry.snapshot ?? entry.size);

function wantedOf(entry: z.infer<typeof ENTRY>, deleteOnTermination: boolean): WantedVolume {
  const { device, volume_id: volumeId, type, iops, throughput, kmskeyid, tags = {} } = entry;
  if (volumeId) return { key: 'volumes', device, volumeId, ebs: {}, tags: {}, isKept: true };
  const encrypted = kmskeyid ? true : entry.encrypted;
  const source = { sizeGb: entry.size, snapshotId: entry.snapshot };
  const ebs = { ...source, type, iops, throughput, encrypted, kmsKeyId: kmskeyid };
  return { key: 'volumes', device, ebs, tags, isKept: !deleteOnTermination };
}

const createAttachVolumes = defineAction({
  parameters: {
    volumes: structure(
      'a list such as "[{device: /dev/sdf, size: 10}]", with the fields of the key "volumes"',
      z.array(ENTRY).nonempty(),
    ),
    zone: optional(ZONE),
    del_all_vols_on_destroy: withDefault(FLAG, 'false'),
  },
  check({ volumes }) {
    checkUnreserved(volumes.flatMap(({ tags = {} }) => Object.keys(tags)));
    if (new Set(volumes.map(({ device }) => slotOf(device))).size === volumes.length) return;
    throw new ArgumentError('Give each volume a device of its own.');
  },
  async run({ volumes, zone, del_all_vols_on_destroy: isToGo }, context) {
    const { driver, machine } = context;
    const { id, name, location } = machine;
    if (zone && zone !== location)
      throw definiteConflict(`It is in ${location}, so leave "zone" out.`);
    const wanted = volumes.map((entry) => wantedOf(entry, isToGo));
    const before = await present(context);
    for (const { device, volumeId } of wanted) {
      checkVacant(before, device, volumeId);
      if (volumeId) await checkAttachable(context, volumeId);
    }

    await context.write(async (write) => {
      const instance = write.repeated
        ? await driver.resources.prober.present(machine, write)
        : before;
      await driver.resources.volumes.converge(name, instance, wanted, write);
    });
    const attached = attachedTo(await present(context));
    return wanted.map(({ device }) => {
      const volumeId = attached.find(isAt(device))?.volumeId;
      return `${volumeId} attached to ${id} (aka ${name}) as device ${device}`;
    });
  },
});

export const attachmentActions = {
  attach_volume: defineAction({
    parameters: { volume_id: VOLUME_ID, device: DEVICE },
    async run({ volume_id: volumeId, device }, context) {
      const { driver, machine } = context;
      await checkAttachable(context, volumeId);
      const instance = await present(context);
      checkVacant(instance, device, volumeId);
      const had = attachedTo(instance).find((one) => one.volumeId === volumeId);
      if (had && !isAt(device)(had))
        throw definiteConflict(`It has ${volumeId} at ${had.device} already.`);
      await context.write((write) =>
        driver.resources.volumes.attach(machine.location, instance, { device, volumeId }, write),
      );
      return { volumeId, instanceId: machine.id, device, status: 'attached' };
    },
  }),

  detach_volume: defineAction({
    parameters: { volume_id: VOLUME_ID },
    async run({ volume_id: volumeId }, context) {
      const { driver, machine } = context;
      const instance = await present(context);
      const had = attachedTo(instance).find((one) => one.volumeId === volumeId);
      if (!had) throw definiteConflict(`It has no volume ${volumeId}.`);
      if (had.isRoot && instance.State?.Name !== 'stopped') {
        throw definiteConflict(`${volumeId} is its root volume, so it has to be stopped first.`);
      }
      await context.write((write) =>
        driver.resources.volumes.detach(machine.location, instance, had, write),
      );
      return { volumeId, instanceId: machine.id, device: had.device, status: 'detached' };
    },
  }),

  create_attach_volumes: createAttachVolumes,
  delvol_on_destroy: keeping(false),
  keepvol_on_destroy: keeping(true),
  show_delvol_on_destroy: defineAction({
    parameters: CHOICE,
    readsOnly: true,
    run: async (args, { driver, machine }) =>
      chosenOf(await driver.instances.of(machine), args).map(showFate),
  }),
};
