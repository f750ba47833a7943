import { auditPath, type AuditPage, type AuditQuery } from './audit.ts';
import {
  machinePath,
  providerPath,
  type CallResult,
  type CatalogueKind,
  type DriverArguments,
  type MachineQuery,
  type ProviderQuery,
} from './calls.ts';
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

/** A function or an action may not be safe to repeat, and takes as long as the cloud does. */
const ONCE = { retryMs: 0, silenceMs: Infinity };

/**
 * A client of `cloudctl serve`. A call that is safe to repeat rides out an outage for `retryMs`. A
 * failure is a DaemonError. A daemon that this client has never reached is an error at once.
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

  /** The locations, images or sizes that a provider offers. */
  getCatalogue(
    provider: string,
    kind: CatalogueKind,
    { signal, ...query }: ProviderQuery & CallOptions = {},
  ): Promise<CallResult> {
    const path = providerPath(provider, ['catalogues', kind], query);
    return this.#connection.json({ path, silenceMs: Infinity, signal });
  }

  /** It is sent only once, so after an `unreachable` the function may still have taken effect. */
  callFunction(
    provider: string,
    name: string,
    { args, signal, ...query }: DriverArguments & ProviderQuery & CallOptions = {},
  ): Promise<CallResult> {
    const path = providerPath(provider, ['functions', name], query);
    return this.#connection.json({ path, body: { args }, signal, ...ONCE });
  }

  /** Calls one of a driver's own actions, such as `attach_disk`. It too is sent only once. */
  callAction(
    machine: string,
    name: string,
    { args, signal, ...query }: DriverArguments & MachineQuery & CallOptions = {},
  ): Promise<CallResult> {
    const path = machinePath(machine, ['actions', name], query);
    return this.#connection.json({ path, body: { args }, signal, ...ONCE });
  }

  /** What the machine has written to its serial console. */
  async getConsole(
    machine: string,
    { signal, ...query }: MachineQuery & CallOptions = {},
  ): Promise<string> {
    const call = { path: machinePath(machine, ['console'], query), silenceMs: Infinity, signal };
    return (await this.#connection.json<{ text: string }>(call)).text;
  }

  /** Events in order, none missed and none repeated, until the loop is left or `signal` aborts. */
  events(options: EventOptions = {}): AsyncIterableIterator<CloudEvent> {
    return subscribe(this.#connection, options);
  }
}
