import type { Machine } from '../drivers/contract/driver.ts';
import type { CatalogueKind } from '../drivers/contract/functions.ts';
import type { CallOutcome } from '../app/functions/functions.ts';
import type { Owner } from './service.ts';

/** A function or an action, with its `key=value` words. */
export interface DriverCall {
  name: string;
  args: Record<string, string>;
}

export type Act = (owner: Owner, machine: Machine) => Promise<CallOutcome>;

/** The part of a Service that calls a cloud outside any run. Bad input rejects with an Exit. */
export interface Calls {
  /** One outcome for each owner, in their order. */
  catalogues(owners: Owner[], kind: CatalogueKind): Promise<(Owner & CallOutcome)[]>;
  callFunction(owner: Owner, call: DriverCall): Promise<CallOutcome>;
  /** Resolves to the reason if the driver has no such action. Bad arguments reject. */
  checkAction(driver: string, call: DriverCall): Promise<string | undefined>;
  /** Nothing changes unless `use` acts. */
  withAction<T>(call: DriverCall, use: (act: Act) => Promise<T>): Promise<T>;
}
