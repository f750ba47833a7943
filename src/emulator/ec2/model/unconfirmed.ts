/**
 * The points on which EC2's behaviour is not known, or is reported in two ways, each with the
 * values that it can take. The first is the default. A client should be safe with every one.
 */
export const SWITCHES = {
  /** A launch is repeated after its instance was terminated: `refuse` is IdempotentInstanceTerminated. */
  tokenOfTerminated: ['refuse', 'answer'],
  /** How long a token is remembered after its instance was terminated. */
  tokenMemoryMs: [86_400_000, 3_600_000],
  /** Whether a launch that was refused for capacity ties its token to its parameters. */
  refusalBindsToken: [true, false],
  /** Whether tags in a request that makes a resource need `ec2:CreateTags`. */
  tagsNeedPermission: [true, false],
  /** Whether a new resource can be listed without the tags that it was made with. */
  firstTagsLag: [false, true],
  /** Which zone with room gets a launch that names neither a zone nor a subnet. */
  chosenZone: ['first', 'any'],
  /** A launch with several interfaces has `AssociatePublicIpAddress` false. */
  noPublicIpAmongSeveral: ['refuse', 'accept'],
  /** Whether a launch that dies while pending leaves the volumes that were to outlive it. */
  lateFailureLeavesVolumes: [true, false],
  /** Whether an instance that is shutting down is described without addresses, subnet and groups. */
  shutdownHidesNetwork: [true, false],
  /** Whether a persistent spot request that is not cancelled replaces its terminated instance. */
  spotRelaunches: [true, false],
  /** The HTTP status of RequestLimitExceeded. */
  throttleStatus: [503, 400],
  /** The error for associating an address with an instance that is pending. */
  associatePending: ['InvalidInstanceID', 'IncorrectInstanceState'],
  /** An association is repeated with `AllowReassociation` false. */
  associateAgain: ['accept', 'refuse'],
  /** With `AllowReassociation` false, the private address has another Elastic IP already. */
  associateOverAnother: ['replace', 'refuse'],
  /** An association that has ended is ended again. */
  disassociateAgain: ['refuse', 'accept'],
  /** An address is released while it is associated in a default VPC. */
  releaseInDefaultVpc: ['disassociate', 'refuse'],
  /** The error for releasing an address that is gone. */
  releaseAgain: ['InvalidAllocationID.NotFound', 'AuthFailure'],
  /** How often one volume can be modified. */
  volumeModifications: ['four-a-day', 'every-six-hours'],
  /** `MaxResults` is above 1,000. */
  largeMaxResults: ['refuse', 'clamp'],
  /** Whether a listing without `MaxResults` comes in pages too. */
  pagesUnasked: [false, true],
  /** Whether two listings give their resources in the same order. */
  listOrder: ['stable', 'varying'],
} as const;

export type Unconfirmed = { -readonly [Name in keyof Switches]: Switches[Name][number] };
type Switches = typeof SWITCHES;

/** Sets every switch to the value that `pick` chooses among its own. */
export function drawUnconfirmed(pick: (values: readonly unknown[]) => unknown): Unconfirmed {
  const entries = Object.entries(SWITCHES).map(([name, values]) => [name, pick(values)]);
  return Object.fromEntries(entries) as Unconfirmed;
}

export const DEFAULT_UNCONFIRMED = drawUnconfirmed(([first]) => first);
