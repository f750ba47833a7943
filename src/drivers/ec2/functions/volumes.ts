/** The functions on EBS volumes, whichever machine has them. */
import { load } from 'js-yaml';
import { z } from 'zod';
import { ArgumentError } from '../../contract/functions.ts';
import { FLAG, integer, listOf, oneOf, optional, parameter, TEXT } from '../../kit/parameters.ts';
import type { RegionApi } from '../api/region.ts';
import type { CreateVolumeRequest, Volume } from '../api/sdk.ts';
import { regionOf } from '../machine.ts';
import { LARGEST_VOLUME_GB, VOLUME_TYPES } from '../keys/storage.ts';
import { wireShape } from '../api/wire-shape.ts';
import { define, idOf, named, taggedAs, withRequest, written, ZONE } from './calls.ts';
import { checkUnreserved } from './tags.ts';

const DEFAULT_GB = 10;

/** salt-cloud reads a list or a mapping in an argument as YAML, which takes JSON and Python too. */
export function structure<Value>(expected: string, shape: z.ZodType<Value>) {
  return parameter(expected, (text) => {
    try {
      return shape.safeParse(load(text)).data;
    } catch {
      return undefined;
    }
  });
}

export const TAGS = z.record(
  z.string(),
  z.union([z.string(), z.number(), z.boolean()]).transform(String),
);

export const VOLUME_ID = idOf('vol');
export const VOLUME_TYPE = oneOf(...VOLUME_TYPES);

export const volumeNamed = (region: RegionApi, id: string): Promise<Volume> =>
  named(region, `volume ${id}`, () => region.volumes.byId(id));

const showAttachment = (attachment: object) => wireShape(attachment, { State: 'status' });

function showVolume({ Attachments = [], ...volume }: Volume) {
  const [first, ...others] = Attachments.map(showAttachment);
  return {
    ...wireShape(volume, { State: 'status' }),
    attachmentSet: first ? { item: others.length === 0 ? first : [first, ...others] } : null,
  };
}

const describeVolumes = define({
  parameters: { volume_id: optional(listOf(VOLUME_ID, 'the ids of volumes')) },
  readsOnly: true,
  async run({ volume_id: ids }, { region }) {
    const volumes = ids
      ? await Promise.all(ids.map((id) => volumeNamed(region, id)))
      : await region.list('DescribeVolumes', {});
    return withRequest(volumes.map(showVolume), 'DescribeVolumes');
  },
});

const createVolume = define({
  parameters: {
    zone: ZONE,
    size: optional(integer(1, LARGEST_VOLUME_GB)),
    snapshot: optional(idOf('snap')),
    type: optional(VOLUME_TYPE),
    iops: optional(integer(1, 256_000)),
    throughput: optional(integer(1, 4000)),
    encrypted: optional(FLAG),
    kmskeyid: optional(TEXT),
    tags: optional(structure('a mapping, such as "{team: web}"', TAGS)),
  },
  check({ type, iops, encrypted, kmskeyid, tags = {} }) {
    if (type?.startsWith('io') && !iops) throw new ArgumentError(`An ${type} volume needs "iops".`);
    if (kmskeyid && encrypted === false) {
      throw new ArgumentError('With "kmskeyid", "encrypted" must be true.');
    }
    checkUnreserved(Object.keys(tags));
  },
  async run(args, context) {
    const { zone, size, snapshot, kmskeyid, tags = {} } = args;
    const region = context.driver.api.in(regionOf(zone));
    const request: CreateVolumeRequest = {
      AvailabilityZone: zone,
      Size: size ?? (snapshot ? undefined : DEFAULT_GB),
      SnapshotId: snapshot,
      VolumeType: args.type,
      Iops: args.iops,
      Throughput: args.throughput,
      Encrypted: kmskeyid ? true : args.encrypted,
      KmsKeyId: kmskeyid,
      TagSpecifications: Object.keys(tags).length > 0 ? taggedAs('volume', tags) : undefined,
    };
    const { VolumeId: id = '' } = await written(context, (write) =>
      region.write('CreateVolume', { ...request, ClientToken: write.id }, write),
    );
    context.leave(`The volume is ${id}.`);
    const volume = await region.until(`${id} as made`, async () => {
      const shown = await region.volumes.byId(id);
      return shown?.State !== 'creating' && shown;
    });
    return showVolume(volume);
  },
});

export const volumeFunctions = {
  create_volume: createVolume,
  describe_volumes: describeVolumes,
  show_volume: describeVolumes,
  delete_volume: define({
    parameters: { volume_id: VOLUME_ID },
    async run({ volume_id: id }, context) {
      const { driver, region } = context;
      await volumeNamed(region, id);
      await context.write((write) => driver.resources.volumes.delete(region.name, id, write));
      return true;
    },
  }),
};
