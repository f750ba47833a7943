/** When a machine is in service, and what runs as it enters and leaves service. All is plain data. */
import type { DeploySettings, MasterMachine } from './deploy.ts';
import type { MinionMark } from './minion.ts';

/** Shell text. `ssh` runs on the machine, and `run` on the host that schedules the run. */
export interface ShellCommand {
  kind: 'ssh' | 'run';
  text: string;
}

/** The master is asked whether the minion answers. Without `master`, it is on the host of `run` commands. */
export interface MinionCheck {
  kind: 'salt';
  id: string;
  master?: MasterMachine;
}

export type Check =
  | ShellCommand
  | MinionCheck
  | { kind: 'http'; port: number; path: string }
  | { kind: 'tcp'; port: number };

/** One try of a check may take this many seconds, unless `try_timeout` is set. */
export const TRY_SECONDS = { http: 5, tcp: 5, ssh: 30, run: 30, salt: 30 };

/** The `ready` key. Times are in seconds. */
export interface Probe {
  check: Check;
  /** The machine fails unless a series of passes has begun within this time. */
  timeout: number;
  /** The check must pass without a break for this long. */
  stableFor: number;
  /** One try is ended, and has failed, after this long. */
  tryTimeout: number;
}

export interface Hook extends ShellCommand {
  /** The hook is ended, and has failed, after this many seconds. */
  timeout: number;
}

export interface Lifecycle {
  ready?: Probe;
  beforeStop: Hook[];
  afterReady: Hook[];
  /** How to reach the machine, whether or not it is deployed. It installs and runs nothing. */
  access: DeploySettings;
  /** The working directory of `run` commands. */
  directory: string;
}

/** Both lists hold the driver's ids of load balancers, in any order. */
export interface BalancerMarks {
  /** cloudctl added the machine to these because the files named them, and so may take it out for good. */
  joined: string[];
  /** A drain has taken the machine, or its predecessor, out of these. It returns to them once it is ready. */
  left: string[];
}

/** Where a machine's `before_stop` is written. With `none`, its entry has turned off that of its profile. */
export const HOOK_ORIGINS = ['profile', 'entry', 'none'] as const;
export type HookOrigin = (typeof HOOK_ORIGINS)[number];

/** What a run on any store must know of a machine, and so reads from the machine itself. */
export interface LifecycleMarks {
  /** It is out of service: it has never been ready, or it has been drained since it last was. */
  notReady?: 'new' | 'drained';
  /** A machine that has this mark, even with empty lists, leaves its load balancers before it stops. */
  balancers?: BalancerMarks;
  /** This says only where to look for its hooks. No command is ever read from a machine. */
  hooksFrom?: HookOrigin;
  /** It has yet to be drained, and this floating IPv4 address of its own may lead to another machine. */
  gaveUp?: string;
  /** A reviewed run stops it for a change, and has yet to start it again. */
  isRestarting?: true;
  /** With `none`, it was made without a minion, so a key of its name is another's. */
  minion?: MinionMark | 'none';
  /** Its deploy logged in as this user, which was not the first. It counts only if the files allow it. */
  sshUser?: string;
}

/** A mark that is null is taken off, and one that is absent stays as it is. */
export type MarkChanges = { [Name in keyof LifecycleMarks]?: LifecycleMarks[Name] | null };
