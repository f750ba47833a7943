import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import type { Target } from '../../plan/plan.ts';
import type { Clouds } from './clouds.ts';

export interface AccountMachines {
  machines: Machine[];
  /** Set when the listing failed or is partial. */
  problem?: string;
}

export const describeUnreachable = (provider: string, places: string[]): string =>
  `The listing of provider "${provider}" is partial: no answer from ${places.join(', ')}.`;

export const describeUnlisted = (provider: string, error: Error): string =>
  `Provider "${provider}" could not be listed: ${error.message}`;

export async function listAccount(
  clouds: Clouds,
  access: Omit<Target, 'name'>,
  options?: { images: boolean },
): Promise<AccountMachines> {
  try {
    const driver = await clouds.driverFor(access);
    const { machines, unreachable } = await driver.list(options);
    if (unreachable.length === 0) return { machines };
    return { machines, problem: describeUnreachable(access.provider, unreachable) };
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
    return { machines: [], problem: describeUnlisted(access.provider, error) };
  }
}
