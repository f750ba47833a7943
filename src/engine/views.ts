/** Runs as JSON. These fields are public: one may be added, but none renamed or removed. */
import type { Chapter, Recorded } from './history.ts';
import type { Note, Run, RunMachine, RunSummary } from './run.ts';

export function runSummaryView(run: Recorded<RunSummary>) {
  return {
    id: run.id,
    status: run.status,
    abandoned: run.abandoned,
    action: run.action,
    subject: run.subject,
    map_id: run.mapId ?? null,
    requested_by: run.requestedBy,
    started_at: timeView(run.createdAt),
    finished_at: timeView(run.finishedAt),
    machine_count: run.machineCount,
  };
}

export function runView(run: Recorded<Run>) {
  const machines = run.machines.map((machine) => [machine.id, machineView(machine)] as const);
  return { ...runSummaryView(run), machines: Object.fromEntries(machines) };
}

export function chapterView({ run, machine }: Chapter) {
  return { run: runSummaryView(run), machine: machineView(machine) };
}

function machineView(entry: RunMachine) {
  const { at, machine } = entry;
  return {
    status: entry.status,
    action: entry.goal,
    provider: entry.target.provider,
    profile: entry.profile ?? null,
    source: at ? { file: at.file, line: at.line } : null,
    location: machine?.location ?? null,
    public_ips: machine?.publicIps ?? [],
    private_ips: machine?.privateIps ?? [],
    error: errorView(entry),
    warnings: entry.warnings,
    started_at: timeView(entry.startedAt),
    finished_at: timeView(entry.endedAt),
    log: entry.notes.map(noteView),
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
