import { identifyAccounts, type Clouds } from '../../engine/index.ts';

/** Gives the clouds that `-L` would open for a command, without changing those of other requests. */
export async function cloudsInRegion(clouds: Clouds, location?: string): Promise<Clouds> {
  const moved = location === undefined ? undefined : clouds.configuration.inRegion(location);
  if (!moved) return clouds;
  return clouds.withFiles(await identifyAccounts(clouds.withFiles(moved), 'all'));
}
