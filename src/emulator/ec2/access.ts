/** Who a request comes from, and whether they may make it. */
import type { CloudRequest } from '../core/exchange.ts';
import type { Caller } from './actions/action.ts';
import { matcherOf } from './actions/listing.ts';
import type { Session } from './actions/sts.ts';
import { REGION_NAME } from './model/catalogue.ts';
import { Ec2Error } from './model/errors.ts';
import { ACCOUNT, type Ec2CloudSettings } from './model/options.ts';
import type { QueryRequest } from './query.ts';
import { isSignedWith } from './signature.ts';

function sessionOf(token = ''): Session | undefined {
  const text = Buffer.from(token, 'base64').toString();
  try {
    return text.startsWith('{"account":') ? (JSON.parse(text) as Session) : undefined;
  } catch {
    return undefined;
  }
}

/** Returns the holder of the request's key, if there is one. */
function callerOf(settings: Ec2CloudSettings, request: QueryRequest): Caller | undefined {
  const { service, accessKey, sessionToken } = request;
  const session = sessionOf(sessionToken);
  if (session && session.expiresAt <= Date.now()) {
    throw service === 'sts'
      ? new Ec2Error('ExpiredToken', 'The security token included in the request is expired')
      : new Ec2Error('RequestExpired', 'Request has expired.');
  }
  if (session) return { ...settings.roles[session.role], ...session };

  const { credentials, acceptAny } = settings;
  const known = Object.hasOwn(credentials, accessKey) ? credentials[accessKey] : undefined;
  if (!known && !acceptAny) return undefined;
  const account = known?.account ?? /\d{12}$/.exec(accessKey)?.[0] ?? ACCOUNT;
  return { ...known, account, arn: `arn:aws:iam::${account}:user/emulator` };
}

/** A region that an account has not enabled knows none of its credentials. */
function isEnabled({ acceptAny, regions }: Ec2CloudSettings, { service, region }: QueryRequest) {
  if (service === 'sts' && region === 'us-east-1') return true;
  return acceptAny ? REGION_NAME.test(region) : regions.includes(region);
}

export function authenticate(
  settings: Ec2CloudSettings,
  request: QueryRequest,
  sent: CloudRequest,
): Caller {
  const { service, signedFor } = request;
  const isHeard = signedFor === service && isEnabled(settings, request);
  const caller = isHeard ? callerOf(settings, request) : undefined;
  if (caller && (caller.secret === undefined || isSignedWith(caller.secret, sent))) return caller;
  if (service === 'ec2')
    throw new Ec2Error(
      'AuthFailure',
      'AWS was not able to validate the provided access credentials',
    );
  throw caller
    ? new Ec2Error(
        'SignatureDoesNotMatch',
        'The request signature does not match the one we calculated.',
        403,
      )
    : new Ec2Error(
        'InvalidClientTokenId',
        'The security token included in the request is invalid.',
      );
}

/** `needs` are the IAM actions that the request needs. */
export function authorize(
  caller: Caller,
  { service, region }: QueryRequest,
  needs: string[],
): void {
  const { actions, regions, arn } = caller;
  const isInReach = service === 'sts' || (regions?.includes(region) ?? true);
  const allows = actions ? matcherOf(actions) : () => true;
  const denied = needs.find((need) => !isInReach || !allows(need));
  if (!denied) return;
  const reason = `User: ${arn} is not authorized to perform: ${denied} because no identity-based policy allows the ${denied} action.`;
  throw service === 'sts'
    ? new Ec2Error('AccessDenied', reason)
    : new Ec2Error(
        'UnauthorizedOperation',
        `You are not authorized to perform this operation. ${reason}`,
      );
}
