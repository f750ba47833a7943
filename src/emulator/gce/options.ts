import { DEFAULT_FLAGS, overlay } from '../core/cloud.ts';

export interface ComputeTimings {
  /** A round trip. The call takes effect halfway through it. */
  requestMs: number;
  addressMs: number;
  /** How long it takes to create or start an instance. */
  instanceMs: number;
  /** How long it takes to delete or stop an instance. */
  deleteMs: number;
  /** The longest that a `wait` call is held. */
  waitMs: number;
}

/** Each is a chance from 0 to 1, drawn from the seed for every Compute call. */
export interface ComputeFaultRates {
  /** A 5xx, and the call has no effect. */
  errorBefore: number;
  /** A 5xx after the call took effect. */
  errorAfter: number;
  /** The connection is reset after the call took effect. */
  resetAfter: number;
  /** A proxy's HTML 502. Half of these calls took effect. */
  nonJson: number;
  /** No reply comes until the client gives up. Half of these calls took effect. */
  hang: number;
  /** A write is accepted, changes nothing, and its operation ends with INTERNAL_ERROR. */
  operationError: number;
}

/** Give one of `status`, `operationError`, `loseReply` and `hang`. */
export interface ScriptedComputeFault {
  /** The API method, such as `instances.insert`, `zoneOperations.wait` or `token`. */
  method: string;
  /** Limits the fault to calls about the resource of this name. */
  name?: string;
  /** How many matching calls it applies to. Default: 1. */
  times?: number;
  /** Answer with this HTTP error. */
  status?: number;
  /** Goes with `status`, such as `resourceNotReady`. Default: the usual one for the status. */
  reason?: string;
  /** Accept the write, and end its operation with this code. */
  operationError?: string;
  /** Goes with `status` or `operationError`. */
  message?: string;
  /** Reset the connection. */
  loseReply?: boolean;
  /** The call is never answered. */
  hang?: boolean;
  /** Whether the call does its work all the same. Default: only with `loseReply`. */
  takesEffect?: boolean;
}

/** `heavyReads` are `aggregatedList` and `wait`; `operationReads` are gets of an operation. */
export type RateGroup = 'writes' | 'reads' | 'lists' | 'operationReads' | 'heavyReads';

/** Calls a window, counted apart for each project and region. A group left out has no limit. */
export interface RateLimits extends Partial<Record<RateGroup, number>> {
  /** Windows are fixed, and start at multiples of this on the clock. */
  windowMs: number;
  status: 403 | 429;
}

/** Points on which Google's behaviour is not known. A client should be safe with every value. */
export interface Unconfirmed {
  /** Filters on operations, but for `clientOperationId =`, `operationType =`, `targetLink eq`. */
  operationFilters: 'honour' | 'ignore' | 'refuse';
  maxFilterLength: number;
  /** How long a new resource or operation is missing from lists. */
  listLagMs: number;
  addressLabelsOnInsert: 'keep' | 'drop';
  ipWhileReserving: 'hidden' | 'shown';
  deleteAddressInUse: 'allow' | 'refuse';
  /** What happens when `initializeParams` names a disk that exists. */
  existingDisk: 'attach' | 'refuse';
  /** Whether a target pool goes on listing an instance that has been deleted. */
  deletedPoolMember: 'keep' | 'drop';
}

/** What can refuse every call whatever the caller's roles: access scopes, billing or a service perimeter. */
export type Barrier = 'scopes' | 'billing' | 'perimeter';

export interface ComputeSettings {
  seed: number;
  timings: ComputeTimings;
  /** Any well-formed zone, size, image, disk type, accelerator, snapshot, network and load balancer exists. */
  acceptAny: boolean;
  /** Hand out the 762 documentation addresses as external IPs before loopback ones. */
  documentationIps: boolean;
  /** Additions to the catalogue. A later image of a family is the newer one. */
  images: { project: string; name: string; family?: string }[];
  snapshots: { project: string; name: string }[];
  /** A network other than `default` exists, in custom mode, once it has a subnetwork here. */
  subnetworks: {
    project: string;
    region: string;
    network: string;
    name: string;
    /** Makes it dual stack. */
    ipv6AccessType?: 'EXTERNAL' | 'INTERNAL';
  }[];
  /** Limits by metric (`CPUS`) or by region and metric (`us-central1/CPUS`). */
  quotas: Record<string, number>;
  /**
   * Creating or starting an instance fails on the operation in these places. Each is a zone, or
   * `ZONE/TYPE`.
   */
  outOfStock: string[];
  stockOutLeavesDisk: boolean;
  unreachableZones: string[];
  /** What running instances publish as guest attributes, each as `ssh-ed25519 AAAA...`. */
  hostKeys: string[];
  /** Every serial console shows this after the lines of the boot. */
  consoleText: string;
  faultRates: ComputeFaultRates;
  /** The first one that matches a call applies. Setting this replaces what was left. */
  faults: ScriptedComputeFault[];
  rateLimits: RateLimits;
  /** Limits for each project and region, by method: `{'addresses.insert': 500}`. */
  operationsInFlight: Record<string, number>;
  tokenLifetimeMs: number;
  /** No token is issued, and none is accepted. */
  refuseCredentials: boolean;
  barrier: Barrier | null;
  /** The metadata of every project. */
  projectMetadata: Record<string, string>;
  /** How long a finished operation can be read. Its `requestId` is forgotten with it. */
  operationRetentionMs: number;
  requestIdMemoryMs: number;
  /** Lists are cut into pages of at most this size. */
  pageSize: number;
  unconfirmed: Unconfirmed;
  /** How many of the latest calls the log keeps. Counts cover every call. */
  callLogSize: number;
}

type Group = 'timings' | 'faultRates' | 'rateLimits' | 'unconfirmed';

/** The four groups are merged key by key. Any other option is replaced whole. */
export type ComputeOptions = Partial<Omit<ComputeSettings, Group>> & {
  [Name in Group]?: Partial<ComputeSettings[Name]>;
};

const HOUR_MS = 3_600_000;

const { seed, requestMs, addressMs, instanceMs, deleteMs } = DEFAULT_FLAGS;

export const DEFAULT_SETTINGS: ComputeSettings = {
  seed,
  timings: { requestMs, addressMs, instanceMs, deleteMs, waitMs: 120_000 },
  acceptAny: false,
  documentationIps: false,
  images: [],
  snapshots: [],
  subnetworks: [],
  quotas: {},
  outOfStock: [],
  stockOutLeavesDisk: false,
  unreachableZones: [],
  hostKeys: [],
  consoleText: '',
  faultRates: {
    errorBefore: 0,
    errorAfter: 0,
    resetAfter: 0,
    nonJson: 0,
    hang: 0,
    operationError: 0,
  },
  faults: [],
  rateLimits: { windowMs: 60_000, status: 403 },
  operationsInFlight: {},
  tokenLifetimeMs: HOUR_MS,
  refuseCredentials: false,
  barrier: null,
  projectMetadata: {},
  operationRetentionMs: HOUR_MS,
  requestIdMemoryMs: HOUR_MS,
  pageSize: 500,
  unconfirmed: {
    operationFilters: 'honour',
    maxFilterLength: 100_000,
    listLagMs: 0,
    addressLabelsOnInsert: 'drop',
    ipWhileReserving: 'hidden',
    deleteAddressInUse: 'allow',
    existingDisk: 'attach',
    deletedPoolMember: 'keep',
  },
  callLogSize: 10_000,
};

export function withOptions(settings: ComputeSettings, options: ComputeOptions): ComputeSettings {
  return {
    ...overlay<Omit<ComputeSettings, Group>>(settings, options),
    timings: overlay(settings.timings, options.timings),
    faultRates: overlay(settings.faultRates, options.faultRates),
    rateLimits: overlay(settings.rateLimits, options.rateLimits),
    unconfirmed: overlay(settings.unconfirmed, options.unconfirmed),
  };
}
