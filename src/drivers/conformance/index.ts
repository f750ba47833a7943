/** `cloudctl/conformance`: holds a driver to its contract, under any test framework. */
import { ADDRESS_CHECKS, AddressTrial } from './addresses.ts';
import { CHECKS, checkUnreachableProvider } from './checks.ts';
import { checkUpdate, DRIFT_CHECKS } from './drift.ts';
import { checkCalls, FUNCTION_CHECKS } from './functions.ts';
import { LAG_CHECKS } from './lag.ts';
import type { ConformanceOptions } from './options.ts';
import { QUOTA_CHECKS } from './quotas.ts';
import { Trial } from './trial.ts';

export type { AddressKeys, ConformanceOptions, SampleCall } from './options.ts';

export interface ConformanceCheck {
  name: string;
  /** Rejects with what is wrong. Either way, it first destroys the machine and the address that it made. */
  run: () => Promise<void>;
}

/** Each check stands alone, and uses one machine with a random name that begins `conformance-`. */
export function conformanceChecks(options: ConformanceOptions): ConformanceCheck[] {
  const { driver, provider, profile, profileChanges, addressKeys, calls, unreachableProvider } =
    options;
  const all = { ...CHECKS, ...LAG_CHECKS, ...DRIFT_CHECKS, ...QUOTA_CHECKS, ...FUNCTION_CHECKS };
  if (profileChanges) {
    all['finds drift, corrects it, and then finds none'] = (trial) =>
      checkUpdate(trial, profileChanges);
  }
  if (addressKeys) {
    for (const [name, check] of Object.entries(ADDRESS_CHECKS)) {
      all[name] = (trial) => check(new AddressTrial(trial, addressKeys), trial);
    }
  }
  if (calls)
    all['runs its functions, and records each write'] = (trial) => checkCalls(trial, calls);
  const checks = Object.entries(all).map(([name, check]) => ({
    name,
    run: async () => new Trial({ driver, provider, profile }).run(check),
  }));
  if (!unreachableProvider) return checks;

  const unreachable = { driver, provider: unreachableProvider, profile };
  const name = 'reports a provider that does not answer with a DriverError';
  return [...checks, { name, run: async () => checkUnreachableProvider(new Trial(unreachable)) }];
}
