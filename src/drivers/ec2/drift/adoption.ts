import type { Write } from '../../contract/driver.ts';
import { interfaceAt, isKept, keptMark } from '../interfaces.ts';
import { MARKS, NAME_TAG, ownershipTags, tagsOf, type TagChanges } from '../tags/marks.ts';
import { writeTags } from '../tags/write.ts';
import { slotOf } from '../volumes/wanted.ts';
import { slotsOf } from './addresses.ts';
import { agreedRecordsOf } from './annotations.ts';
import type { Subject } from './check.ts';
import { imageNameOf } from './compute.ts';
import { packNames, RECORDS, textRecord } from '../tags/record.ts';
import { isImageId } from '../lookups.ts';
import { checkUserData } from './user-data.ts';

/** Gives the marks that a launch from these files would have set, as far as the instance agrees with them. */
export async function marksOfAdoption(subject: Subject): Promise<TagChanges> {
  const { spec, settings, instance } = subject;
  const { userData, interfaces, volumes } = settings;
  const hasUserData = userData && (await checkUserData(subject)).every(({ differs }) => !differs);
  // An image that is gone is taken to be the one that the files name.
  const imageName = await imageNameOf(subject);
  const named = volumes.flatMap(({ device, volumeId }) => (volumeId ? slotOf(device) : []));
  const marks: TagChanges = {
    [MARKS.map]: null,
    ...agreedRecordsOf(subject),
    [RECORDS.image]: imageName ?? (isImageId(settings.image) ? null : settings.image),
    ...(hasUserData && { [RECORDS.userData]: textRecord(userData) }),
    ...(named.length > 0 && { [MARKS.namedVolumes]: named.toSorted().join(' ') }),
    [RECORDS.namedInterfaces]: packNames(interfaces.flatMap(({ id }) => id ?? [])),
    ...ownershipTags(spec),
  };
  const found = tagsOf(instance);
  return Object.fromEntries(
    Object.entries(marks).filter(([key, to]) => to !== (found[key] ?? null)),
  );
}

/** Names the addresses that salt-cloud allocated, so that a later machine of this name gets them again. */
export async function nameAddresses(subject: Subject, write: Write): Promise<void> {
  const { api, region } = subject;
  for (const { need, held, isNameless } of await slotsOf(subject)) {
    const { name } = need;
    const id = held?.AllocationId;
    if (!isNameless || !name || !id || (await region.addresses.byName(name)).length > 0) continue;
    await writeTags(api, region.name, [id], { [NAME_TAG]: name }, write);
    await region.until(`the name of ${id}`, async () => (await region.addresses.byName(name))[0]);
  }
}

/** Marks the interfaces that the files keep, so that a later machine of this name gets them again. */
export async function markInterfaces(subject: Subject, write: Write): Promise<void> {
  const { api, region, spec, instance } = subject;
  for (const { deviceIndex } of spec.settings.interfaces.filter(isKept)) {
    const id = interfaceAt(instance, deviceIndex)?.NetworkInterfaceId;
    if (!id) continue;
    await writeTags(api, region.name, [id], keptMark(spec.name, deviceIndex), write);
    await region.until(`the marks of ${id}`, async () => {
      const marked = await region.interfaces.where(`tag:${MARKS.machine}`, spec.name);
      return marked.some(({ NetworkInterfaceId }) => NetworkInterfaceId === id);
    });
  }
}
