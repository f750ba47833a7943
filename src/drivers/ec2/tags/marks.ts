// These tags live on in the cloud, where later versions read them: they may only gain fields.
import type { Tag } from '@aws-sdk/client-ec2';
import type { LifecycleMarks, MarkChanges } from '../../../config/model/lifecycle.ts';
import type { MachineSpec } from '../../../config/model/spec.ts';
import type { Machine } from '../../contract/driver.ts';
import type { Resource } from '../../contract/resources.ts';
import { hookMarkIn, minionMarkIn, minionTextsOf } from '../../kit/marks.ts';

export type Tags = Record<string, string>;

/** A tag whose value is null is taken off. */
export type TagChanges = Record<string, string | null>;

export const NAME_TAG = 'Name';
export const RESERVED_TAG_PREFIX = 'cloudctl-';

export const LONGEST_TAG = 256;
export const MOST_TAGS = 50;
/** The name and cloudctl's marks need the rest. */
export const MOST_USER_TAGS = 30;

export const MARKS = {
  managed: 'cloudctl-managed',
  map: 'cloudctl-map',
  profile: 'cloudctl-profile',
  /** An address, a volume or an interface has here the name of the machine that it is for. */
  machine: 'cloudctl-machine',
  /** This is the id of the write that made it. */
  request: 'cloudctl-request',
  /** The launch sets this when other calls must follow it, and the last of them takes it off. */
  unfinished: 'cloudctl-unfinished',
  deleteAddress: 'cloudctl-delete-address',
  deleteBootDisk: 'cloudctl-delete-boot-disk',
  /** It is `pending`, or `inline` if only `inline_script` is to run, until that has succeeded. */
  deploy: 'cloudctl-deploy',
  notReady: 'cloudctl-not-ready',
  hooks: 'cloudctl-hooks',
  restarting: 'cloudctl-restarting',
  gaveUp: 'cloudctl-gave-up',
  sshUser: 'cloudctl-ssh-user',
  minion: 'cloudctl-minion',
  minionKey: 'cloudctl-minion-key',
  minionMaster: 'cloudctl-minion-master',
  minionRetry: 'cloudctl-minion-retry',
  successor: 'cloudctl-successor',
  leaving: 'cloudctl-leaving',
  /** What is kept as a way back has here its machine's name. Such an instance is not listed. */
  keptFor: 'cloudctl-kept-for',
  /** A kept volume has here the kind of part that it was. */
  keptAs: 'cloudctl-kept-as',
  /** With `-1`, `-2` and so on, these list what an instance held when it began to be set aside. */
  held: 'cloudctl-held',
  /** An instance that is to take another's kept volumes has here that one's id. */
  carrierOf: 'cloudctl-carrier-of',
  /** It has here the root volume that it was launched with, until that is deleted. */
  spareVolume: 'cloudctl-spare-volume',
  /** It has here the image of the root volume that it took, if that is not its own image. */
  formerImage: 'cloudctl-former-image',
  /** A volume or an interface that outlives its machine has here the device at which the next gets it. */
  device: 'cloudctl-device',
  /** An instance lists here the devices whose volumes the files only name. */
  namedVolumes: 'cloudctl-named-volumes',
  /** An address has here the instance and the interface that cloudctl last put it on, and when. */
  holder: 'cloudctl-holder',
  /** This is on an instance or an address only until a read has shown it. */
  probe: 'cloudctl-probe',
} as const;

export function tagsOf(resource: { Tags?: Tag[] } | undefined): Tags {
  return Object.fromEntries((resource?.Tags ?? []).map(({ Key = '', Value = '' }) => [Key, Value]));
}

/** The list is sorted, so that the same tags always make the same request. */
export function tagList(tags: Tags): Tag[] {
  return Object.keys(tags)
    .toSorted()
    .map((Key) => ({ Key, Value: tags[Key] }));
}

export function withTagChanges(tags: Tags, changes: TagChanges): Tags {
  const entries = Object.entries({ ...tags, ...changes });
  return Object.fromEntries(
    entries.filter((entry): entry is [string, string] => entry[1] !== null),
  );
}

/** Says for which machine, and by which write, cloudctl made an address, a volume or an interface. */
export function resourceTags({ machine, write }: NonNullable<Resource['mark']>): Tags {
  return { [MARKS.managed]: 'true', [MARKS.machine]: machine, [MARKS.request]: write };
}

export function markOfResource(tags: Tags): Resource['mark'] {
  const { [MARKS.machine]: machine, [MARKS.request]: write } = tags;
  return tags[MARKS.managed] === 'true' && machine && write ? { machine, write } : undefined;
}

/** What cloudctl did not make has only its machine's name. */
export function ownerOfResource(tags: Tags): Pick<Resource, 'mark' | 'leftBy'> {
  const mark = markOfResource(tags);
  return mark ? { mark } : { leftBy: tags[MARKS.machine] };
}

/** These marks make a machine cloudctl's, whether it is launched or adopted. */
export function ownershipTags(spec: Pick<MachineSpec, 'mapId' | 'profile' | 'onDestroy'>): Tags {
  const { releaseAddresses, deleteBootDisk } = spec.onDestroy;
  const marks = {
    [MARKS.managed]: 'true',
    [MARKS.map]: spec.mapId ?? null,
    [MARKS.profile]: spec.profile,
    [MARKS.deleteAddress]: releaseAddresses?.toString() ?? null,
    [MARKS.deleteBootDisk]: deleteBootDisk?.toString() ?? null,
  };
  return withTagChanges({}, marks);
}

/** Gives the marks that the spec decides for a new machine. */
export function instanceMarks(spec: MachineSpec): Tags {
  const { deployment, marks = {} } = spec;
  const pending = deployment?.install ? 'pending' : 'inline';
  const deploy = deployment ? pending : null;
  return withTagChanges(ownershipTags(spec), { [MARKS.deploy]: deploy, ...markChanges(marks) });
}

/** Gives the tags that the changes set or take off. */
export function markChanges(changes: MarkChanges): TagChanges {
  const { notReady, hooksFrom, isRestarting, gaveUp, sshUser, minion } = changes;
  const { id = null, key = null, master = null, retry = null } = minionTextsOf(minion);
  return {
    ...(notReady !== undefined && { [MARKS.notReady]: notReady }),
    ...(hooksFrom !== undefined && { [MARKS.hooks]: hooksFrom }),
    ...(isRestarting !== undefined && { [MARKS.restarting]: isRestarting && 'true' }),
    ...(gaveUp !== undefined && { [MARKS.gaveUp]: gaveUp }),
    ...(sshUser !== undefined && { [MARKS.sshUser]: sshUser }),
    ...(minion !== undefined && {
      [MARKS.minion]: id,
      [MARKS.minionKey]: key,
      [MARKS.minionMaster]: master,
      [MARKS.minionRetry]: retry,
    }),
  };
}

type Marked = LifecycleMarks &
  Pick<Machine, 'managed' | 'mapId' | 'profile' | 'onDestroy' | 'pendingDeploy'> &
  Pick<Machine, 'unfinished' | 'isSuccessor' | 'isLeaving'>;

export function marksOfInstance(tags: Tags): Marked {
  const mark = (name: keyof typeof MARKS) => tags[MARKS[name]];
  const [releaseAddresses, deleteBootDisk] = [mark('deleteAddress'), mark('deleteBootDisk')].map(
    (text) => (text === 'true' || text === 'false' ? text === 'true' : undefined),
  );
  return {
    managed: mark('managed') === 'true',
    ...(mark('map') && { mapId: mark('map') }),
    ...(mark('profile') && { profile: mark('profile') }),
    onDestroy: {
      ...(releaseAddresses !== undefined && { releaseAddresses }),
      ...(deleteBootDisk !== undefined && { deleteBootDisk }),
    },
    ...(mark('deploy') && { pendingDeploy: mark('deploy') === 'inline' ? 'inline' : 'install' }),
    ...(mark('unfinished') && { unfinished: true }),
    ...(mark('successor') && { isSuccessor: true }),
    ...(mark('leaving') && { isLeaving: true }),
    ...(mark('notReady') && { notReady: mark('notReady') === 'new' ? 'new' : 'drained' }),
    ...(mark('restarting') && { isRestarting: true }),
    ...(mark('gaveUp') && { gaveUp: mark('gaveUp') }),
    ...(mark('sshUser') && { sshUser: mark('sshUser') }),
    ...hookMarkIn(mark('hooks')),
    ...minionMarkIn({
      id: mark('minion'),
      key: mark('minionKey'),
      master: mark('minionMaster'),
      retry: mark('minionRetry'),
    }),
  };
}
