/** Snapshots, which are complete at once here, and the images that are registered from them. */
import { z } from 'zod';
import { addImage } from '../model/defaults.ts';
import { Ec2Error, invalid, missing } from '../model/errors.ts';
import type { Snapshot } from '../model/records.ts';
import type { Region } from '../model/world.ts';
import { action, flag, integer, some, text, texts, timeOf } from './action.ts';
import { listed, PAGED } from './listing.ts';
import { needsOfTags, TAGGED, tagSetOf, tagsFor } from './tags.ts';

/** EC2 gives this id to the volume of a snapshot that is a copy. */
const NO_VOLUME = 'vol-ffffffff';

const showSnapshot = (snapshot: Snapshot) => ({
  snapshotId: snapshot.id,
  volumeId: snapshot.volumeId,
  status: 'completed',
  progress: '100%',
  startTime: timeOf(snapshot.createdAt),
  ownerId: snapshot.ownerId,
  volumeSize: snapshot.sizeGb,
  description: snapshot.description,
  encrypted: snapshot.isEncrypted,
  tagSet: tagSetOf(snapshot.tags),
});

function addSnapshot(
  region: Region,
  { sizeGb, isEncrypted, volumeId }: Pick<Snapshot, 'sizeGb' | 'isEncrypted' | 'volumeId'>,
  request: { Description?: string } & Parameters<typeof tagsFor>[0],
): Snapshot {
  const { snapshots: tags } = tagsFor(request, 'snapshots');
  return region.snapshots.put({
    id: region.newId('snapshots'),
    ownerId: region.account,
    description: request.Description ?? '',
    createdAt: region.now,
    sizeGb,
    isEncrypted,
    volumeId,
    tags,
  });
}

const IMAGE_MAPPING = some({
  VirtualName: text,
  Ebs: some({
    SnapshotId: text,
    VolumeSize: integer,
    VolumeType: text,
    Iops: integer,
    Throughput: integer,
    Encrypted: flag,
    DeleteOnTermination: flag,
  }),
}).extend({ DeviceName: text });

export const SNAPSHOT_ACTIONS = {
  CreateSnapshot: action(
    some({ ...TAGGED, Description: text }).extend({ VolumeId: text }),
    (region, request) => {
      const volume = region.volumes.need(request.VolumeId);
      return showSnapshot(addSnapshot(region, { ...volume, volumeId: volume.id }, request));
    },
    needsOfTags,
  ),

  CopySnapshot: action(
    some({ ...TAGGED, Description: text, DestinationRegion: text, PresignedUrl: text }).extend({
      SourceRegion: text,
      SourceSnapshotId: text,
    }),
    (region, request) => {
      const origin = region.world.region({ account: region.account, region: request.SourceRegion });
      const source = origin.snapshots.need(request.SourceSnapshotId);
      const { id, tags } = addSnapshot(region, { ...source, volumeId: NO_VOLUME }, request);
      return { snapshotId: id, tagSet: tagSetOf(tags) };
    },
    needsOfTags,
  ),

  DeleteSnapshot: action(z.strictObject({ SnapshotId: text }), (region, { SnapshotId }) => {
    const { id } = region.snapshots.need(SnapshotId);
    const image = region.images
      .all()
      .find(({ mappings }) => mappings.some((one) => one.snapshotId === id));
    if (image) {
      throw new Ec2Error(
        'InvalidSnapshot.InUse',
        `The snapshot ${id} is currently in use by ${image.id}`,
      );
    }
    region.snapshots.delete(id);
  }),

  /** No snapshot is shared here, so only its owner can restore one. */
  DescribeSnapshots: action(
    some({ ...PAGED, SnapshotId: texts, Owner: texts, RestorableBy: texts }),
    (region, query) => {
      const { items, nextToken } = listed(region, region.snapshots, query.SnapshotId, query, {
        'snapshot-id': ({ id }) => id,
        'volume-id': ({ volumeId }) => volumeId,
        'owner-id': ({ ownerId }) => ownerId,
        description: ({ description }) => description,
        status: () => 'completed',
      });
      const isAmong = (accounts: string[] | undefined, { ownerId }: Snapshot) =>
        accounts?.some((one) => (one === 'self' ? region.account : one) === ownerId) ?? true;
      const found = items.filter(
        (one) => isAmong(query.Owner, one) && isAmong(query.RestorableBy, one),
      );
      return { snapshotSet: found.map(showSnapshot), nextToken };
    },
  ),

  RegisterImage: action(
    some({
      ...TAGGED,
      Description: text,
      Architecture: text,
      VirtualizationType: text,
      EnaSupport: flag,
      BlockDeviceMapping: z.array(IMAGE_MAPPING),
    }).extend({ Name: text, RootDeviceName: text }),
    (region, request) => {
      const { Name: name, RootDeviceName: rootDevice, BlockDeviceMapping: given = [] } = request;
      const twin = region.images
        .all()
        .find((one) => one.ownerId === region.account && one.name === name);
      if (twin) {
        throw new Ec2Error(
          'InvalidAMIName.Duplicate',
          `AMI name ${name} is already in use by AMI ${twin.id}`,
        );
      }
      const mappings = given.flatMap(({ DeviceName: device, Ebs }) => {
        if (!Ebs) return [];
        const { SnapshotId: snapshotId, VolumeType: type = 'gp2' } = Ebs;
        const source = snapshotId === undefined ? undefined : region.snapshots.need(snapshotId);
        const sizeGb = Ebs.VolumeSize ?? source?.sizeGb;
        if (sizeGb === undefined) throw missing('size or snapshotId');
        return {
          device,
          snapshotId,
          sizeGb,
          type,
          deleteOnTermination: Ebs.DeleteOnTermination ?? true,
        };
      });
      if (!mappings.some(({ device, snapshotId }) => device === rootDevice && snapshotId)) {
        throw invalid(`No root snapshot is specified for ${rootDevice} in the device mapping.`);
      }
      const { images: tags } = tagsFor(request, 'images');
      const architecture = request.Architecture ?? 'i386';
      const id = region.newId('images');
      addImage(region, { id, name, ownerId: region.account, architecture, rootDevice, mappings });
      region.images.change(id, { description: request.Description, tags });
      return { imageId: id };
    },
    needsOfTags,
  ),
};
