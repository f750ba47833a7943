/** Runs as JSON. These fields are public: one may be added, but none renamed or removed. */
import { someOf } from '../../base/wording.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Part } from '../../drivers/contract/parts.ts';
import { NO_STAKES, type Stakes } from '../../plan/stakes.ts';
import type { SwitchKind } from '../../base/run-words.ts';
import type { ActionKind } from '../../store/records/actions.ts';
import type {
  Note,
  StoredMachine,
  RunSummary,
  PlaybookRun,
  HostResult,
} from '../../store/records/run-state.ts';
import { rollPhaseOf } from './roll-phase.ts';

// A machine's status and the name of a playbook's log are public just as they are stored.
export { logNameOf } from '../../store/records/playbooks.ts';
export { hasEnded } from '../../store/records/run-state.ts';

export type RunSummaryView = ReturnType<typeof runSummaryView>;
export type RunView = ReturnType<typeof runView>;
export type RunMachineView = ReturnType<typeof machineView>;
export type PlaybookView = ReturnType<typeof playbookView>;
export type NodeView = ReturnType<typeof nodeView>;
export type HistoryEntryView = ReturnType<typeof historyEntryView>;

/** A machine of a run comes with the key that it has in the run's `machines`. */
export type MachineWithId = RunMachineView & { id: string };

export type Recorded<Summary> = Summary & {
  /** It has not finished, and no process schedules it. */
  abandoned: boolean;
  /** This is the id of the retry that has done what this run left. */
  completedBy?: string;
  /** These are the ids of the runs that retried this one, oldest first. */
  retries?: string[];
};

/** An action or a function is shown as a run of one machine, and a pause or resume as one of none. */
type ShownSummary = Omit<RunSummary, 'action'> & {
  action: RunSummary['action'] | ActionKind | SwitchKind;
};
type ShownMachine = Omit<StoredMachine, 'goal'> & { goal: StoredMachine['goal'] | ActionKind };
export type ShownRun = ShownSummary & { machines: ShownMachine[]; playbooks: PlaybookRun[] };

export interface HistoryEntry {
  run: Recorded<ShownSummary>;
  machine: ShownMachine;
}

interface ViewOptions {
  /** Adds `deploy_kwargs` to each deployed machine, for `--show-deploy-args`. REST never does. */
  withDeployArgs?: boolean;
}

/** Hears of a run while it goes on. Either callback may repeat itself. */
export interface RunObserver extends ViewOptions {
  /** It is called for every machine at the start, and then as they change. */
  onMachine?: (machine: MachineWithId) => void;
  onPlaybook?: (playbook: PlaybookView) => void;
  /** It gets what deploys print, if they run in this process. */
  onOutput?: (text: string) => void;
}

export function runSummaryView(run: Recorded<ShownSummary>) {
  return {
    id: run.id,
    status: run.status,
    abandoned: run.abandoned,
    action: run.action,
    subject: run.subject,
    reason: run.reason ?? null,
    map_id: run.mapId ?? null,
    requested_by: run.requestedBy,
    created_at: new Date(run.createdAt).toISOString(),
    finished_at: timeView(run.finishedAt),
    parallel: run.parallel,
    mends: run.mends ?? false,
    budget: run.replaceBatch ?? null,
    canary: run.canary ?? null,
    completed_by: run.completedBy ?? null,
    machine_count: run.machineCount,
    counts: run.counts ?? null,
    ...(run.outcomes && { outcomes: run.outcomes }),
    ...(run.unusedAddressCount !== undefined && { unused_address_count: run.unusedAddressCount }),
    ...(run.mapName !== undefined && { map_name: run.mapName }),
    ...(run.options && { options: run.options }),
    ...(run.retryOf !== undefined && { retry_of: run.retryOf }),
    ...(run.retries && { retries: run.retries }),
  };
}

export function runView(run: Recorded<ShownRun>, options?: ViewOptions) {
  const machines = run.machines.map(
    (machine) => [machine.id, machineView(machine, options)] as const,
  );
  return {
    ...runSummaryView(run),
    machines: Object.fromEntries(machines),
    playbooks: run.playbooks.map(playbookView),
  };
}

export function historyEntryView({ run, machine }: HistoryEntry) {
  return { run: runSummaryView(run), machine: machineView(machine) };
}

export function machinesOf({ machines }: Pick<RunView, 'machines'>): MachineWithId[] {
  return Object.entries(machines).map(([id, machine]) => ({ ...machine, id }));
}

export function machineWithId(entry: StoredMachine): MachineWithId {
  return { ...machineView(entry), id: entry.id };
}

/** Says why a machine did not reach its goal. */
export function describeShortfall({ status, error }: RunMachineView): string {
  if (error) return error.message;
  if (status === 'cancelled') return 'The run was cancelled.';
  return `The run ended while the machine was ${status}.`;
}

/** A cancelled machine has an `error` too, which only gives the reason. */
export function failureOf({ error }: RunMachineView): RunMachineView['error'] {
  return error?.kind === 'cancelled' ? null : error;
}

/** Gives a machine as the cloud has it. The caller hides its secrets. */
export function nodeView(machine: Machine) {
  return {
    id: machine.id,
    name: machine.name,
    location: machine.location,
    state: machine.state,
    not_ready: machine.notReady ?? null,
    size: machine.size,
    image: machine.image,
    public_ips: machine.publicIps,
    private_ips: machine.privateIps,
    managed: machine.managed,
    profile: machine.profile ?? null,
    map_id: machine.mapId ?? null,
    extra: machine.extra,
    unknown: unknownsOf(machine),
    ...(machine.saltFields && { salt_fields: machine.saltFields }),
    ...(machine.lostOnStop && {
      lost_on_stop: machine.lostOnStop.map(({ kind, name }) => ({ kind, name })),
    }),
  };
}

/** Gives what the cloud could not tell of a machine, each with the reason. */
function unknownsOf({ unreachable, unknownAddresses }: Machine) {
  const addresses = unreachable ?? unknownAddresses?.reason;
  return {
    ...(unreachable !== undefined && { state: unreachable }),
    ...(addresses !== undefined && { addresses }),
  };
}

function machineView(entry: ShownMachine, { withDeployArgs }: ViewOptions = {}) {
  const { at, machine, teardown, saltResult, status, goal } = entry;
  const isReached = status === (goal === 'destroy' ? 'destroyed' : 'created');
  return {
    name: entry.target.name,
    status,
    activity: entry.activity ?? null,
    roll_phase: rollPhaseOf(entry),
    action: goal,
    ...stakesView(entry.stakes),
    provider: entry.target.provider,
    driver: entry.target.driver,
    profile: entry.profile ?? null,
    source: at ? { file: at.file, line: at.line } : null,
    location: machine?.location ?? null,
    public_ips: machine?.publicIps ?? [],
    private_ips: machine?.privateIps ?? [],
    deployed: entry.deploy?.isInstalled ?? null,
    changes: entry.changes ?? [],
    replaced: entry.replaced ?? false,
    files: entry.deploy?.files ?? null,
    error: errorView(entry),
    warnings: entry.warnings,
    unused_addresses: entry.unusedAddresses,
    started_at: timeView(entry.startedAt),
    finished_at: timeView(entry.endedAt),
    log: entry.notes.map(noteView),
    node: machine ? nodeView(machine) : null,
    ...(entry.readyAt !== undefined && { ready_at: new Date(entry.readyAt).toISOString() }),
    ...(teardown !== undefined && { teardown }),
    ...(saltResult && isReached && { salt_result: saltResult }),
    ...(withDeployArgs && { deploy_kwargs: entry.deploy?.kwargs }),
  };
}

export function stakesView({ loses, keeps }: Stakes = NO_STAKES) {
  const partView = ({ kind, name, id, note }: Part) => ({ kind, name, id, note: note ?? null });
  return { loses: loses.map(partView), keeps: keeps.map(partView) };
}

export function playbookView(playbook: PlaybookRun) {
  const { name, status, activity, error, startedAt, endedAt, hosts, batch } = playbook;
  return {
    name,
    status: batch ? ('running' as const) : status,
    activity: batch ? `${activity} (for ${someOf(batch)})` : (activity ?? null),
    error: error ?? null,
    started_at: timeView(startedAt),
    finished_at: timeView(endedAt),
    hosts: Object.fromEntries(hosts.map((host) => [host.name, hostView(host)])),
  };
}

function hostView({ status, counts, task, error }: HostResult) {
  return { status, counts, task: task ?? null, error: error ?? null };
}

function errorView({ failure, reason }: ShownMachine): { kind: string; message: string } | null {
  if (failure) return { kind: failure.kind, message: failure.message };
  return reason === undefined ? null : { kind: 'cancelled', message: reason };
}

function noteView({ at, text, location, failure }: Note) {
  return {
    time: timeView(at),
    message: text,
    location: location ?? null,
    error_kind: (failure ?? null) as string | null,
  };
}

function timeView(milliseconds: number | undefined): string | null {
  return milliseconds === undefined ? null : new Date(milliseconds).toISOString();
}
