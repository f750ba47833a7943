/** An instance has its profile through an association, which only a listing of its own shows. */
import type { Write } from '../../contract/driver.ts';
import { isFailure } from '../../contract/errors.ts';
import { hasCode } from '../api/failures.ts';
import { filtersOf } from '../api/filters.ts';
import { instanceProfileOf } from '../launch/request.ts';
import { refOf } from '../machine.ts';
import { asked, check, type Check, type Subject } from './check.ts';

export const profileNameOf = (arn: string): string => arn.slice(arn.lastIndexOf('/') + 1);

/** IAM ignores the case of a name. */
function isProfile(wanted: string | null, arn: string | undefined): boolean {
  if (!wanted || !arn) return !wanted && !arn;
  const found = wanted.startsWith('arn:') ? arn : profileNameOf(arn);
  return found.toLowerCase() === wanted.toLowerCase();
}

export function checkInstanceProfile(subject: Subject): Check[] {
  const { settings, instance } = subject;
  const wanted = asked(settings, 'iam_profile', settings.iamProfile);
  if (wanted === undefined) return [];
  const arn = instance.IamInstanceProfile?.Arn;
  return check(
    'iam_profile',
    wanted,
    arn && (wanted?.startsWith('arn:') ? arn : profileNameOf(arn)),
    {
      remedy: 'in-place',
      differs: !isProfile(wanted, arn),
      mend: ({ write }) =>
        subject.region.until('its instance profile', () => advance(subject, wanted, write)),
    },
  );
}

/** Takes one step, and resolves to true if none was left to take. */
async function advance(subject: Subject, wanted: string | null, write: Write): Promise<boolean> {
  const { region, resources } = subject;
  const instance = await resources.prober.present(refOf(subject.instance), write);
  const { InstanceId = '', IamInstanceProfile: { Arn: arn } = {}, State } = instance;
  if (isProfile(wanted, arn)) return true;

  const Filters = filtersOf({ 'instance-id': InstanceId, state: 'associated' });
  const listed = await region.list('DescribeIamInstanceProfileAssociations', { Filters });
  const { AssociationId } = listed.find((one) => one.IamInstanceProfile?.Arn === arn) ?? {};
  if (arn && !AssociationId) return false;
  const IamInstanceProfile = wanted ? instanceProfileOf(wanted) : undefined;
  try {
    if (!arn) {
      await region.write('AssociateIamInstanceProfile', { InstanceId, IamInstanceProfile }, write);
    } else if (wanted && State?.Name === 'running') {
      const input = { AssociationId, IamInstanceProfile };
      await region.write('ReplaceIamInstanceProfileAssociation', input, write);
    } else {
      // EC2 replaces the profile only of a running instance.
      await region.write('DisassociateIamInstanceProfile', { AssociationId }, write);
    }
  } catch (error) {
    // The listing was stale, or the last step is still under way.
    const isEarly = hasCode(error, 'IncorrectState', 'InvalidAssociationID.NotFound');
    if (isEarly) return false;
    const isLeftBare =
      !arn && subject.instance.IamInstanceProfile && isFailure(error, 'invalid', 'denied');
    if (isLeftBare) {
      const former = {
        InstanceId,
        IamInstanceProfile: { Arn: subject.instance.IamInstanceProfile?.Arn },
      };
      await region.write('AssociateIamInstanceProfile', former, write);
    }
    throw error;
  }
  return false;
}
