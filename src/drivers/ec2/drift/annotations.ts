/** Tags and security groups. Others add these too, so an update removes only those that the files gave. */
import type { GroupIdentifier, Instance, InstanceNetworkInterface } from '../api/sdk.ts';
import { interfaceAt, interfacesOf } from '../interfaces.ts';
import { deviceIndexOf, zoneOf } from '../machine.ts';
import {
  MARKS,
  marksOfInstance,
  NAME_TAG,
  RESERVED_TAG_PREFIX,
  tagsOf,
  type TagChanges,
  type Tags,
} from '../tags/marks.ts';
import type { Named } from '../settings.ts';
import { writeTags } from '../tags/write.ts';
import { check, sending, type Check, type Mending, type Subject } from './check.ts';
import { DEFAULT_GROUP, groupEntry, isPacked, packNames, RECORDS } from '../tags/record.ts';

export const tagging = ({ api, instance }: Subject, changes: TagChanges, { write }: Mending) =>
  writeTags(api, zoneOf(instance), [instance.InstanceId ?? ''], changes, write);

const isReserved = (key: string): boolean =>
  key === NAME_TAG || key.startsWith(RESERVED_TAG_PREFIX) || key.startsWith('aws:');

function ownTagKeys(instance: Instance): string[] {
  const tags = tagsOf(instance);
  return Object.keys(tags).filter((key) => !isReserved(key) && isPacked(key, tags[RECORDS.tags]));
}

export function othersTags(instance: Instance): Tags {
  const own = ownTagKeys(instance);
  const isOthers = ([key]: [string, string]) => !isReserved(key) && !own.includes(key);
  return Object.fromEntries(Object.entries(tagsOf(instance)).filter(isOthers));
}

export function checkTags(subject: Subject): Check[] {
  const { settings, instance } = subject;
  const wanted = new Map(Object.entries(settings.tags));
  const found = new Map(Object.entries(tagsOf(instance)));
  const own = ownTagKeys(instance);
  const keys = [...new Set([...wanted.keys(), ...own])].toSorted();

  // The record names a tag from the moment that it is set, and until it has been taken off.
  async function mend(mending: Mending): Promise<void> {
    const due = keys.filter((key) => mending.fields.includes(`tag.${key}`));
    const changes = Object.fromEntries(due.map((key) => [key, wanted.get(key) ?? null]));
    const all = [...own, ...due];
    await tagging(subject, { ...changes, [RECORDS.tags]: packNames(all) }, mending);
    const left = all.filter((key) => changes[key] !== null);
    if (left.length === all.length) return;
    await tagging(subject, { [RECORDS.tags]: packNames(left) }, mending);
  }
  return keys.flatMap((key) =>
    check(`tag.${key}`, wanted.get(key) ?? null, found.get(key), { remedy: 'in-place', mend }),
  );
}

/** A machine without the mark follows its profile when it is destroyed, and so has not drifted. */
export function checkDestroyChoice(subject: Subject): Check[] {
  const marked = marksOfInstance(tagsOf(subject.instance)).onDestroy.releaseAddresses;
  if (marked === undefined) return [];
  const wanted = subject.spec.onDestroy.releaseAddresses ?? false;
  const mend = (mending: Mending) =>
    tagging(subject, { [MARKS.deleteAddress]: String(wanted) }, mending);
  return check('delete_address', wanted, marked, { remedy: 'in-place', mend });
}

export const isGroup = (named: Named, { GroupId, GroupName }: GroupIdentifier): boolean =>
  named.id === undefined ? named.name === GroupName : named.id === GroupId;

/** Tells whether the files gave the interface this group, or left it to get the default one. */
export function isOwnGroup(
  instance: Instance,
  nic: InstanceNetworkInterface,
  { GroupId = '', GroupName }: GroupIdentifier,
): boolean {
  const isRecorded = (group: string) =>
    isPacked(groupEntry(deviceIndexOf(nic), group), tagsOf(instance)[RECORDS.groups]);
  return isRecorded(GroupId) || (GroupName === DEFAULT_GROUP && isRecorded(DEFAULT_GROUP));
}

/** Lists the groups that `picks` accepts, of all interfaces, as the record has them. */
function groupEntries(
  instance: Instance,
  picks: (nic: InstanceNetworkInterface, group: GroupIdentifier) => boolean,
): string[] {
  return (instance.NetworkInterfaces ?? []).flatMap((nic) =>
    (nic.Groups ?? [])
      .filter((group) => picks(nic, group))
      .map(({ GroupId = '' }) => groupEntry(deviceIndexOf(nic), GroupId)),
  );
}

/** Lists the interfaces for which the files name groups. */
export function groupings({ settings, instance }: Subject) {
  return interfacesOf(settings).flatMap(({ id, deviceIndex, securityGroups: named }) => {
    const nic = interfaceAt(instance, deviceIndex);
    if (id || !nic || named.length === 0) return [];
    const hasOwn = settings.interfaces.some((one) => one.securityGroups === named);
    const field = hasOwn ? `network_interfaces.${deviceIndex}.SecurityGroupId` : 'securitygroupid';
    const groups = nic.Groups ?? [];
    const staying = groups.filter(
      (group) => named.some((one) => isGroup(one, group)) || !isOwnGroup(instance, nic, group),
    );
    const lacking = named.filter((one) => !groups.some((group) => isGroup(one, group)));
    return [{ field, nic, named, groups, staying, lacking }];
  });
}

export function checkGroups(subject: Subject): Check[] {
  const { instance, lookups, region } = subject;
  const all = groupings(subject);

  async function mend(mending: Mending): Promise<void> {
    let own = groupEntries(instance, (nic, group) => isOwnGroup(instance, nic, group));
    const record = () => tagging(subject, { [RECORDS.groups]: packNames(own) }, mending);
    for (const { field, nic, named, groups, staying } of all) {
      if (!mending.fields.includes(field)) continue;
      const entryOf = (id = '') => groupEntry(deviceIndexOf(nic), id);
      const ids = await lookups.groupIds(region.name, nic.VpcId, named);
      own = [...own, ...ids.map(entryOf)];
      await record();

      const Groups = [...new Set([...ids, ...staying.flatMap(({ GroupId }) => GroupId ?? [])])];
      const { NetworkInterfaceId } = nic;
      await sending(subject, 'ModifyNetworkInterfaceAttribute', { NetworkInterfaceId, Groups })(
        mending,
      );
      const dropped = groups
        .filter((one) => !staying.includes(one))
        .map((one) => entryOf(one.GroupId));
      own = own.filter((entry) => !dropped.includes(entry));
      if (dropped.length > 0) await record();
    }
  }

  return all.flatMap(({ field, named, groups, staying, lacking }) => {
    const label = (group: GroupIdentifier) =>
      named.find((one) => isGroup(one, group))?.name ?? group.GroupId ?? '';
    const wanted = [...staying.map(label), ...lacking.map(({ id, name }) => id ?? name)];
    return check(field, wanted.toSorted(), groups.map(label).toSorted(), {
      remedy: 'in-place',
      mend,
    });
  });
}

/** Gives the records by which an adopted machine's tags and groups count as the files', where they agree. */
export function agreedRecordsOf(subject: Subject): TagChanges {
  const { settings, instance } = subject;
  const found = tagsOf(instance);
  const agreed = Object.keys(settings.tags).filter((key) => found[key] === settings.tags[key]);
  const all = groupings(subject);
  const groups = groupEntries(instance, (nic, group) => {
    const named = all.find((one) => one.nic === nic)?.named;
    const isAgreed = named
      ? named.some((one) => isGroup(one, group))
      : group.GroupName === DEFAULT_GROUP && nic.Groups?.length === 1;
    return isAgreed || isOwnGroup(instance, nic, group);
  });
  return {
    [RECORDS.tags]: packNames([...ownTagKeys(instance), ...agreed]),
    [RECORDS.groups]: packNames(groups),
  };
}
