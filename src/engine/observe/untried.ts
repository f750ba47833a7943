import type { Configuration } from '../../config/configuration.ts';
import type { Store } from '../../store/backend.ts';
import { machineRecords } from '../../store/records/ledger.ts';

/**
 * Tells whether the account may be one that only salt-cloud has ever used: its provider was once
 * skipped, and the store knows no machine of its cloud. Work on other clouds must not depend on it.
 */
export async function isUntried(
  configuration: Configuration,
  store: Store | undefined,
  account: string,
): Promise<boolean> {
  const provider = configuration.providers.find((one) => one.account === account);
  if (!provider || !configuration.wasSkipped(provider)) return false;
  const keys = store ? await machineRecords.keys(store) : [];
  // An account that could not be identified has another name than its records bear.
  return !keys.some((key) => key.startsWith(`${provider.driver}:`));
}
