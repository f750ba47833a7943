import { z } from 'zod';
import { hexDigestOf } from '../../../base/digest.ts';
import { Ec2Error } from '../model/errors.ts';
import { action, integer, some, text, timeOf } from './action.ts';

/** A session token holds all that there is to know of its session, so the cloud keeps nothing. */
export interface Session {
  account: string;
  role: string;
  arn: string;
  expiresAt: number;
  /** It has one if the credential that asked for it has. */
  secret?: string;
}

const ROLE = /^arn:([\w-]+):iam::(\d{12}):role\/(?:.*\/)?([^/]+)$/;
const SESSION_SECRET = 'emulated-session-secret';
const uniqueId = (prefix: string, arn: string) => prefix + hexDigestOf(arn, 16).toUpperCase();

export const STS_ACTIONS = {
  GetCallerIdentity: action(some({}), (_region, _request, { caller: { account, arn } }) => ({
    Account: account,
    Arn: arn,
    UserId: uniqueId('AIDA', arn),
  })),

  AssumeRole: action(
    some({
      DurationSeconds: integer.pipe(z.number().min(900).max(43_200)),
      ExternalId: text,
    }).extend({
      RoleArn: text.regex(ROLE),
      RoleSessionName: text.regex(/^[\w+=,.@-]{2,64}$/),
    }),
    ({ settings, now }, { RoleArn: role, RoleSessionName, DurationSeconds = 3600 }, { caller }) => {
      if (!settings.acceptAny && !Object.hasOwn(settings.roles, role)) {
        const message = `User: ${caller.arn} is not authorized to perform: sts:AssumeRole on resource: ${role}`;
        throw new Ec2Error('AccessDenied', message);
      }
      const [, partition, account = '', name] = ROLE.exec(role) ?? [];
      const arn = `arn:${partition}:sts::${account}:assumed-role/${name}/${RoleSessionName}`;
      const session: Session = {
        account,
        role,
        arn,
        expiresAt: now + DurationSeconds * 1000,
        secret: caller.secret && SESSION_SECRET,
      };
      return {
        Credentials: {
          AccessKeyId: uniqueId('ASIA', arn),
          SecretAccessKey: SESSION_SECRET,
          SessionToken: Buffer.from(JSON.stringify(session)).toString('base64'),
          Expiration: timeOf(session.expiresAt),
        },
        AssumedRoleUser: {
          Arn: arn,
          AssumedRoleId: `${uniqueId('AROA', role)}:${RoleSessionName}`,
        },
      };
    },
  ),
};
