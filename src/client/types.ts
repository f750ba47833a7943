/** The daemon's JSON. The build checks `Run` and `Problem` against the daemon's schemas. */

export interface RunRequest {
  /** `create` unless given. */
  action?: 'create' | 'destroy' | 'adopt';
  /** A map, as YAML text or as an object. */
  map?: string | Record<string, unknown>;
  /** A map that the daemon holds. */
  map_name?: string;
  profile?: string;
  /** Create from `overrides` alone, with no profile. Needs an admin's token. */
  provider?: string;
  /** The machines. With a map, a part of it. */
  names?: string[];
  /** Keys that beat those of the profile. */
  overrides?: Record<string, unknown>;
  /** True unless given. */
  parallel?: boolean;
  /** False is `--no-deploy`. */
  deploy?: boolean;
  /** False is `--no-playbooks`. */
  playbooks?: boolean;
  /** Take machines down without their `before_stop` hooks. Needs an admin's token. */
  no_hooks?: boolean;
  map_id?: string;
  release_addresses?: boolean;
  /** Also destroy every machine that the map lacks. Needs an admin's token. */
  hard?: boolean;
  /** Correct drift that needs no new machine. */
  update?: boolean;
  /** Rebuild machines whose drift needs that. */
  replace?: boolean;
  /** Destroy the map's machines that it no longer lists. */
  prune?: boolean;
  /** Refuse a plan that destroys or rebuilds more machines. */
  max_destroy?: number;
  /** With `update` or `replace`: how many machines of the map may be out of service at once. */
  batch?: number | `${number}%`;
  /** Change this many machines, and leave the rest. */
  canary?: number;
  /** With `canary`: it chooses among the machines of these names alone. */
  canary_among?: string[];
  /** With `adopt`: also take the machines of the map with this id. Needs an admin's token. */
  from_map?: string;
  /** The digest of a dry run. The run is refused if it would do anything that was not shown. */
  plan_digest?: string;
}

/** Times are ISO 8601, in UTC. */
export interface Run {
  id: string;
  status: 'queued' | 'running' | 'succeeded' | 'failed' | 'cancelled';
  /** It has not finished, and no process schedules it just now. */
  abandoned: boolean;
  /** From `start` on, it is an action, a driver's `call`, or a pause or resume of a map. */
  action:
    | 'create'
    | 'destroy'
    | 'adopt'
    | 'start'
    | 'stop'
    | 'reboot'
    | 'call'
    | 'pause'
    | 'resume';
  subject: string;
  /** Why a pass started it. */
  reason: string | null;
  map_id: string | null;
  requested_by: string;
  /** When it was accepted. */
  created_at: string;
  finished_at: string | null;
  parallel: boolean;
  /** It was to change machines that exist, so it cannot be retried: send its request again. */
  mends: boolean;
  /** How many machines of its map may be out of service at once, if it takes any down. */
  budget: number | null;
  /** It changes only `size` machines, and leaves those of `left` for a later run. */
  canary: { size: number; left: string[] } | null;
  /** The id of the retry that has done what this run left. It cannot be retried again. */
  completed_by: string | null;
  machine_count: number;
  /** Set once it has finished. */
  counts: Partial<Record<RunMachine['status'], number>> | null;
  /** As `counts`, with the machines that were `replaced`, `updated` and so on apart, if it has any. */
  outcomes?: Partial<Record<string, number>>;
  /** How many addresses it left reserved and unused, if any. */
  unused_address_count?: number;
  /** The name of its map, if the daemon holds that. */
  map_name?: string;
  /** What a new plan of its map needs to do the same. */
  options?: ('update' | 'replace' | 'prune')[];
  /** The id of the run whose work it takes up. */
  retry_of?: string;
  /** The ids of the runs that retried it, oldest first. */
  retries?: string[];
  /** By name. A second machine of one name, in another account, is `NAME#2`. */
  machines: Record<string, RunMachine>;
  /** In the order in which they run. */
  playbooks: RunPlaybook[];
}

export interface RunPlaybook {
  name: string;
  status: 'waiting' | 'running' | 'succeeded' | 'failed' | 'skipped' | 'cancelled';
  /** Its current task, or what it is waiting for. */
  activity: string | null;
  /** Why it failed, was skipped or was cancelled. */
  error: string | null;
  started_at: string | null;
  finished_at: string | null;
  /** By name, once it has ended. */
  hosts: Record<string, PlaybookHost>;
}

export interface PlaybookHost {
  status: 'ok' | 'changed' | 'skipped' | 'failed' | 'unreachable';
  /** Tasks, as in Ansible's recap. */
  counts: Record<PlaybookHost['status'] | 'rescued' | 'ignored', number>;
  /** The task that failed. */
  task: string | null;
  error: string | null;
}

/** Something that a machine has, and that a run may delete. */
export interface Part {
  kind:
    | 'machine'
    | 'boot_disk'
    | 'volume'
    | 'local_ssd'
    | 'snapshot'
    | 'address'
    | 'interface'
    | 'minion_key'
    | 'backup_job'
    | 'replication_job'
    | 'ha_resource';
  name: string;
  /** Null for a part that the plan could not know yet. */
  id: string | null;
  note: string | null;
}

export interface RunMachine {
  name: string;
  status:
    | 'waiting'
    | 'working'
    | 'created'
    | 'existing'
    | 'destroyed'
    | 'failed'
    | 'skipped'
    | 'cancelled';
  /** What it is doing or waiting for. */
  activity: string | null;
  /** Null unless the run replaces or restarts it. An `unready` machine waits to be ready. */
  roll_phase:
    | 'untouched'
    | 'draining'
    | 'changing'
    | 'unready'
    | 'done'
    | 'failed'
    | 'unfinished'
    | null;
  action: Exclude<Run['action'], 'adopt' | 'pause' | 'resume'>;
  /** As its plan listed them. The run deletes nothing else. */
  loses: Part[];
  keeps: Part[];
  provider: string;
  driver: string;
  profile: string | null;
  source: { file: string; line: number } | null;
  location: string | null;
  public_ips: string[];
  private_ips: string[];
  /** Set once its deploy has succeeded. False when only `inline_script` ran. */
  deployed: boolean | null;
  /** For a machine that existed: the fields that were updated, `adopted` or `started`. */
  changes: string[];
  /** The machine that had the name has been destroyed to make way for this one. */
  replaced: boolean;
  /** What became of `file_map`. */
  files: Record<'uploaded' | 'failed', { local: string; remote: string }[]> | null;
  /** Set when it failed, was skipped or was cancelled. */
  error: { kind: string; message: string } | null;
  warnings: string[];
  /** Reserved for it and unused, as `REGION/NAME`. */
  unused_addresses: string[];
  started_at: string | null;
  finished_at: string | null;
  log: {
    time: string | null;
    message: string;
    location: string | null;
    error_kind: string | null;
  }[];
  /** Set once it is created or found. */
  node: CloudNode | null;
  /** When the run brought it into service, after its probe and hooks. */
  ready_at?: string;
  /** What has become of a host that outlives its destroy. Other machines lack the field. */
  teardown?: string;
  /** What salt-cloud's result of the create or destroy adds on its cloud. */
  salt_result?: Record<string, unknown>;
}

/** A machine as the cloud has it. */
export interface CloudNode {
  id: string;
  name: string;
  location: string;
  state: 'running' | 'pending' | 'stopped' | 'suspended' | 'unknown';
  /** It is out of service: it has never been ready, or has been drained since. */
  not_ready: 'new' | 'drained' | null;
  size: string;
  image: string | null;
  public_ips: string[];
  private_ips: string[];
  /** Whether cloudctl made it. */
  managed: boolean;
  profile: string | null;
  map_id: string | null;
  extra: Record<string, unknown>;
  /** The fields that salt-cloud's listings show otherwise on its cloud. */
  salt_fields?: Record<string, unknown>;
  /** What the cloud could not tell of it, each with the reason. */
  unknown: { state?: string; addresses?: string };
  /** The parts whose data a stop discards, if it has any. */
  lost_on_stop?: Pick<Part, 'kind' | 'name'>[];
}

type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

export interface CloudEvent {
  /** Opaque: good only for resuming after this event. */
  id: string;
  tag: string;
  data: Record<string, Json>;
}

/** A map that the daemon keeps true. */
export interface ReconciledMap {
  name: string;
  /** The runs of a declared map have this caller. It is null for a map that the main file names. */
  declared_by: string | null;
  /** The map was deleted where it was declared, so its passes destroy its machines. */
  tearing_down: boolean;
  paused: boolean;
  state:
    | 'ok'
    | 'drifted'
    | 'repairing'
    | 'waiting'
    | 'failing'
    | 'paused'
    | 'suspended'
    | 'unattended';
  last_checked_at: string | null;
  next_check_at: string | null;
  /** The id of the latest run that a pass started. */
  last_run: string | null;
  /** In a row: of passes, or else of the repairs of one machine. */
  failures: number;
  error: string | null;
  /** Machines that differ from the map, or have left it. */
  drifted: string[];
  /** Machines that were stopped through cloudctl, and so are left alone. */
  stopped: string[];
  /** Machines that are unmarked or another map's, and so are left alone until they are adopted. */
  unowned: string[];
  /** Machines that bear a declared map's id and cannot be shown to be its own, and so are not destroyed. */
  spared: string[];
  /** Machines that a roll has yet to finish restarting or replacing. */
  rolling: string[];
  /** Machines that are being restarted or replaced because they fail their probes. */
  healing: string[];
  /** Machines that are marked as not ready, or failed the last probe that a pass made. */
  not_ready: string[];
  /** Machines that go down once the window opens. */
  awaiting_window: string[];
  /** It is set while the map's window is closed. */
  window_opens_at: string | null;
  /** It is set while the map's window is open. */
  window_closes_at: string | null;
}

/** An RFC 9457 problem. */
export interface Problem {
  type: string;
  title: string;
  status: number;
  detail: string;
  /** The kind of failure of an action or a function. */
  kind?: string;
  /** A function or a driver's own action gave these before it failed. */
  warnings?: string[];
  /** Every fault of a bad map or profile. */
  diagnostics?: {
    severity: 'error' | 'warning';
    summary: string;
    detail: string;
    at?: { file: string; line: number; column: number };
  }[];
}

/** What an Ansible inventory script prints. Text from the cloud is `{__ansible_unsafe: TEXT}`. */
export type Inventory = {
  _meta: { hostvars: Record<string, Record<string, unknown>>; warnings: string[] };
} & Record<string, { hosts?: string[]; children?: string[] }>;
