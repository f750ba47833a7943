import type { HistoryEntryView, RunObserver, RunSummaryView, RunView } from '../app/api/run.ts';
import type { CallOutcome } from '../app/functions/call.ts';
import type { ListedNode, ListRequest, Owner, ProviderListing } from '../app/providers.ts';
import type { Review } from '../app/review/review.ts';
import type { PlanRequest } from '../app/runs/request.ts';
import type { AuditPage, AuditQuery } from '../client/audit.ts';
import type { ReconciledMap } from '../client/types.ts';
import type { Configuration } from '../config/configuration.ts';
import type { MainSettings } from '../config/main/settings.ts';
import type { LogPage, LogQuery } from '../app/runs/logs.ts';
import type { HooksView, PlanView } from '../app/api/plan.ts';
import type { CatalogueKind } from '../drivers/contract/functions.ts';
import type { StoredEvent } from '../events/event.ts';
import type { InventoryFormat } from '../ansible/inventory/formats.ts';
import { resolveServer, type SettingFlags } from './settings.ts';
import { readForService, reportMainErrors, workspaceOf } from './workspace.ts';

/**
 * A service does a command's work, in this process or through a daemon, and answers in the public
 * JSON shapes. Its methods show any diagnostics themselves, and reject with an Exit for bad input.
 */
export interface Service {
  /** Nothing changes unless `use` starts the proposal. */
  propose<T>(request: PlanRequest, use: (proposal: Proposal) => Promise<T>): Promise<T>;
  /** With a map, it lists only the providers that it uses. */
  list(request: ListRequest): Promise<ProviderListing[]>;
  /** Gives the usable providers and profiles, in file order. */
  configured(): Promise<{ providers: Owner[]; profiles: (Owner & { name: string })[] }>;
  /** Gives the inventory as it is to be printed. */
  inventory(query: InventoryQuery): Promise<string>;
  calls(): Promise<Calls>;
  /** Gives the runs, newest first. */
  runs(): Promise<RunSummaryView[]>;
  run(id: string): Promise<RunView | undefined>;
  history(name: string): Promise<HistoryEntryView[]>;
  withAudit<T>(use: (read: AuditReader) => Promise<T>): Promise<T>;
  reconciledMaps(): Promise<ReconciledMap[]>;
  switchReconciling(name: string, action: 'pause' | 'resume'): Promise<ReconciledMap>;
  withLog<T>(name: string, use: (read: LogReader) => Promise<T>): Promise<T>;
  /** Resolves at the end of the log, when the signal aborts, or when the reader has had enough. */
  events(query: EventQuery, reader: EventReader): Promise<void>;
}

export type AuditReader = (query: AuditQuery) => Promise<AuditPage>;
export type LogReader = (query: LogQuery) => Promise<LogPage | undefined>;

export interface InventoryQuery {
  map?: string;
  format: InventoryFormat;
}

export interface Proposal {
  plan: PlanView;
  /** It is there if the request asked for it. */
  review?: Review;
  /** If somebody relies on the plan, the run does nothing that the plan did not show. */
  start(options: { isReliedOn: boolean }): Promise<StartedRun>;
}

export interface StartedRun {
  id: string;
  finish(observer: RunObserver): Promise<RunView>;
  cancel(): Promise<void>;
}

/** A call names a function or an action, with its `key=value` words. */
export interface DriverCall {
  name: string;
  args: Record<string, string>;
}

export interface ActOptions extends Pick<ListRequest, 'map' | 'mapId'> {
  noHooks: boolean;
  /** Ends a hook or a wait of this process. */
  interrupt?: AbortSignal;
}

export type Act = (owner: Owner, machine: ListedNode) => Promise<CallOutcome>;

/** This part of a Service calls a cloud outside any run. Bad input rejects with an Exit. */
export interface Calls {
  /**
   * Gives one outcome for each owner, in their order. `location` is that of -L, which a daemon has to
   * be told of, while the local files have been read with it already.
   */
  catalogues(
    owners: Owner[],
    kind: CatalogueKind,
    location?: string,
  ): Promise<(Owner & CallOutcome)[]>;
  callFunction(owner: Owner, call: DriverCall, location?: string): Promise<CallOutcome>;
  /** Resolves to the reason if the machine's driver has no such action. Bad arguments reject. */
  checkAction(
    target: Owner & { machine: ListedNode },
    call: DriverCall,
  ): Promise<string | undefined>;
  /** Gives text that is safe to print. */
  readConsole(owner: Owner, machine: ListedNode): Promise<string>;
  /** Tells which hooks would run if those machines were taken down. */
  hooksOf(targets: (Owner & { machine: ListedNode })[], options: ActOptions): Promise<HooksView[]>;
  /** Nothing changes unless `use` acts. */
  withAction<T>(call: DriverCall, options: ActOptions, use: (act: Act) => Promise<T>): Promise<T>;
}

export interface EventQuery {
  /** It is `start` or an id. Without it, reading begins at the end of the log. */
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
  read(events: StoredEvent[]): Promise<boolean>;
}

export async function openService(
  flags: SettingFlags,
): Promise<{ service: Service; main: MainSettings; directory: string }> {
  const configuration = await readForService(flags);
  const { main, directory } = configuration;
  return { service: await serviceFor(flags, configuration), main, directory };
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
