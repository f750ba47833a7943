/** Runs as JSON. These fields are public: one may be added, but none renamed or removed. */
import type { Machine } from '../../drivers/contract/driver.ts';
import type { HistoryEntry, Recorded } from '../runs/history.ts';
import { stakesView } from './plan.ts';
import { playbookView } from './playbook.ts';
import type { Note, Run, RunMachine, RunSummary } from '../../store/records/run-state.ts';
import { unknownsOf } from './salt-results.ts';

export function runSummaryView(run: Recorded<RunSummary>) {
  return {
    id: run.id,
    status: run.status,
    abandoned: run.abandoned,
    action: run.action,
    subject: run.subject,
    map_id: run.mapId ?? null,
    requested_by: run.requestedBy,
    created_at: new Date(run.createdAt).toISOString(),
    finished_at: timeView(run.finishedAt),
    parallel: run.parallel,
    mends: run.mends ?? false,
    completed_by: run.completedBy ?? null,
    machine_count: run.machineCount,
    counts: run.counts ?? null,
  };
}

export function runView(run: Recorded<Run>) {
  const machines = run.machines.map((machine) => [machine.id, machineView(machine)] as const);
  return {
    ...runSummaryView(run),
    machines: Object.fromEntries(machines),
    playbooks: run.playbooks.map(playbookView),
  };
}

export function historyEntryView({ run, machine }: HistoryEntry) {
  return { run: runSummaryView(run), machine: machineView(machine) };
}

/** A machine as the cloud has it. The caller hides its secrets. */
export function nodeView(machine: Machine) {
  return {
    id: machine.id,
    name: machine.name,
    location: machine.location,
    state: machine.state,
    size: machine.size,
    image: machine.image,
    public_ips: machine.publicIps,
    private_ips: machine.privateIps,
    managed: machine.managed,
    profile: machine.profile ?? null,
    map_id: machine.mapId ?? null,
    extra: machine.extra,
    unknown: unknownsOf(machine),
  };
}

function machineView(entry: RunMachine) {
  const { at, machine } = entry;
  return {
    name: entry.target.name,
    status: entry.status,
    activity: entry.activity ?? null,
    action: entry.goal,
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
  };
}

function errorView({ failure, reason }: RunMachine) {
  if (failure) return { kind: failure.kind, message: failure.message };
  return reason === undefined ? null : { kind: 'cancelled', message: reason };
}

function noteView({ at, text, location, failure }: Note) {
  return {
    time: timeView(at),
    message: text,
    location: location ?? null,
    error_kind: failure ?? null,
  };
}

function timeView(milliseconds: number | undefined): string | null {
  return milliseconds === undefined ? null : new Date(milliseconds).toISOString();
}
