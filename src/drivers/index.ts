/** `cloudctl/driver`: what the author of a driver plugin needs. docs/guides/driver-plugins.md is its manual. */
import type { Dialect } from '../config/model/dialect.ts';
import type { DriverDefinition } from './contract/driver.ts';

export type { SettingsReader } from '../config/model/dialect.ts';
export type { AddressNeed, MachineSpec, Provider } from '../config/model/spec.ts';
export type { BalancerDriver } from './contract/balancers.ts';
export type { AddressingDriver } from './contract/addressing.ts';
export type {
  Difference,
  DriftDriver,
  Pairing,
  Replacement,
  UpdateRequest,
} from './contract/drift.ts';
export type {
  CreateRequest,
  DeployDriver,
  Driver,
  FindOptions,
  Intent,
  Listing,
  Machine,
  MachineRef,
  PowerAction,
  Write,
  WriteOutcome,
  WriteTarget,
} from './contract/driver.ts';
export type { DriverHost } from './contract/host.ts';
export { DriverError, type FailureKind, type QuotaAmount } from './contract/errors.ts';
export { ArgumentError, type Offering } from './contract/functions.ts';
export type { AttachedPart, Part, Reuse } from './contract/parts.ts';
export type { Quota, QuotaChange, QuotaDriver, Turnover } from './contract/quotas.ts';
export type { Resource, ResourceDriver, ResourceRef, Volume } from './contract/resources.ts';
export type { Kept, Predecessor, PutBackRequest, WayBackDriver } from './contract/way-back.ts';

/** A plugin states the version that it was written for as `cloudctl.contract` in its package.json. */
export const CONTRACT_VERSION = 1;

/** The default export of a driver plugin. The driver is called by the name of its package. */
export interface PackagedDriver<Connection = unknown, Settings = unknown> extends Omit<
  DriverDefinition<Connection, Settings>,
  'dialect'
> {
  dialect: Omit<Dialect<Connection, Settings>, 'driver'>;
  /** While `host.rehearsal` is set, it reaches no real cloud. Without this, `--emulate` refuses it. */
  handlesRehearsal?: boolean;
}

/** Changes nothing. It lets an editor infer the types of the connection and the settings. */
export function defineDriver<Connection, Settings>(
  driver: PackagedDriver<Connection, Settings>,
): PackagedDriver<Connection, Settings> {
  return driver;
}
