/** What a driver offers beside runs: salt-cloud's functions (`-f`), actions (`-a`) and catalogues. */
import type { SettingsReader } from '../../config/model/dialect.ts';
import { recogniseCopies } from './errors.ts';
import type { Driver, Machine, Write } from './driver.ts';
import type { Resource, ResourceRef } from './resources.ts';

/** The caller's mistake. It is thrown only before anything has changed. */
export class ArgumentError extends Error {
  override readonly name = 'ArgumentError';
}
recogniseCopies(ArgumentError, 'ArgumentError');

/** One `key=value` argument. It may come from a caller of a daemon, so it is never a path to open. */
export interface Parameter<Value = unknown> {
  /** Completes "It must be ...". */
  expected: string;
  required: boolean;
  /** The default is given as a caller would write it. */
  default?: string;
  /** @internal The command line takes a path for it, and `read` gets the text of that file. */
  isFile?: boolean;
  /** Returns undefined for unexpected text. `literal` reads a Python or JSON list or mapping. */
  read(text: string, literal: (text: string) => unknown): Value | undefined;
}

type Subject = 'net' | 'subnet' | 'firewall' | 'healthcheck' | 'loadbalancer' | 'disk' | 'snapshot';

/** The part of the event catalogue that a function may publish. */
export type ResourceEvent =
  | `${Subject}.${'creating' | 'created' | 'deleting' | 'deleted'}`
  | `${'loadbalancer' | 'disk'}.${'attaching' | 'attached' | 'detaching' | 'detached'}`;

export interface AddressRequest {
  region: string;
  name: string;
  /** The family is absent for IPv4. */
  family?: 'ipv6';
  ip?: string;
  reserve(write: Write): Promise<void>;
}

/** What the engine lends a function for one call. */
export interface FunctionContext<Account extends Driver = Driver> {
  driver: Account;
  /** The arguments as they were written. */
  given: Readonly<Record<string, string>>;
  /** Only the event's catalogued fields are published. */
  emit(event: ResourceEvent, fields: Record<string, unknown>): Promise<void>;
  /**
   * Sends the same request until its outcome is known. A rejection with a DriverError means that
   * it did not take effect. After any other, it still may.
   */
  write(attempt: (write: Write) => Promise<void>): Promise<void>;
  /** Gets or reserves an external address under its lease. No run will release it unasked. */
  obtainAddress(request: AddressRequest): Promise<{ address: Resource; isNew: boolean }>;
  /**
   * Deletes the resource under its lease, unless it is in use. Resolves to false if there is none.
   */
  release(ref: ResourceRef, eventFields?: { size?: string }): Promise<boolean>;
  warn(message: string): void;
  /** Tells of something that has changed. Should the call fail, its message ends with these. */
  leave(sentence: string): void;
}

export interface ActionContext<Account extends Driver = Driver> extends FunctionContext<Account> {
  /** On a cloud whose reads lag, this is truer than a new read. */
  machine: Machine;
}

export interface Callable<Context> {
  parameters: Record<string, Parameter>;
  /** It takes arguments beyond `parameters`, as text, and `check` judges them. */
  takesOthers?: boolean;
  /** It changes nothing, so it does not wait for a run. */
  readsOnly?: boolean;
  /** @internal Its result may be a secret that the caller has asked for, so nothing in it is hidden. */
  givesSecret?: boolean;
  /** @internal An action that renames its machine gives the new name, which the engine then guards. */
  newNameIn?(args: Record<string, unknown>): string;
  /** Throws an ArgumentError for arguments that are sound alone and wrong together. */
  check?(args: Record<string, unknown>, suggest: SettingsReader['suggest']): void;
  /** Resolves to salt-cloud's result, as plain data. */
  run(args: Record<string, unknown>, context: Context): Promise<unknown>;
}

/** @internal Every driver has these actions, and a daemon has a route for each. */
export const COMMON_ACTIONS = ['start', 'stop', 'reboot', 'destroy', 'show_instance'];

export type CatalogueKind = 'locations' | 'images' | 'sizes';

export interface Offering<Account extends Driver = Driver> {
  functions: Record<string, Callable<FunctionContext<Account>>>;
  actions: Record<string, Callable<ActionContext<Account>>>;
  /** salt-cloud's functions that are left out, each with the reason. */
  omitted: Record<string, string>;
  /** Rejects rather than give a partial list. */
  catalogue(kind: CatalogueKind, driver: Account, warn: (text: string) => void): Promise<unknown>;
}
