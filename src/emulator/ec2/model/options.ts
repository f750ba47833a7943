import { DEFAULT_FLAGS, overlay } from '../../core/cloud.ts';
import { DEFAULT_UNCONFIRMED, type Unconfirmed } from './unconfirmed.ts';

export interface Ec2Timings {
  /** A round trip. The call takes effect halfway through it. */
  requestMs: number;
  /** How long an instance is pending. */
  instanceMs: number;
  /** How long an instance is stopping or shutting down. */
  deleteMs: number;
  /** How long it takes to create, attach, detach, modify or delete a volume. */
  volumeMs: number;
  /** How long a modified volume is then being optimized, and cannot be modified again. */
  optimizeMs: number;
  /** How long after a start the console shows anything. */
  consoleMs: number;
  /** A request that arrives late does so within this time. */
  lateArrivalMs: number;
  /** How long a terminated instance is still listed. */
  terminatedMs: number;
}

/** How far reads are behind the writes that were made while it was set. */
export interface Lag {
  /** A new resource is missing from reads for this long. */
  existenceMs: number;
  /** Reads show a resource as it was this long ago, even one that has been deleted since. */
  stateMs: number;
  tagsMs: number;
  /** A write that names a new id is told NotFound for this long. */
  newIdMs: number;
  /** Without this, each call draws its own share of the lag, so a later read may be older. */
  isMonotonic: boolean;
}

/** Returns a lag that is the same for everything. */
export const lagOf = (ms: number, isMonotonic = true): Lag => ({
  existenceMs: ms,
  stateMs: ms,
  tagsMs: ms,
  newIdMs: ms,
  isMonotonic,
});

/** Each is a chance from 0 to 1, drawn from the seed for every EC2 call. */
export interface Ec2FaultRates {
  /** A 5xx, and the call has no effect. */
  errorBefore: number;
  /** A 5xx after the call took effect. */
  errorAfter: number;
  /** The connection is reset after the call took effect. */
  resetAfter: number;
  /** A proxy's HTML 502. Half of these calls took effect. */
  nonXml: number;
  /** No reply comes until the client gives up. Half of these calls took effect. */
  hang: number;
  /** The connection is reset, and the call takes effect within `lateArrivalMs`. */
  lateArrival: number;
  /** A launch is accepted, and its instance goes from pending to terminated. */
  lateFailure: number;
}

/** Give one of `code`, `loseReply`, `hang`, `arrivesAfterMs` and `failsLate`. */
export interface ScriptedEc2Fault {
  /** The action, such as `RunInstances` or `AssumeRole`. */
  method: string;
  /** Limits the fault to calls about the resource of this `Name` tag, or of this id if it has none. */
  name?: string;
  region?: string;
  /** How many matching calls it applies to. Default: 1. */
  times?: number;
  /** Answer with this error, such as `InternalError`. */
  code?: string;
  /** Goes with `code`. Default: the usual one for the code. */
  status?: number;
  message?: string;
  /** Reset the connection. */
  loseReply?: boolean;
  /** The call is never answered. */
  hang?: boolean;
  /** Reset the connection, and let the call take effect this much later. */
  arrivesAfterMs?: number;
  /** Accept the launch or start, and end it with this reason, such as `Server.InternalError`. */
  failsLate?: string;
  /** Whether the call does its work all the same. Default: only with `loseReply`. */
  takesEffect?: boolean;
}

/** What a credential may do. An absent list allows everything. */
export interface Grant {
  /** IAM actions, such as `ec2:RunInstances`, `ec2:Describe*` or `iam:PassRole`. */
  actions?: string[];
  regions?: string[];
}

export interface Bucket {
  size: number;
  perSecond: number;
}

/** Limits for each account and region. One that is absent is no limit. */
export interface Ec2Quotas {
  instances?: number;
  vcpus?: number;
  spotVcpus?: number;
  addresses?: number;
  interfaces?: number;
  /** A launch that exceeds this is accepted, and fails while it is pending. */
  volumeGb?: number;
}

export interface Ec2CloudSettings {
  seed: number;
  timings: Ec2Timings;
  lag: Lag;
  /** Any access key, role, region, zone, size, key pair, profile and private address is accepted. */
  acceptAny: boolean;
  /** Hand out the 762 documentation addresses as public IPs before loopback ones. */
  documentationIps: boolean;
  /** The regions that every account has enabled. */
  regions: string[];
  /** By access key id. A signature is checked only where the credential has a `secret`. */
  credentials: Record<string, Grant & { account: string; secret?: string }>;
  /** The roles that can be assumed, by ARN. */
  roles: Record<string, Grant>;
  quotas: Ec2Quotas;
  /** A launch or a start is refused for capacity in these places. Each is a zone, or `ZONE/TYPE`. */
  outOfStock: string[];
  /** In these places it is accepted, and fails for capacity while the instance is pending. */
  outOfStockLate: string[];
  /** In these places it is refused as `Unsupported`. */
  unsupported: string[];
  /** Every call to such a region fails, as does a listing of the instances in such a zone. */
  outages: string[];
  /** What cloud-init prints on every console, each as `ssh-ed25519 AAAA...`. */
  hostKeys: string[];
  /** Every serial console shows this after the lines of the boot. */
  consoleText: string;
  faultRates: Ec2FaultRates;
  /** The first one that matches a call applies. Setting this replaces what was left. */
  faults: ScriptedEc2Fault[];
  /** Whether calls draw on token buckets, which have AWS's published figures. */
  throttles: boolean;
  /** Figures that take the place of the published ones for requests, by action. */
  buckets: Record<string, Bucket>;
  /** A page covers at most this many resources, before any filter. A small size gives empty pages. */
  pageSize: number;
  unconfirmed: Unconfirmed;
  /** How many of the latest calls the log keeps. With 0, no history is kept either. */
  callLogSize: number;
}

type Group = 'timings' | 'lag' | 'faultRates' | 'unconfirmed' | 'credentials' | 'roles';

/** The groups are merged key by key. Any other option is replaced whole. */
export type Ec2Options = Partial<Omit<Ec2CloudSettings, Group>> & {
  [Name in Group]?: Partial<Ec2CloudSettings[Name]>;
};

export const ACCOUNT = '111111111111';
export const OTHER_ACCOUNT = '222222222222';
export const ACCESS_KEY = 'AKIAEMULATOR';
/** This is a second key of the same account. */
export const ROTATED_KEY = 'AKIAEMULATORROTATED';
export const OTHER_KEY = 'AKIAEMULATOROTHER';
export const roleIn = (account: string): string => `arn:aws:iam::${account}:role/cloudctl`;

/** AWS enables these in every account. */
const REGIONS = Object.entries({
  us: ['east-1', 'east-2', 'west-1', 'west-2'],
  ca: ['central-1'],
  sa: ['east-1'],
  eu: ['central-1', 'north-1', 'west-1', 'west-2', 'west-3'],
  ap: ['northeast-1', 'northeast-2', 'northeast-3', 'south-1', 'southeast-1', 'southeast-2'],
}).flatMap(([area, names]) => names.map((name) => `${area}-${name}`));

const { seed, requestMs, instanceMs, deleteMs } = DEFAULT_FLAGS;

export const DEFAULT_SETTINGS: Ec2CloudSettings = {
  seed,
  timings: {
    requestMs,
    instanceMs,
    deleteMs,
    volumeMs: 20,
    optimizeMs: 300_000,
    consoleMs: 0,
    lateArrivalMs: 12_000,
    terminatedMs: 3_600_000,
  },
  lag: lagOf(0),
  acceptAny: false,
  documentationIps: false,
  regions: REGIONS,
  credentials: {
    [ACCESS_KEY]: { account: ACCOUNT },
    [ROTATED_KEY]: { account: ACCOUNT },
    [OTHER_KEY]: { account: OTHER_ACCOUNT },
  },
  roles: { [roleIn(ACCOUNT)]: {}, [roleIn(OTHER_ACCOUNT)]: {} },
  quotas: {},
  outOfStock: [],
  outOfStockLate: [],
  unsupported: [],
  outages: [],
  hostKeys: [],
  consoleText: '',
  faultRates: {
    errorBefore: 0,
    errorAfter: 0,
    resetAfter: 0,
    nonXml: 0,
    hang: 0,
    lateArrival: 0,
    lateFailure: 0,
  },
  faults: [],
  throttles: false,
  buckets: {},
  pageSize: 1000,
  unconfirmed: DEFAULT_UNCONFIRMED,
  callLogSize: 10_000,
};

export function withOptions(settings: Ec2CloudSettings, options: Ec2Options): Ec2CloudSettings {
  return {
    ...overlay<Omit<Ec2CloudSettings, Group>>(settings, options),
    timings: overlay(settings.timings, options.timings),
    lag: overlay(settings.lag, options.lag),
    faultRates: overlay(settings.faultRates, options.faultRates),
    unconfirmed: overlay(settings.unconfirmed, options.unconfirmed),
    credentials: overlay(settings.credentials, options.credentials),
    roles: overlay(settings.roles, options.roles),
  };
}
