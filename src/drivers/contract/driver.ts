import type { DeploySettings } from '../../config/model/deploy.ts';
import type { LifecycleMarks, MarkChanges } from '../../config/model/lifecycle.ts';
import type { Dialect } from '../../config/model/dialect.ts';
import type { DestroyOptions, MachineSpec, Provider } from '../../config/model/spec.ts';
import type { BalancerDriver } from './balancers.ts';
import type { AddressingDriver } from './addressing.ts';
import type { DriftDriver } from './drift.ts';
import type { Offering } from './functions.ts';
import type { DriverHost } from './host.ts';
import type { QuotaDriver } from './quotas.ts';
import type { Resource, ResourceDriver, ResourceRef } from './resources.ts';
import type { SaltStyle } from './salt-style.ts';
import type { WayBackDriver } from './way-back.ts';
import type { AttachedPart, Part, Reuse } from './parts.ts';

/** This is the `lateArrivalMs` of a driver that states none. */
export const LATE_ARRIVAL_MS = 15_000;

/** salt-cloud's states, in the case of its full listing. */
export type MachineState = 'running' | 'pending' | 'stopped' | 'suspended' | 'unknown';

/** A `reboot` is the cloud's own: a hard reset on one, a shutdown and a start on another. */
export type PowerAction = 'start' | 'stop' | 'reboot';

export interface MachineRef {
  name: string;
  location: string;
  /**
   * A cloud that reuses ids puts here a value that no earlier or later machine has. A call that is
   * given one finds, and acts on, no other machine.
   */
  incarnation?: string;
}

/** A machine as the cloud has it, as plain data. */
export interface Machine extends MachineRef, LifecycleMarks {
  /** A machine made again under the same name has another id, or else another `incarnation`. */
  id: string;
  state: MachineState;
  /** The cloud is still creating, stopping or deleting it, so it may yet vanish. */
  changing: boolean;
  /** Its create takes several calls, and the last has not been made. `create` can finish it. */
  unfinished?: boolean;
  /** It was made in place of another, of which something may still be kept. */
  isSuccessor?: boolean;
  /** It has begun to be set aside, or has just been put back, and `reinstate` has yet to see to it. */
  isLeaving?: boolean;
  /**
   * This says why nothing is known of the machine beyond its name, id and location. Nothing is done
   * to it then.
   */
  unreachable?: string;
  /** It may have addresses that the lists lack. `mayArrive`: asking again later can help. */
  unknownAddresses?: { reason: string; mayArrive: boolean };
  size: string;
  /** The image is null when it is unknown. */
  image: string | null;
  /** Both lists give IPv4 before IPv6, with no prefix length, and IPv6 in its shortest form. */
  publicIps: string[];
  privateIps: string[];
  labels?: Record<string, string>;
  tags?: string[];
  /** This is true if the machine carries cloudctl's ownership mark. */
  managed: boolean;
  /** It was created to be deployed, or only to run `inline_script`, and that has not succeeded. */
  pendingDeploy?: 'install' | 'inline';
  /** A stop discards the data on these parts, so none is sent unless somebody has agreed to that. */
  lostOnStop?: Part[];
  mapId?: string;
  profile?: string;
  /** The choices recorded on it at creation. */
  onDestroy: DestroyOptions;
  /** The `extra` of salt-cloud's full node. */
  extra: Record<string, unknown>;
  /**
   * @internal With this, salt-cloud's full node has the keys of `extra` beside its own, and both the
   * short and the full one have these fields in place of their usual ones.
   */
  saltFields?: Record<string, unknown>;
}

/** A `find` always asks the cloud afresh. */
export interface FindOptions {
  /** Absence need not be confirmed, so a listing that lags by a moment may answer. */
  likelyAbsent?: boolean;
}

export interface ListOptions {
  /** Asks for each machine's image too, where that costs further calls. */
  images?: boolean;
  /**
   * Picks the machines whose addresses the caller needs, which by default are all. Where a machine
   * itself has to be asked for them, a driver leaves the others alone, and sets their `unknownAddresses`.
   */
  needsAddresses?: (machine: Machine) => boolean;
}

export interface Listing {
  machines: Machine[];
  /** Places that did not answer. Their machines are unknown, not absent. */
  unreachable: string[];
}

/** One request that changes the cloud, as stored before it is sent. */
export interface Intent {
  /** A UUID, kept for as long as the outcome is unknown. */
  id: string;
  /** This is whatever the driver last passed to `record`. */
  checkpoint?: unknown;
  /**
   * @internal Runs calls that clear away what an earlier request has left, outside any intent. They
   * get an entry of their own in the audit trail, with `what` as its detail, if any is sent.
   */
  cleanUp?: CleanUp;
}

/** @internal */
export type CleanUp = <T>(
  what: string,
  work: (write: Pick<Write, 'record' | 'repeated'>) => Promise<T>,
) => Promise<T>;

export interface Write extends Intent {
  /** This is true if the request may already have reached the cloud. */
  repeated: boolean;
  /**
   * Stores the intent, and rejects if this worker has lost its lease. The driver awaits it
   * immediately before each send.
   */
  record(checkpoint?: unknown): Promise<void>;
  /** Shows the operator something that the cloud said of a write that succeeded. */
  warn(message: string): void;
}

export type WriteTarget = { machine: MachineRef } | { resource: ResourceRef };

/** `unseen`: the cloud has no trace of the request, so it was never sent or has been forgotten. */
export type WriteOutcome = 'applied' | 'failed' | 'unseen';

export interface CreateRequest<Settings = unknown> {
  spec: MachineSpec<Settings>;
  location: string;
  /** There is one for each of `spec.addresses`, in that order. */
  addresses: Resource[];
  /**
   * This is the machine that an earlier create of this name left. It is to be finished, and no
   * other made.
   */
  unfinished?: Machine;
  /**
   * The plan listed these parts as kept, such as the disks that `reuseOf` gave. The field is absent
   * if the plan had no lists.
   */
  keeps?: Part[];
}

/** The cloud's part in a deploy. `create` marks a machine as pending if its spec has a deployment. */
export interface DeployDriver {
  /** Takes that mark off. Does nothing if the machine is gone or has been replaced. */
  markDeployed(machine: Machine, deployment: DeploySettings, write: Write): Promise<void>;
  /**
   * Reads the SSH host keys that the machine has published so far, each as `TYPE BASE64`. Resolves
   * to undefined if it is not set up to publish any.
   */
  hostKeysOf(machine: Machine): Promise<string[] | undefined>;
  /**
   * @internal A machine may never publish its keys, and they do not stay. So a login pins the key that
   * it has verified, and goes on without published keys once its time to wait for them is up.
   */
  readonly hostKeysAreFleeting?: boolean;
  /** Says why the deploy of a machine that is yet to be made would probably be unable to log in. */
  loginWarnings?(spec: MachineSpec): Promise<string[]>;
}

/** What a destroy does on a host before the driver forgets it. */
export interface Teardown {
  /** This shell text is safe to repeat. It is absent when no login is needed. */
  script?: string;
  /** This tells the operator what has become of the host. */
  outcome: string;
}

/**
 * A driver has this if only SSH can reach its hosts. The engine runs the text, with the login of
 * their deploy.
 */
export interface ShellDriver {
  teardownOf(machine: Machine, options: DestroyOptions): Teardown;
  /** This sentence says how to destroy a host whose teardown cannot succeed. */
  readonly howToForget: string;
  /** Takes the place of `power` for a reboot. */
  readonly rebootScript: string;
  /** Returns shell text that succeeds only on a host which has booted within that time. */
  bootedWithinScript?(seconds: number): string;
}

/** What reads alone show of a credential's rights. */
export interface AccessReport {
  granted: string[];
  /** A run does without an optional one. */
  denied: { permission: string; neededTo: string; remedy: string; isOptional: boolean }[];
  /** This sentence names the rights that only a write would show. */
  unchecked: string;
  hasManagedMachines: boolean;
}

/**
 * One account of one cloud, opened for one run or query. Methods reject with a DriverError. A write
 * method makes one attempt, and is safe to call again with the same intent: that never makes a
 * second machine.
 */
export interface Driver<Settings = unknown> {
  /** The cloud is sure to recognise a repeated write for this long after its first send. */
  readonly replayWindowMs: number;
  /** A request that the cloud has not seen this long after it was sent is taken never to arrive. */
  readonly lateArrivalMs?: number;
  /**
   * A read may miss a write for this long, even after another read has shown it. Within that time
   * the engine trusts what `create` and `reserve` gave, and what `host.saw` was told, over a read.
   */
  readonly readLagMs?: number;
  /**
   * Asks the cloud for the provider's account, where the dialect could only guess it. The engine
   * calls it each time that it opens the driver, so it should keep its answer.
   */
  identifyAccount?(): Promise<string>;
  list(options?: ListOptions): Promise<Listing>;
  /**
   * Rejects if it cannot tell. Where machines move, it finds one that has left `ref.location`.
   * Where names can repeat, it rejects as `conflict` rather than choose.
   */
  find(ref: MachineRef, options?: FindOptions): Promise<Machine | undefined>;
  /**
   * Tells whether the cloud itself says that this machine has been deleted, or is being. A read
   * that merely lacks it does not say so. Without this, a driver's whole `readLagMs` must pass
   * before a new machine that somebody else has deleted counts as gone.
   */
  isGone?(machine: MachineRef & { incarnation: string }): Promise<boolean>;
  /**
   * Lists every other machine of this one's name, on a cloud where names can repeat in one
   * location.
   */
  namesakesOf?(machine: Machine): Promise<Machine[]>;
  /** Fills in the parts of `extra` that cost a further read, as far as they can be had. */
  detail?(machines: Machine[]): Promise<Machine[]>;
  /**
   * Lists the machine's disks, and whatever else the cloud deletes with it, apart from addresses. A
   * plan calls it for many machines at once, and it is called again before each is deleted. Rejects
   * if it cannot tell.
   */
  partsOf?(machine: Machine): Promise<AttachedPart[]>;
  /**
   * Names the disks that the spec says to keep, and that the cloud would delete with the machine.
   */
  keptDisksAtRisk?(machine: Machine, spec: MachineSpec<Settings>): Promise<string[]>;
  /**
   * Finds the existing disks that a new machine would reuse. A plan calls it for many machines at
   * once, so it shares its calls to the cloud. `ignoredIds` are those of disks that the run deletes
   * before it creates. Rejects if it cannot tell.
   */
  reuseOf?(spec: MachineSpec<Settings>, ignoredIds: string[]): Promise<Reuse>;
  /**
   * Says which very image each of the spec's keys stands for now, or with `keys`, each that lies under
   * one of those. A reviewed plan no longer holds once an answer changes. `create` should use the same
   * images, by looking them up through `host.once`. It leaves out one that does not exist.
   */
  imagesOf?(spec: MachineSpec<Settings>, keys?: string[]): Promise<Record<string, string>>;
  /**
   * Marks the volumes that would outlive the machine as its own, so that a later one of its name
   * may reuse them. The engine calls this when the machine is adopted, and before it is deleted. It
   * is safe to repeat.
   */
  markVolumes?(machine: Machine, write: Write): Promise<void>;
  /** Sets marks that `list` and `find` then show. It is safe to repeat, and acts on no other incarnation. */
  setMarks?(machine: Machine, changes: MarkChanges, write: Write): Promise<void>;
  /** Rejects as `not-found` if the location lacks something that the spec names. Gives warnings. */
  check(spec: MachineSpec<Settings>, location: string): Promise<string[]>;
  /**
   * Resolves once the machine is made. The result is undefined if it was made but has been deleted
   * since. After a definite failure it has removed what this write made, or `find` shows that as
   * `unfinished`.
   */
  create(request: CreateRequest<Settings>, write: Write): Promise<Machine | undefined>;
  /** Rejects as `destroy` is sure to, such as for a protected machine. It is called before a drain. */
  checkDestroy?(machine: Machine): Promise<void>;
  /** Resolves once the machine is gone, even if it already was. */
  destroy(ref: MachineRef, write: Write): Promise<void>;
  /** Rejects if the cloud can never stop this machine. It is called before a drain. */
  checkStop?(machine: Machine): Promise<void>;
  /** Resolves once it is done. Starting a running machine or stopping a stopped one does nothing. */
  power(ref: MachineRef, action: PowerAction, write: Write): Promise<void>;
  /**
   * Reads as much as the cloud keeps of what the machine has written to its serial console. Rejects as
   * `conflict` if the cloud has none for a machine in that state.
   */
  consoleOf?(machine: Machine): Promise<string>;
  /** Waits for the end of an earlier write, without sending it again. */
  outcomeOf(target: WriteTarget, intent: Intent): Promise<WriteOutcome>;
  /**
   * Finds out the credential's rights by reading alone. Rejects if the account cannot be used at
   * all. `location` is one that is in use, and `specs` are machines that the files ask of the account.
   */
  checkAccess?(location?: string, specs?: MachineSpec<Settings>[]): Promise<AccessReport>;
  readonly deploys: DeployDriver;
  /** Without it, a machine is never compared with its spec, and cannot be adopted. */
  readonly drift?: DriftDriver<Settings>;
  /** Without it, a replacement destroys the old machine before it creates the new one. */
  readonly wayBack?: WayBackDriver<Settings>;
  /** Without it, a machine can have no `load_balancers`. */
  readonly balancers?: BalancerDriver<Settings>;
  /** Without it, no address moves from one machine to another within a run. */
  readonly addressing?: AddressingDriver<Settings>;
  readonly shell?: ShellDriver;
  /** @internal Without it, events and results are those of salt-cloud's drivers for libcloud. */
  readonly saltStyle?: SaltStyle<Settings>;
  readonly resources?: ResourceDriver<Settings>;
  readonly quotas?: QuotaDriver<Settings>;
}

export interface DriverDefinition<Connection = unknown, Settings = unknown> {
  dialect: Dialect<Connection, Settings>;
  /** Lists the files that hold the provider's credential. */
  keyFilesOf?(provider: Provider<Connection>): string[];
  /** It has no connection, and knows its machines from `records`, so even a query needs the store. */
  hasNoCloud?: boolean;
  /** Rejects with a `credential` failure that names the setting, if one is missing or unreadable. */
  open(provider: Provider<Connection>, host: DriverHost): Promise<Driver<Settings>>;
  /** @internal Has the emulator at `origin` make what these machines take from a real account. */
  prepareEmulation?(
    origin: string,
    provider: Provider<Connection>,
    specs: MachineSpec<Settings>[],
  ): Promise<void>;
  /**
   * Loads the driver's functions, actions and catalogues, which are given what `open` made. Loads
   * no SDK.
   */
  offering?(): Promise<Offering>;
}
