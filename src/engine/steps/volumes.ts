import type { Machine, Volume } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { isLeftover } from '../../store/records/ledger.ts';
import type { Custody } from '../machine/custody.ts';
import type { CreateJob } from './job.ts';
import { amend } from './mend.ts';

/**
 * The volumes that this create makes, or has made. A reactor may format a disk that is announced as
 * created, so one that an earlier machine left is not among them, and nor is one that cannot be read.
 */
export async function newVolumesOf(
  { custody, spec }: CreateJob,
  location: string,
  leftovers = custody.record.leftovers,
): Promise<Volume[]> {
  const { driver } = custody;
  const volumes = driver.resources?.volumesOf(spec) ?? [];

  async function isNew({ name }: Volume): Promise<boolean> {
    try {
      const ref = { kind: 'disk', scope: location, name } as const;
      const disk = await driver.resources?.find(ref, { likelyAbsent: true });
      return !disk || leftovers.some((one) => isLeftover(one, disk));
    } catch (error) {
      if (error instanceof DriverError) return false;
      throw error;
    }
  }
  const verdicts = await Promise.all(volumes.map(isNew));
  return volumes.filter((_, index) => verdicts[index]);
}

/** Lets a later machine of the name tell this one's volumes from a stranger's disks. */
export async function markVolumes(custody: Custody, machine: Machine): Promise<void> {
  const { driver } = custody;
  await amend(custody, machine, 'mark volumes', async (write) =>
    driver.markVolumes?.(machine, write),
  );
}
