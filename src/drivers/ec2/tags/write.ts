import type { Write } from '../../contract/driver.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { isMissing } from '../api/failures.ts';
import { tagList, withTagChanges, type TagChanges } from './marks.ts';

/**
 * Sets and takes off the tags of any resources. It does not wait for a read to show that. An id that EC2
 * does not know is tried again for the length of the lag, or for `patienceMs` if that is less.
 */
export async function writeTags(
  api: Ec2Api,
  location: string,
  ids: string[],
  changes: TagChanges,
  write: Pick<Write, 'record' | 'repeated'>,
  patienceMs = Infinity,
): Promise<void> {
  const region = api.in(location);
  const dueAt = performance.now() + patienceMs;
  const options = { retryIf: (error: unknown) => isMissing(error) && performance.now() < dueAt };
  const set = tagList(withTagChanges({}, changes));
  const removed = Object.keys(changes).flatMap((Key) => (changes[Key] === null ? { Key } : []));
  if (set.length > 0)
    await region.write('CreateTags', { Resources: ids, Tags: set }, write, options);
  // Without a list of tags, this call would take them all off.
  if (removed.length === 0) return;
  await region.write('DeleteTags', { Resources: ids, Tags: removed }, write, options);
}
