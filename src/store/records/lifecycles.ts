/** What the store keeps of probes and hooks. These records are a stored format. */
import type { HookOrigin } from '../../config/model/lifecycle.ts';
import { Table } from './table.ts';
import type { ProtectedLifecycle } from './sealer.ts';

/** What trusted files last said of a machine, for a command that no longer finds it in them. */
export interface LifecycleRecord {
  /** The id of the incarnation. */
  machine: string;
  /** This stands in for the mark of a machine that bears none. */
  hooksFrom?: HookOrigin;
  /** Its profile alone would give other settings. */
  isOwn: boolean;
  settings: ProtectedLifecycle;
}

/** The records, by machine key. Each is changed only under its machine's lease. */
export const lifecycleRecords = new Table<LifecycleRecord>('lifecycles');

/** The latest action, such as `-a stop`, that ran commands for a machine. Its output is kept as a run's is. */
export interface ActionLog {
  run: string;
  /** The action holds this lease for as long as it lasts. */
  lease: string;
  /** The machine bore this map id. */
  mapId?: string;
}

/** The logs, by machine name. */
export const actionLogs = new Table<ActionLog>('action-logs');

/** A worker's request that the run's scheduler carry out a `run` command. It holds no shell text. */
export interface CommandRequest {
  id: string;
  /** The id of the order that has the command, in its spec or in its drain. */
  order: string;
  source: 'spec' | 'drain';
  /** The command's place among that lifecycle's probe and hooks. */
  index: number;
  machine: { name: string; publicIps: string[]; privateIps: string[] };
  reason: string;
  what: string;
  seconds: number;
  /** The worker asks for the command to be ended. */
  isWithdrawn?: boolean;
}

export interface CommandAnswer {
  /** The id of the request. */
  id: string;
  /** The end of what the command has printed so far, and the length of all of that. */
  text: string;
  end: number;
  /** This is set once the command has ended, and has a `failure` unless it has succeeded. */
  ending?: { failure?: { reason: string; output: string } };
}

/** Only workers write the requests, and only the scheduler writes the answers, under the same keys. */
export const commandRequestsOf = (runId: string) =>
  new Table<CommandRequest>(`run/${runId}/commands`);
export const commandAnswersOf = (runId: string) => new Table<CommandAnswer>(`run/${runId}/answers`);
