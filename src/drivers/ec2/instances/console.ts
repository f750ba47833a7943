import { hasCode } from '../api/failures.ts';
import type { RegionApi } from '../api/region.ts';

/** Reads what the instance has printed on its serial console, and when EC2 last took that down. */
export async function readConsole(region: RegionApi, id: string) {
  const read = (Latest?: true) => region.read('GetConsoleOutput', { InstanceId: id, Latest });
  // Only the newer instance types have the latest output. The others have it some minutes late.
  const { Output = '', Timestamp } = await read(true).catch((error: unknown) => {
    if (hasCode(error, 'UnsupportedOperation')) return read();
    throw error;
  });
  return { text: Buffer.from(Output, 'base64').toString(), at: Timestamp };
}
