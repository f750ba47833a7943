import { z } from 'zod';
import { ArgumentError } from '../../contract/functions.ts';
import { matching, oneOf, optional, TEXT, withDefault } from '../../kit/parameters.ts';
import type { RegionApi } from '../api/region.ts';
import type { Image, RegisterImageRequest } from '../api/sdk.ts';
import { VOLUME_TYPES } from '../keys/storage.ts';
import { wireShape } from '../api/wire-shape.ts';
import { define, DEVICE, idOf, madeEarlier, requestTag, taggedAs, written } from './calls.ts';
import { SNAPSHOT_ID } from './snapshots.ts';
import { structure, VOLUME_TYPE } from './volumes.ts';

const EBS = z.strictObject({
  SnapshotId: z.string(),
  VolumeSize: z.coerce.number().int(),
  VolumeType: z.enum(VOLUME_TYPES),
  Iops: z.coerce.number().int(),
  Throughput: z.coerce.number().int(),
  Encrypted: z.boolean(),
  DeleteOnTermination: z.boolean(),
});
const MAPPING = z.strictObject({
  DeviceName: z.string(),
  VirtualName: z.string().optional(),
  Ebs: EBS.partial().optional(),
});

const show = (image: Image) =>
  wireShape(image, { State: 'imageState', OwnerId: 'imageOwnerId', Public: 'isPublic' });

export async function imagesOf(region: RegionApi, owner: string) {
  const images = await region.list('DescribeImages', { Owners: [owner] });
  return Object.fromEntries(images.map((image) => [image.ImageId, show(image)]));
}

const registerImage = define({
  parameters: {
    ami_name: TEXT,
    block_device_mapping: optional(
      structure(
        'a list such as "[{DeviceName: /dev/xvda, Ebs: {SnapshotId: snap-0a1b}}]"',
        z.union([z.array(MAPPING).nonempty(), MAPPING.transform((one) => [one])]),
      ),
    ),
    snapshot_id: optional(SNAPSHOT_ID),
    root_device_name: optional(DEVICE),
    volume_type: withDefault(VOLUME_TYPE, 'gp2'),
    description: optional(TEXT),
    // EC2's own defaults give an image that no present instance type can run.
    virtualization_type: withDefault(oneOf('hvm', 'paravirtual'), 'hvm'),
    architecture: withDefault(oneOf('x86_64', 'arm64', 'i386'), 'x86_64'),
  },
  check({ block_device_mapping: mappings, snapshot_id: snapshot, root_device_name: root }) {
    if (mappings ? !snapshot : snapshot && root) return;
    throw new ArgumentError(
      'Give either block_device_mapping, or snapshot_id with root_device_name.',
    );
  },
  async run(args, context) {
    const { region } = context;
    const { root_device_name: DeviceName, snapshot_id: SnapshotId, volume_type: VolumeType } = args;
    const request: RegisterImageRequest = {
      Name: args.ami_name,
      Description: args.description,
      RootDeviceName: DeviceName,
      BlockDeviceMappings: args.block_device_mapping ?? [
        { DeviceName, Ebs: { SnapshotId, VolumeType } },
      ],
      VirtualizationType: args.virtualization_type,
      Architecture: args.architecture,
      EnaSupport: args.virtualization_type === 'hvm' || undefined,
    };
    const { ImageId } = await written(context, async (write) => {
      const TagSpecifications = taggedAs('image', requestTag(write));
      const earlier = await madeEarlier(context, write, (Filters) =>
        region.list('DescribeImages', { Owners: ['self'], Filters }),
      );
      return earlier ?? region.write('RegisterImage', { ...request, TagSpecifications }, write);
    });
    return { imageId: ImageId };
  },
});

export const imageFunctions = {
  avail_images: define({
    parameters: { owner: optional(matching('an account id, self or amazon', /^[\w-]+$/)) },
    readsOnly: true,
    run: ({ owner }, { driver, region }) =>
      imagesOf(region, owner ?? driver.api.connection.imageOwner),
  }),
  show_image: define({
    parameters: { image: idOf('ami') },
    readsOnly: true,
    run: async ({ image }, { region }) =>
      (await region.list('DescribeImages', { ImageIds: [image] })).map(show),
  }),
  register_image: registerImage,
};
