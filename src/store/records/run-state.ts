import type { Place } from '../../base/diagnostic.ts';
import type { Outcome } from '../../base/run-words.ts';
import type { MapIds, Scope } from '../../base/scope.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Failure, Target } from '../../plan/plan.ts';
import type { Stakes } from '../../plan/stakes.ts';

export type RunStatus = 'queued' | 'running' | 'succeeded' | 'failed' | 'cancelled';

export type MachineStatus =
  | 'waiting'
  | 'working'
  | 'created'
  | 'existing'
  | 'destroyed'
  | 'failed'
  | 'skipped'
  | 'cancelled';

/** One line of a machine's story. */
export interface Note {
  /** Milliseconds since 1970. */
  at: number;
  text: string;
  location?: string;
  failure?: Failure['kind'];
}

export interface DeployProgress {
  /** The incarnation that the instance step left to be deployed. */
  machine?: Pick<Machine, 'id' | 'location' | 'image'>;
  /** This run has made it, and has not tried to deploy it yet. */
  isFresh?: boolean;
  /** This is set once the deploy has succeeded, and is false when only `inline_script` ran. */
  isInstalled?: boolean;
  /** The `kwargs` of the `deploying` event. */
  kwargs?: Record<string, unknown>;
  /** This says what became of `file_map`. */
  files?: Record<'uploaded' | 'failed', { local: string; remote: string }[]>;
}

/** What a run has achieved for a machine. */
export type MachineOutcome =
  | { status: 'created' | 'existing'; machine: Machine }
  | { status: 'destroyed' };

/** How one machine fares in one run. */
export interface MachineProgress {
  /** Grows with each change, so that a reader can tell the newer of two copies. */
  revision: number;
  status: MachineStatus;
  /** This says what the machine is doing or waiting for, in a few words: "reserving address". */
  activity?: string;
  /** The names are those of the engine's table of steps. */
  stepsDone: string[];
  /**
   * The machine will end this way if its remaining steps succeed. It is stored only between steps.
   */
  outcome?: MachineOutcome;
  /** A destroy has announced that the machine is gone. */
  isGone?: boolean;
  /** This says what has become of a host that outlives its destroy. */
  teardown?: string;
  /** salt-cloud's driver adds this to the result of a create, or gives it as that of a destroy. */
  saltResult?: Record<string, unknown>;
  deploy?: DeployProgress;
  /** The incarnation that an earlier step left to the ready step. */
  unready?: Pick<Machine, 'id' | 'location'>;
  /** The run has drained the machine, and has not begun to bring it into service again. */
  isOwedService?: boolean;
  /**
   * This lists what the run did to a machine that existed: the fields that it changed, `adopted`,
   * `started`, `ready`.
   */
  changes?: string[];
  /** The changes that it has asked the cloud for, whether or not they took. */
  attempted?: string[];
  /** The machine that had the name before has been destroyed to make way for this one. */
  replaced?: boolean;
  startedAt?: number;
  /** The run brought the machine into service at this time, after its probe and hooks. */
  readyAt?: number;
  endedAt?: number;
  /** The machine, with its secrets redacted, once the status is `created` or `existing`. */
  machine?: Machine;
  /** The failure is set when the status is `failed` or `skipped`. */
  failure?: Failure;
  /** This says why the machine was `cancelled`. */
  reason?: string;
  warnings: string[];
  /** Addresses reserved for it that it does not use and that were not released, as `region/name`. */
  unusedAddresses: string[];
  notes: Note[];
}

export interface StoredMachine extends MachineProgress {
  /** The id is unique within the run. It is the name, unless two accounts both have it. */
  id: string;
  target: Target;
  goal: 'create' | 'destroy';
  profile?: string;
  at?: Place;
  stakes?: Stakes;
  /** The run is to take it out of service, or to finish that work of an earlier run. */
  isRolled?: boolean;
}

export type HostStatus = 'ok' | 'changed' | 'skipped' | 'failed' | 'unreachable';

/** How one host fared in one playbook. */
export interface HostResult {
  name: string;
  status: HostStatus;
  /** Tasks, as Ansible's recap counts them. */
  counts: Record<HostStatus | 'rescued' | 'ignored', number>;
  /** The task that failed or could not reach it. */
  task?: string;
  /** The error is set when the status is `failed` or `unreachable`. */
  error?: string;
}

/** How one playbook fares in one run. */
export interface PlaybookRun {
  name: string;
  /** A playbook is `running` from just before Ansible is started. */
  status: 'waiting' | 'running' | 'succeeded' | 'failed' | 'skipped' | 'cancelled';
  /** The playbook's current task, or what it is waiting for. */
  activity?: string;
  /** It is running for these machines just now, ahead of its run on the whole map. */
  batch?: string[];
  /** Its last batch had every machine of the map. */
  hasCoveredMap?: boolean;
  /** This says why it failed, was skipped or was cancelled. A batch's failure is set before it ends. */
  error?: string;
  startedAt?: number;
  endedAt?: number;
  hosts: HostResult[];
}

export interface RunSummary {
  id: string;
  action: 'create' | 'destroy' | 'adopt';
  status: RunStatus;
  /** `user@host`, or the name of a token. */
  requestedBy: string;
  /** This says what was asked for, such as `map maps/vpn.yml`. */
  subject: string;
  /** This says why a pass started the run, such as `healing: restart web-1`. */
  reason?: string;
  mapId?: string;
  /** Its machines belong to these maps. A run of release 0.1.0 has none, so no scope covers it. */
  maps?: MapIds;
  /** Its steps and its retries are held to the scope that it was planned under. */
  scope?: Scope;
  /** This is the name of its map, if that is one of those that the directory holds. */
  mapName?: string;
  /** The id of the run whose work this one takes up. A run of format 1 has it in `subject` alone. */
  retryOf?: string;
  /** A daemon has accepted it, so it is meant to outlive the process that stored it. */
  isDetached?: boolean;
  parallel: boolean;
  poolSize?: number;
  /** This is the budget of a run that replaces or restarts machines. */
  replaceBatch?: number;
  /** The run changes only `size` machines, and leaves those of `left` for a later one. */
  canary?: { size: number; left: string[] };
  createdAt: number;
  finishedAt?: number;
  machineCount: number;
  hasPlaybooks?: boolean;
  /** Its playbooks run for its batches alone, and not on the whole map at its end. */
  playsOnlyBatches?: boolean;
  /** This is true if the run was asked to modify machines that exist. */
  mends?: boolean;
  /** A new plan of its map needs these options to do the same. */
  options?: ('update' | 'replace' | 'prune')[];
  /** The counts are set once the run has finished. */
  counts?: Partial<Record<MachineStatus, number>>;
  /** A finished run that has replaced or changed machines counts them by outcome too. */
  outcomes?: Partial<Record<Outcome<MachineStatus>, number>>;
  /** A finished run has left this many addresses reserved and unused. */
  unusedAddressCount?: number;
}

export interface StoredRun extends RunSummary {
  /** The machines are in plan order. Those that a destroy found absent are left out. */
  machines: StoredMachine[];
  playbooks: PlaybookRun[];
}

export function hasEnded({ status }: Pick<MachineProgress, 'status'>): boolean {
  return status !== 'waiting' && status !== 'working';
}

/** Even a run that is cancelled goes on with such a machine, to bring it back into service. */
export function isLeftDrained(progress: MachineProgress): boolean {
  return progress.isOwedService === true && !progress.replaced && progress.unready !== undefined;
}

export function hasSucceeded({ status }: Pick<MachineProgress, 'status'>): boolean {
  return status === 'created' || status === 'existing' || status === 'destroyed';
}

/** Explains why a machine did not reach its goal. */
export function causeOf({ status, failure, reason }: StoredMachine): string {
  if (status === 'cancelled') return reason ?? 'The run was cancelled.';
  return failure?.message ?? `The run ended while the machine was ${status}.`;
}
