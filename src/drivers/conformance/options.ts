/** These types are public, so they import nothing that a plugin's author would have to install. */
import type { PackagedDriver } from '../index.ts';

export interface ConformanceOptions {
  driver: PackagedDriver;
  /** The keys of a provider entry, without `driver`. Machines are really created on it. */
  provider: Record<string, unknown>;
  /** The keys of a profile, without `provider`. They may ask for no static address. */
  profile: Record<string, unknown>;
  /** Other values for keys of the profile, which `drift` can correct. With them, there is one more check. */
  profileChanges?: Record<string, unknown>;
  /** With this, static addresses are checked too, and really reserved. */
  addressKeys?: AddressKeys;
  /** One more check makes these calls in turn. They must remove whatever they make. */
  calls?: SampleCall[];
  /** The keys of a provider whose cloud does not answer. With them, there is one more check. */
  unreachableProvider?: Record<string, unknown>;
}

/** Returns the keys, to lay over the profile, that ask for one static address of that name. */
export type AddressKeys = (name: string) => Record<string, unknown>;

/** A call of a function, or of an action on the check's machine, with its arguments as text. */
export type SampleCall = ({ function: string } | { action: string }) & {
  args?: Record<string, string>;
};
