import { auditPath, type AuditPage, type AuditQuery } from './audit.ts';
import { DaemonConnection } from './connection.ts';
import { subscribe } from './events.ts';
import { inventoryPath, RECONCILE_PATH, switchPath } from './paths.ts';
import type {
  CallOptions,
  ClientOptions,
  EventOptions,
  InventoryOptions,
  StartOptions,
} from './options.ts';
import { cancelRun, getRun, startRun, waitForRun } from './runs.ts';
import type { CloudEvent, Inventory, ReconciledMap, Run, RunRequest } from './types.ts';

/**
 * A client of `cloudctl serve`. Every call rides out an outage for `retryMs`, and otherwise rejects
 * with a DaemonError. A daemon that this client has never reached is an error at once.
 */
export class Client {
  readonly #connection: DaemonConnection;

  constructor(options: ClientOptions) {
    this.#connection = new DaemonConnection(options);
  }

  /** Resolves once the run is durable. A lost reply is asked for again, and starts no second run. */
  startRun(request: RunRequest, options?: StartOptions): Promise<Run> {
    return startRun(this.#connection, request, options);
  }

  /** The run as it stands. */
  getRun(id: string, options?: CallOptions): Promise<Run> {
    return getRun(this.#connection, id, options);
  }

  /** Resolves to the finished run, however it went: look at its `status`. */
  waitForRun(id: string, options?: CallOptions): Promise<Run> {
    return waitForRun(this.#connection, id, options);
  }

  /** Nothing new starts, and what is in flight is seen to its end. `waitForRun` waits for that. */
  cancelRun(id: string, options?: CallOptions): Promise<Run> {
    return cancelRun(this.#connection, id, options);
  }

  /** The machines as they are now, in the form of an Ansible inventory script. */
  getInventory({ map, signal }: InventoryOptions = {}): Promise<Inventory> {
    // Listing takes as long as the cloud does.
    return this.#connection.json({ path: inventoryPath({ map }), silenceMs: Infinity, signal });
  }

  /** The maps that the daemon keeps true, and how each fares. */
  async listReconciledMaps({ signal }: CallOptions = {}): Promise<ReconciledMap[]> {
    const call = { path: RECONCILE_PATH, signal };
    return (await this.#connection.json<{ maps: ReconciledMap[] }>(call)).maps;
  }

  /** No daemon makes another pass over the map, and the runs of its passes are cancelled. */
  pauseReconciling(name: string, { signal }: CallOptions = {}): Promise<ReconciledMap> {
    return this.#connection.json({ path: switchPath(name, 'pause'), body: {}, signal });
  }

  /** Has the map checked at once, and ends any back-off. */
  resumeReconciling(name: string, { signal }: CallOptions = {}): Promise<ReconciledMap> {
    return this.#connection.json({ path: switchPath(name, 'resume'), body: {}, signal });
  }

  /** One page of the audit trail, newest first. */
  listAuditEntries({ signal, ...query }: AuditQuery & CallOptions = {}): Promise<AuditPage> {
    return this.#connection.json({ path: auditPath(query), signal });
  }

  /** Events in order, none missed and none repeated, until the loop is left or `signal` aborts. */
  events(options: EventOptions = {}): AsyncIterableIterator<CloudEvent> {
    return subscribe(this.#connection, options);
  }
}
