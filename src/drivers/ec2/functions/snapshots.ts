import { ArgumentError } from '../../contract/functions.ts';
import { listOf, matching, optional, TEXT } from '../../kit/parameters.ts';
import { unlessMissing } from '../api/failures.ts';
import { filtersOf } from '../api/filters.ts';
import type { RegionApi } from '../api/region.ts';
import type { Filter, Snapshot } from '../api/sdk.ts';
import { wireShape } from '../api/wire-shape.ts';
import {
  define,
  idOf,
  madeEarlier,
  named,
  REGION,
  requestTag,
  taggedAs,
  withRequest,
  written,
} from './calls.ts';
import { VOLUME_ID, volumeNamed } from './volumes.ts';

export const SNAPSHOT_ID = idOf('snap');
const SNAPSHOT_IDS = optional(listOf(SNAPSHOT_ID, 'the ids of snapshots'));
const ACCOUNTS = optional(
  listOf(matching('an account', /^(\d{12}|self|amazon|all)$/), 'account ids, self, amazon or all'),
);

const show = (snapshot: Snapshot) =>
  wireShape(snapshot, { State: 'status', StateMessage: 'statusMessage' });

const ownIn = (region: RegionApi) => (Filters: Filter[]) =>
  region.list('DescribeSnapshots', { OwnerIds: ['self'], Filters });

const snapshotNamed = (region: RegionApi, id: string) =>
  named(region, `snapshot ${id}`, async () => {
    const Filters = filtersOf({ 'snapshot-id': id });
    return (await region.list('DescribeSnapshots', { Filters }))[0];
  });

export const snapshotFunctions = {
  create_snapshot: define({
    parameters: { volume_id: VOLUME_ID, description: optional(TEXT) },
    async run({ volume_id: VolumeId, description: Description }, context) {
      const { region } = context;
      await volumeNamed(region, VolumeId);
      const snapshot = await written(context, async (write) => {
        const TagSpecifications = taggedAs('snapshot', requestTag(write));
        return (
          (await madeEarlier(context, write, ownIn(region))) ??
          region.write('CreateSnapshot', { VolumeId, Description, TagSpecifications }, write)
        );
      });
      return show(snapshot);
    },
  }),

  copy_snapshot: define({
    parameters: {
      source_region: REGION,
      source_snapshot_id: SNAPSHOT_ID,
      description: optional(TEXT),
    },
    async run(args, context) {
      const { driver, region } = context;
      const { source_region: SourceRegion, source_snapshot_id: SourceSnapshotId } = args;
      await snapshotNamed(driver.api.in(SourceRegion), SourceSnapshotId);
      const request = { SourceRegion, SourceSnapshotId, Description: args.description };
      const { SnapshotId } = await written(context, async (write) => {
        const TagSpecifications = taggedAs('snapshot', requestTag(write));
        return (
          (await madeEarlier(context, write, ownIn(region))) ??
          region.write('CopySnapshot', { ...request, TagSpecifications }, write)
        );
      });
      return { snapshotId: SnapshotId };
    },
  }),

  delete_snapshot: define({
    parameters: { snapshot_id: SNAPSHOT_ID },
    async run({ snapshot_id: SnapshotId }, context) {
      await snapshotNamed(context.region, SnapshotId);
      await context.write(async (write) => {
        const deletion = context.region.write('DeleteSnapshot', { SnapshotId }, write);
        await (write.repeated ? deletion.catch(unlessMissing) : deletion);
      });
      return true;
    },
  }),

  describe_snapshots: define({
    parameters: {
      snapshot_id: SNAPSHOT_IDS,
      snapshot_ids: SNAPSHOT_IDS,
      owner: ACCOUNTS,
      restorable_by: ACCOUNTS,
    },
    readsOnly: true,
    check({ snapshot_id: one, snapshot_ids: other }) {
      if (one && other) throw new ArgumentError('Give one of snapshot_id and snapshot_ids.');
    },
    async run(args, { region }) {
      const { owner, restorable_by: RestorableByUserIds } = args;
      const SnapshotIds = args.snapshot_id ?? args.snapshot_ids;
      // With no condition at all, EC2 would list every public snapshot of the region.
      const OwnerIds = owner ?? ((SnapshotIds ?? RestorableByUserIds) ? undefined : ['self']);
      const query = { SnapshotIds, OwnerIds, RestorableByUserIds };
      return withRequest(
        (await region.list('DescribeSnapshots', query)).map(show),
        'DescribeSnapshots',
      );
    },
  }),
};
