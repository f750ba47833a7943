/** The engine lends these services to a driver when it opens one. */
import type { Provider } from '../../config/model/spec.ts';
import type { Machine } from './driver.ts';

/** One call to the cloud, as the engine's limits and metrics see it. */
export interface CallInfo {
  /** The name of the API's method, such as `instances.insert`. */
  method: string;
  /** Calls that draw on the same rate limit have the same bucket. */
  bucket: string;
  /** Where the limit is a token bucket, these are its published figures. An account may have others. */
  tokens?: TokenLimit;
}

/** `size` calls may go at once, and `perSecond` after those. */
export interface TokenLimit {
  size: number;
  perSecond: number;
}

/** One account's plain records in the store, by name. */
export interface Records {
  all(): Promise<unknown[]>;
  get(name: string): Promise<unknown>;
  /** Stores a record, or deletes it if `value` is undefined. */
  put(name: string, value: unknown): Promise<void>;
}

/** What the engine lends a driver. Every call to the cloud goes through it. */
export interface DriverHost {
  /** Sends when the rate limit allows, and again after a passing failure. */
  read<T>(call: CallInfo, send: () => Promise<T>): Promise<T>;
  /**
   * Sends once, when the limits allow. The write counts as in flight at the cloud until `follow`,
   * which waits for its end, has settled.
   */
  write<Accepted, T>(
    call: CallInfo,
    send: () => Promise<Accepted>,
    follow: (accepted: Accepted) => Promise<T>,
  ): Promise<T>;
  /** Loads plain data once for the whole run, so that every worker picks the same image. */
  once<T>(key: string, load: () => Promise<T>): Promise<T>;
  /**
   * Runs `work` once fewer than `size` others with this key do, among all processes of the store. A
   * process that falls silent loses its place, so safety must not rest on this alone.
   */
  limit<T>(key: string, size: number, work: () => Promise<T>): Promise<T>;
  /**
   * A driver keeps here what its cloud cannot remember. The field is absent while the store is not
   * open.
   */
  records?: Records;
  /**
   * A driver that has a `readLagMs` awaits this at the end of each write that changes a machine
   * which exists, with the reading that shows the change. No older reading then takes its place.
   * With `fields`, the write has changed only those, and the reading may be stale in the others.
   */
  saw?(machine: Machine, fields?: (keyof Machine)[]): Promise<void>;
  /**
   * @internal A driver whose reads lag awaits this when a machine that it has begun ends with no
   * `destroy`. No older reading of it then passes for a twin of the next one.
   */
  sawGone?(name: string, incarnation: string): Promise<void>;
  /**
   * Lists the locations that the account's providers and profiles, and the command's machines,
   * name. It is only for providers that have a `region`.
   */
  locations?(): string[];
  /** @internal Lists the account's providers, whose credentials may differ in their rights. */
  aliases?(): Provider[];
  requestTimeoutMs: number;
  operationTimeoutMs: number;
  /** The origin of the emulator that stands in for the cloud. No credential is read then. */
  rehearsal?: string;
}
