import type { DestroyOptions } from '../config/spec.ts';
import type { Machine, Resource } from '../drivers/driver.ts';
import { sight, type Knowledge } from './knowledge.ts';
import { machineKey, type Action, type Plan, type Target } from './plan.ts';

export interface Doomed {
  target: Target;
  /** A location or an id, to pick one of two machines that share a name. */
  location?: string;
  /** From the command line and the map. They beat what is recorded on the machine. */
  options: DestroyOptions;
  /** Unused addresses that the map names for it, when they are to be released. */
  addresses?: Resource[];
  reason: string;
}

/** What the machine's profile says today, for one that has no choice recorded on it. */
export type ProfileOptions = (machine: Machine) => DestroyOptions | undefined;

export function planDestruction(
  { target, location, options: asked, addresses = [], reason }: Doomed,
  knowledge: Knowledge,
  profileOptions: ProfileOptions,
): Action {
  const { found, failure } = sight(knowledge, target, location);
  const subject = { target, onlyAt: location, reason };
  if (failure) return { ...subject, kind: 'blocked', goal: 'destroy', options: asked, failure };

  const isBeingMade = Boolean(found?.unfinished || knowledge.beingMade?.has(machineKey(target)));
  if (found) {
    const options = firstSet([asked, found.onDestroy, profileOptions(found)]);
    return { ...subject, kind: 'destroy', found, isBeingMade, options, addresses: [] };
  }
  if (!location && (addresses.length > 0 || knowledge.unsettled.has(machineKey(target)))) {
    const remains = 'It is not listed, but an unfinished run or an address of its own remains.';
    return { kind: 'destroy', target, isBeingMade, options: asked, addresses, reason: remains };
  }
  return { ...subject, kind: 'absent', reason: 'It does not exist.' };
}

/** No record names the key of a machine that cloudctl did not create. A twin may share its name. */
export function removesKeyByName(
  { found, onlyAt }: Extract<Action, { kind: 'destroy' }>,
  planAction: Plan['action'],
): boolean {
  return found?.managed === false && (!onlyAt || planAction === 'create');
}

function firstSet(layers: (DestroyOptions | undefined)[]): DestroyOptions {
  const choose = (key: keyof DestroyOptions) =>
    layers.map((layer) => layer?.[key]).find((value) => value !== undefined);
  return {
    releaseAddresses: choose('releaseAddresses'),
    deleteBootDisk: choose('deleteBootDisk'),
    removeMinion: choose('removeMinion'),
    shutDown: choose('shutDown'),
  };
}
