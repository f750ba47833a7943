/** The one classifier. EC2's model lists no errors, so each is known by its code. */
import { messageOf } from '../../../base/errors.ts';
import { hideSecrets } from '../../../base/secrets.ts';
import {
  DriverError,
  isFailure,
  type FailureDetails,
  type FailureKind,
} from '../../contract/errors.ts';

const LONGEST_MESSAGE = 600;

/** The first match wins. Any other code is `invalid`, or `transient` with a status of 500 and above. */
const KINDS_BY_CODE: [RegExp, FailureKind][] = [
  [
    /^(RequestLimitExceeded|Throttling(Exception)?|(EC2|Request)Throttled(Exception)?)$/,
    'throttled',
  ],
  // These limits are on one resource, or pass by themselves, so they must stop nothing else.
  [/^(Concurrent\w+|\w+RateExceeded|RequestResourceCountExceeded)$/, 'transient'],
  [/^(Filter|Tag|Attachment|PrivateIpAddress|SecurityGroupsPer\w+)LimitExceeded$/, 'invalid'],
  [/^(Insufficient\w*Capacity\w*|InsufficientFreeAddressesInSubnet)$/, 'no-capacity'],
  [/^(UnfulfillableCapacity|Unsupported|SpotMaxPriceTooLow)$/, 'no-capacity'],
  [/^(VolumeTypeNotAvailableInZone|ReservationCapacityExceeded)$/, 'no-capacity'],
  [/LimitExceeded$|^Max\w+Exceeded$|^VolumeIOPSLimit$/, 'quota'],
  [/^(AuthFailure|InvalidClientTokenId|SignatureDoesNotMatch|IncompleteSignature)$/, 'credential'],
  [/^(MissingAuthenticationToken|RequestExpired|ExpiredToken|Blocked)$/, 'credential'],
  [/^(PendingVerification|OptInRequired|RegionDisabledException)$/, 'credential'],
  [/^(UnauthorizedOperation|AccessDenied(Exception)?)$/, 'denied'],
  [/NotFound$|^InvalidAMIID\.Unavailable$|^InvalidPlacementGroup\.Unknown$/, 'not-found'],
  [/^Idempotent|\.Duplicate$|InUse$|^Resource\.AlreadyAssociated$/, 'conflict'],
  [/^Incorrect(Instance|Modification)?State$/, 'transient'],
  [/^(Internal(Error|Failure)|(Service)?Unavailable|ServerInternal|RequestTimeout)$/, 'transient'],
];

/** With these codes, the request or an earlier one with its token may have been carried out. */
const OUTCOME_OPEN = /^(Idempotent|Internal|(Service)?Unavailable|ServerInternal|RequestTimeout)/;

const REMEDIES: Record<string, string> = {
  IncorrectSpotRequestState:
    'If EC2 has interrupted it, EC2 starts it again by itself once it has capacity at that price.',
  RequestExpired: "Check this host's clock, and that the credential has not expired.",
  OptInRequired: "Accept the image's terms in AWS Marketplace, or enable the region.",
};

/** The cause of a failure that AWS itself reported. It keeps nothing else of the reply. */
class Refusal extends Error {
  readonly code: string;

  constructor(code: string) {
    super(code);
    this.code = code;
  }
}

/** Gives AWS's code for the error, such as `InvalidInstanceID.NotFound`. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof DriverError && error.cause instanceof Refusal
    ? error.cause.code
    : undefined;
}

export function hasCode(error: unknown, ...codes: string[]): error is DriverError {
  return codes.includes(codeOf(error) ?? '');
}

/** EC2 may say this even of an id that it has just given out. */
export const isMissing = (error: unknown): boolean => isFailure(error, 'not-found');

/** A `catch` with this lets a call succeed whose resource is gone. */
export function unlessMissing(error: unknown): undefined {
  if (!isMissing(error)) throw error;
}

/** EC2 has no code of its own for an instance profile that it does not know. */
export const isUnknownProfile = (error: unknown): boolean =>
  hasCode(error, 'InvalidParameterValue') && /iam ?instance ?profile/i.test(error.message);

/** It takes the codes of an instance's `StateReason` too, which start with `Server.` or `Client.`. */
export function kindOfCode(code: string): FailureKind | undefined {
  const bare = code.replace(/^(Client|Server)\./, '');
  return KINDS_BY_CODE.find(([pattern]) => pattern.test(bare))?.[1];
}

export interface FailedCall {
  /** This is the permission that the call needs, such as `ec2:RunInstances`. */
  permission: string;
  region: string;
  /** This sentence says which settings the credential came from. */
  credentialRemedy: string;
  /** AWS may quote these from the request. */
  secrets: string[];
}

interface SdkError extends Error {
  $fault?: string;
  $metadata?: { httpStatusCode?: number };
}

/** Classifies what the SDK threw. `definite` speaks of this one send, and of no earlier one. */
export function failureOf(error: unknown, call: FailedCall): DriverError {
  if (error instanceof DriverError) return error;
  const { name, $fault, $metadata } = error as SdkError;
  const status = $metadata?.httpStatusCode ?? 0;
  const said = wordsOf(error, call.secrets);
  // The SDK makes these codes up for a reply that has none.
  if (!$fault || /^(Unknown(Error)?|NotFound)$/.test(name))
    return failureWithoutCode(status, said, call);

  const code = name.replace(/^(Client|Server)\./, '');
  const known = kindOfMessage(code, said) ?? kindOfCode(code);
  const kind = known ?? (status >= 500 ? 'transient' : 'invalid');
  const definite = known ? !OUTCOME_OPEN.test(code) : status < 500;
  const details: FailureDetails = { definite, cause: new Refusal(code) };
  if (kind === 'throttled') details.limit = { on: 'rate' };
  if (kind === 'quota') details.quota = { metric: code };
  if (kind === 'credential') details.remedy = call.credentialRemedy;
  if (kind === 'denied') details.remedy = `Allow ${call.permission} in ${call.region}.`;
  details.remedy = REMEDIES[code] ?? details.remedy;
  const message = `${said.replace(/\.$/, '')} (${code}). ${details.remedy ?? ''}`.trim();
  return new DriverError(kind, message, details);
}

/** These share their codes with faults of another kind. */
function kindOfMessage(code: string, said: string): FailureKind | undefined {
  // EC2 says this of an address that has been released, and of an image that is not shared with us.
  if (code === 'AuthFailure' && /does not belong to you|not authorized for image/i.test(said)) {
    return 'not-found';
  }
  if (code === 'OptInRequired' && /marketplace/i.test(said)) return 'invalid';
  if (code === 'InvalidInstanceID' && /not in a valid state/i.test(said)) return 'transient';
  return undefined;
}

/** A proxy or a wrong endpoint answered, or the reply was garbled. Neither proves that anything is absent. */
function failureWithoutCode(status: number, said: string, call: FailedCall): DriverError {
  const what = `${call.permission} in ${call.region}`;
  if (status < 300) return new DriverError('transient', `${what} failed: ${said}`);
  const message = `${what} was answered with HTTP ${status}, and no error of AWS's.`;
  if (status >= 500 || status === 408) return new DriverError('transient', message);
  return new DriverError(status === 429 ? 'throttled' : 'invalid', message, { definite: true });
}

/** After its first line, a message may quote the signed request with its session token. */
export function wordsOf(error: unknown, secrets: string[]): string {
  const [firstLine = ''] = messageOf(error).split('\n');
  const words = firstLine.replace(/\s*Encoded authorization failure message:.*/, '');
  return hideSecrets(words, secrets, LONGEST_MESSAGE).trim();
}
