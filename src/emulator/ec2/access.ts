/** Who a request comes from, and whether they may make it. A signature's secret is not checked. */
import type { Caller } from './actions/action.ts';
import { matcherOf } from './actions/listing.ts';
import type { Session } from './actions/sts.ts';
import { REGION_NAME } from './model/catalogue.ts';
import { Ec2Error } from './model/errors.ts';
import { ACCOUNT, type Ec2CloudSettings } from './model/options.ts';
import type { QueryRequest } from './query.ts';

function sessionOf(token = ''): Session | undefined {
  const text = Buffer.from(token, 'base64').toString();
  try {
    return text.startsWith('{"account":') ? (JSON.parse(text) as Session) : undefined;
  } catch {
    return undefined;
  }
}

export function authenticate(settings: Ec2CloudSettings, request: QueryRequest): Caller {
  const { service, accessKey, region, signedFor } = request;
  const refusal = () =>
    service === 'sts'
      ? new Ec2Error(
          'InvalidClientTokenId',
          'The security token included in the request is invalid.',
        )
      : new Ec2Error('AuthFailure', 'AWS was not able to validate the provided access credentials');
  // A region that the account has not enabled knows none of its credentials.
  const isEnabled = settings.acceptAny
    ? REGION_NAME.test(region)
    : settings.regions.includes(region);
  const isGlobal = service === 'sts' && region === 'us-east-1';
  if (signedFor !== service || !(isEnabled || isGlobal)) throw refusal();

  const session = sessionOf(request.sessionToken);
  if (session && session.expiresAt <= Date.now()) {
    throw service === 'sts'
      ? new Ec2Error('ExpiredToken', 'The security token included in the request is expired')
      : new Ec2Error('RequestExpired', 'Request has expired.');
  }
  if (session)
    return { ...settings.roles[session.role], account: session.account, arn: session.arn };

  const known = Object.hasOwn(settings.credentials, accessKey)
    ? settings.credentials[accessKey]
    : undefined;
  if (!known && !settings.acceptAny) throw refusal();
  const account = known?.account ?? /\d{12}$/.exec(accessKey)?.[0] ?? ACCOUNT;
  return { ...known, account, arn: `arn:aws:iam::${account}:user/emulator` };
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
