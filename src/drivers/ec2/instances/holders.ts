/** Says which machine holds an address, a volume or an interface, of which EC2 gives only an id. */
import { steadyTimeOf } from '../../../base/clock.ts';
import type { RegionApi } from '../api/region.ts';
import type { Instance } from '../api/sdk.ts';
import { startOf } from './instances.ts';
import { isDoomed, nameOf } from '../machine.ts';
import { MARKS, tagsOf } from '../tags/marks.ts';

export interface Holder {
  id: string;
  name: string;
  /** It is terminated, or is about to be. */
  isGone: boolean;
  /** It is a way back. That has let go of what its successor needs, whatever a stale read shows. */
  isSetAside: boolean;
}

/** An instance that no read shows yet, or one of another account, is named by its id. */
export async function holderOf(region: RegionApi, id: string): Promise<Holder> {
  return asHolder(id, await region.instances.byId(id));
}

function asHolder(id: string, instance: Instance | undefined): Holder {
  return {
    id,
    name: instance ? nameOf(instance) : id,
    isGone: instance !== undefined && isDoomed(instance),
    isSetAside: MARKS.keptFor in tagsOf(instance),
  };
}

/** Names those holders that keep the machine of this name from having what they hold. */
export async function rivalsOf(region: RegionApi, machine: string, ids: (string | undefined)[]) {
  // The machine itself may be so new that this read lacks it, or its name.
  async function identify(id: string): Promise<Holder> {
    async function look() {
      const askedAt = performance.now();
      const one = await region.instances.byId(id);
      if (!one || nameOf(one) !== id || isDoomed(one)) return one;
      // EC2 rounds the time of a launch down to the second.
      return askedAt > steadyTimeOf(startOf(one)) + 1000 + region.readLagMs && one;
    }
    return asHolder(id, await region.watch(look, region.readLagMs));
  }
  const holders = await Promise.all(ids.flatMap((id) => (id ? identify(id) : [])));
  return holders
    .filter(({ name, isGone, isSetAside }) => !isGone && !isSetAside && name !== machine)
    .map(({ name }) => name);
}
