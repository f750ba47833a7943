/**
 * The reverse of engine/views.ts, for display. What only the engine needs is not in the JSON, and
 * gets a neutral value.
 */
import type {
  CloudNode,
  Run as RunJson,
  RunMachine as MachineJson,
  RunPlaybook,
} from '../../client/types.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Recorded } from '../../app/runs/history.ts';
import type {
  Note,
  PlaybookRun,
  Run,
  RunMachine,
  RunSummary,
} from '../../store/records/run-state.ts';
import type { Failure } from '../../plan/plan.ts';

export type SummaryJson = Omit<RunJson, 'machines'>;

export function decodeSummary(run: SummaryJson): Recorded<RunSummary> {
  return {
    id: run.id,
    status: run.status,
    abandoned: run.abandoned,
    action: run.action,
    subject: run.subject,
    mapId: run.map_id ?? undefined,
    requestedBy: run.requested_by,
    createdAt: Date.parse(run.created_at),
    finishedAt: decodeTime(run.finished_at),
    parallel: run.parallel,
    mends: run.mends,
    completedBy: run.completed_by ?? undefined,
    machineCount: run.machine_count,
    counts: run.counts ?? undefined,
  };
}

export function decodeRun(run: RunJson): Recorded<Run> {
  const machines = Object.entries(run.machines).map(([id, entry]) => decodeMachine(id, entry));
  return { ...decodeSummary(run), machines, playbooks: run.playbooks.map(decodePlaybook) };
}

function decodePlaybook(playbook: RunPlaybook): PlaybookRun {
  return {
    name: playbook.name,
    status: playbook.status,
    activity: playbook.activity ?? undefined,
    error: playbook.error ?? undefined,
    startedAt: decodeTime(playbook.started_at),
    endedAt: decodeTime(playbook.finished_at),
    hosts: Object.entries(playbook.hosts).map(([name, { status, counts, task, error }]) => ({
      name,
      status,
      counts,
      task: task ?? undefined,
      error: error ?? undefined,
    })),
  };
}

export function decodeMachine(id: string, entry: MachineJson): RunMachine {
  const { name, provider, driver, source, error, node } = entry;
  const isCancelled = error?.kind === 'cancelled';
  return {
    id,
    target: { name, provider, driver, account: '' },
    goal: entry.action,
    profile: entry.profile ?? undefined,
    at: source ? { ...source, column: 1 } : undefined,
    revision: 0,
    stepsDone: [],
    status: entry.status,
    activity: entry.activity ?? undefined,
    startedAt: decodeTime(entry.started_at),
    endedAt: decodeTime(entry.finished_at),
    machine: node ? decodeNode(node) : undefined,
    failure: error && !isCancelled ? (error as Failure) : undefined,
    reason: isCancelled ? error.message : undefined,
    deploy: { isInstalled: entry.deployed ?? undefined, files: entry.files ?? undefined },
    changes: entry.changes.length > 0 ? entry.changes : undefined,
    replaced: entry.replaced,
    warnings: entry.warnings,
    unusedAddresses: entry.unused_addresses,
    notes: entry.log.map(decodeNote),
  };
}

export function decodeNode(node: CloudNode): Machine {
  const { state: unreachable, addresses: reason } = node.unknown;
  return {
    id: node.id,
    name: node.name,
    location: node.location,
    state: node.state,
    size: node.size,
    image: node.image,
    publicIps: node.public_ips,
    privateIps: node.private_ips,
    managed: node.managed,
    profile: node.profile ?? undefined,
    mapId: node.map_id ?? undefined,
    extra: node.extra,
    unreachable,
    unknownAddresses: reason === undefined ? undefined : { reason, mayArrive: false },
    changing: false,
    onDestroy: {},
  };
}

function decodeNote({ time, message, location, error_kind }: MachineJson['log'][number]): Note {
  return {
    at: decodeTime(time) ?? 0,
    text: message,
    location: location ?? undefined,
    failure: (error_kind ?? undefined) as Note['failure'],
  };
}

function decodeTime(time: string | null): number | undefined {
  return time === null ? undefined : Date.parse(time);
}
