/** User data may hold secrets, so a plan says only that it differs. */
import type { Instance } from '../api/sdk.ts';
import { interfaceAt } from '../interfaces.ts';
import { tagsOf } from '../tags/marks.ts';
import { userDataOf } from '../settings.ts';
import { tagging } from './annotations.ts';
import { asked, check, modifying, type Check, type Subject } from './check.ts';
import { RECORDS, textRecord } from '../tags/record.ts';
import { digestOfValue } from './related.ts';

export const USER_DATA = 'userdata';

const FIRST_BOOT_ONLY =
  'Unless the image is set up otherwise, user data runs only at the first boot, so the new text is stored but not run.';

/** A launch attaches the first interface within this time. */
const LAUNCH_MS = 2000;

/** Only a stopped instance takes other user data, and each start sets `LaunchTime` anew. */
function hasNeverStopped(instance: Instance): boolean {
  const firstLaunch = interfaceAt(instance, 0)?.Attachment?.AttachTime?.getTime() ?? -Infinity;
  const lastLaunch = instance.LaunchTime?.getTime() ?? Infinity;
  return instance.State?.Name === 'running' && lastLaunch - firstLaunch <= LAUNCH_MS;
}

export async function userDataOn({ instance, related }: Subject): Promise<Buffer> {
  const { UserData } = await related.attribute(instance, 'userData');
  return Buffer.from(UserData?.Value ?? '', 'base64');
}

export async function checkUserData(subject: Subject): Promise<Check[]> {
  const { settings, instance, related } = subject;
  const text = asked(settings, USER_DATA, settings.userData);
  if (text === undefined) return [];
  const record = text === null ? null : textRecord(text);
  const recorded = tagsOf(instance)[RECORDS.userData] ?? null;
  if (record && record === recorded && hasNeverStopped(instance)) return [];

  const wanted = userDataOf(settings) ?? Buffer.alloc(0);
  const found = await userDataOn(subject);
  const updated = (await related.latelyUpdated(instance))[USER_DATA];
  const shown = text === null ? null : '(that of the files)';
  return check(USER_DATA, shown, found.length > 0 ? '(other user data)' : null, {
    remedy: 'restart',
    differs: updated ? updated.digest !== digestOfValue(record) : !found.equals(wanted),
    ...(text !== null && { warning: FIRST_BOOT_ONLY }),
    async mend(mending) {
      await modifying(subject, { UserData: { Value: wanted } })(mending);
      await tagging(subject, { [RECORDS.userData]: record }, mending);
      await related.noteUpdated(instance, [[USER_DATA, record]]);
    },
  });
}
