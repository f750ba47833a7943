import type { Machine, Write } from '../../contract/driver.ts';
import { MARKS, tagsOf } from '../tags/marks.ts';
import { shownBy } from '../machine.ts';
import type { Ec2Resources } from '../resources.ts';
import { writeTags } from '../tags/write.ts';
import { ROOT, type KeptVolume } from './kept.ts';
import { namedSlotsIn } from './volumes.ts';
import { attachedTo, isAt, slotOf } from './wanted.ts';

/**
 * Marks the volumes that would outlive the instance with the machine's name and their devices. Once
 * it is gone, nothing else would tell them from a stranger's. A volume that the files only name, or
 * that is another machine's, is left as it is. `owner` is the name that their marks have so far.
 */
export async function markVolumes(
  { api, volumes }: Ec2Resources,
  found: Machine,
  write: Write,
  owner = found.name,
): Promise<void> {
  const { name: machine, location: zone } = found;
  const instance = shownBy(found);
  const named = namedSlotsIn(tagsOf(instance));
  const attached = attachedTo(instance).filter(
    ({ device, isKept }) => isKept && !named.includes(slotOf(device)),
  );
  if (attached.length === 0) return;
  const before = await volumes.kept.of(owner, zone);
  const kept: KeptVolume[] = [];

  for (const { volumeId: id, device, isRoot } of attached) {
    const [volume] = await volumes.read(zone, [id]);
    const tags = tagsOf(volume);
    const isLaunchedWith = tags[MARKS.request] === tagsOf(instance)[MARKS.request];
    const isOwn =
      [owner, machine].includes(tags[MARKS.machine] ?? owner) ||
      (MARKS.request in tags && isLaunchedWith);
    if (!volume || volume.MultiAttachEnabled || !isOwn) continue;

    const mark = { [MARKS.machine]: machine, [MARKS.device]: isRoot ? ROOT : device };
    const isMarked = Object.entries(mark).every(([key, value]) => tags[key] === value);
    if (!isMarked) await volumes.tag(zone, id, mark, write);
    if (!isRoot) kept.push({ id, zone, device });
  }

  // Someone may have put another volume in the place of a kept one, as when restoring a snapshot.
  const displaced = before
    .filter(({ id, device }) => kept.some(isAt(device)) && !kept.some((one) => one.id === id))
    .map(({ id }) => id);
  if (displaced.length > 0) await writeTags(api, zone, displaced, { [MARKS.device]: null }, write);
  await volumes.kept.remember(machine, { kept, dropped: displaced });
  if (owner !== machine) await volumes.kept.remember(owner, { dropped: kept.map(({ id }) => id) });
}
