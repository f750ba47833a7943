import type { ReconciledMap } from '../client/types.ts';
import type { Configuration } from '../config/configuration.ts';
import type { MainSettings } from '../config/main/settings.ts';
import type { Machine } from '../drivers/contract/driver.ts';
import type { HistoryEntry, Recorded } from '../app/runs/history.ts';
import type { LogPage, LogQuery } from '../app/runs/logs.ts';
import type { PlaybookRun, Run, RunMachine, RunSummary } from '../store/records/run-state.ts';
import type { PlanView } from '../app/api/plan.ts';
import type { CloudEvent } from '../events/event.ts';
import type { InventoryFormat } from '../ansible/inventory/formats.ts';
import { describeSkipped } from '../plan/targets.ts';
import type { Calls } from './calls.ts';
import type { PlanFlags } from './plan-flags.ts';
import { resolveServer, type SettingFlags } from './settings.ts';
import { readConfiguration, reportMainErrors, workspaceOf } from './workspace.ts';

/**
 * What does a command's work: this process, or a daemon. Methods show any diagnostics themselves,
 * and reject with an Exit for bad input.
 */
export interface Service {
  /** Nothing changes unless `use` starts the proposal. */
  propose<T>(request: Request, use: (proposal: Proposal) => Promise<T>): Promise<T>;
  /** With a map, only the providers that it uses. */
  list(request: ListRequest): Promise<Listing[]>;
  /** The usable providers and profiles, in file order. */
  configured(): Promise<{ providers: Owner[]; profiles: (Owner & { name: string })[] }>;
  /** As it is to be printed. */
  inventory(query: InventoryQuery): Promise<string>;
  calls(): Promise<Calls>;
  /** Newest first. */
  runs(): Promise<Recorded<RunSummary>[]>;
  run(id: string): Promise<Recorded<Run> | undefined>;
  story(name: string): Promise<HistoryEntry[]>;
  reconciledMaps(): Promise<ReconciledMap[]>;
  switchReconciling(name: string, action: 'pause' | 'resume'): Promise<ReconciledMap>;
  withLog<T>(name: string, use: (read: LogReader) => Promise<T>): Promise<T>;
  /** Resolves at the end of the log, when the signal aborts, or when the reader has had enough. */
  events(query: EventQuery, reader: EventReader): Promise<void>;
}

export type LogReader = (query: LogQuery) => Promise<LogPage | undefined>;

/** It has a map or a profile, never both. */
export interface Request extends PlanFlags {
  action: 'create' | 'destroy' | 'adopt';
  /** As it was typed. */
  map?: string;
  profile?: string;
  names: string[];
  parallel: boolean;
  /** True leaves the choice to the files. */
  deploy: boolean;
  /** False after `--no-playbooks`. */
  playbooks?: boolean;
  /** Machine keys from typed flags, which beat every file. */
  keys?: { location?: string; script_args?: string; keep_tmp?: boolean };
  showDeployArgs?: boolean;
  mapId?: string;
  /** The keys of `-b`. `profile` then names a driver. */
  host?: Record<string, unknown>;
  hard?: boolean;
  /** Looks for drift, even if nothing is to be done about it. */
  inspect?: boolean;
  /** The plan is only shown, or a person is asked before it runs. */
  isReviewed?: boolean;
  /** The id of another map, whose machines an adoption may take. */
  fromMap?: string;
  releaseAddresses?: boolean;
}

export interface ListRequest extends Pick<Request, 'map' | 'deploy' | 'mapId'> {
  /** Whether the whole of each machine's `extra` is worth a further call. */
  isDetailed?: boolean;
  /** Adds a listing, which has only a problem, for each provider whose driver is missing. */
  withSkipped?: boolean;
}

export interface InventoryQuery extends Pick<Request, 'map'> {
  format: InventoryFormat;
}

export interface Proposal {
  plan: PlanView;
  /** If somebody relies on the plan, the run does nothing that the plan did not show. */
  start(options: { isReliedOn: boolean }): Promise<StartedRun>;
}

export interface StartedRun {
  id: string;
  /**
   * `onProgress` is called for every machine at the start, and then as they change. `onOutput`
   * gets what the deploys of a serial run in this process print. `onPlaybook` may repeat itself.
   */
  finish(
    onProgress: (machine: RunMachine) => void,
    onOutput: (text: string) => void,
    onPlaybook: (playbook: PlaybookRun) => void,
  ): Promise<Run>;
  cancel(): Promise<void>;
}

export interface Owner {
  /** The alias. */
  provider: string;
  driver: string;
}

export interface Listing extends Owner {
  /** Equal for the aliases that reach the same machines. */
  account: string;
  /** Its driver is missing. */
  isSkipped?: boolean;
  machines: Machine[];
  /** Not empty when the listing failed or is partial. */
  problems: string[];
  /** The names that the map has under this provider. */
  wanted?: string[];
  mapId?: string;
}

export interface EventQuery {
  /** `start` or an id. Undefined is the end of the log. */
  from?: string;
  follow: boolean;
  tag?: string;
  signal: AbortSignal;
}

export interface EventReader {
  /** No later event can be missed any more. */
  opened(): void;
  gap(after: string): void;
  /** Resolves to whether it wants more. */
  read(events: CloudEvent[]): Promise<boolean>;
}

export async function openService(
  flags: SettingFlags,
): Promise<{ service: Service; main: MainSettings }> {
  const configuration = await readConfiguration(flags);
  return { service: await serviceFor(flags, configuration), main: configuration.main };
}

export async function serviceFor(
  flags: SettingFlags,
  configuration: Configuration,
): Promise<Service> {
  const server = resolveServer(flags, process.env, configuration.main);
  if (!server) {
    const { LocalService } = await import('./local/service.ts');
    return new LocalService(workspaceOf(flags, configuration));
  }
  reportMainErrors(configuration);
  const { RemoteService } = await import('./remote/service.ts');
  return new RemoteService(server, process.env.CLOUDCTL_TOKEN);
}

export function skippedListing(owner: Owner): Listing {
  const problems = [describeSkipped(owner)];
  return { ...owner, account: owner.driver, isSkipped: true, machines: [], problems };
}
