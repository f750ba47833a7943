import type { DestroyOptions } from '../config/model/spec.ts';
import type { Machine } from '../drivers/contract/driver.ts';
import type { Resource } from '../drivers/contract/resources.ts';
import { incarnationOf } from './identity.ts';
import { lookUpMachine, type Knowledge } from './knowledge.ts';
import { machineKey, type Action, type Failure, type Target } from './plan.ts';
import { blocked } from './blocked.ts';

export interface DestroyTarget {
  target: Target;
  /** A location or an id, to pick one of two machines that share a name. */
  location?: string;
  /** These come from the command line and the map. They beat what is recorded on the machine. */
  options: DestroyOptions;
  /** Unused addresses that the map names for it, when they are to be released. */
  addresses?: Resource[];
  /** The only map id that it may bear, or null for none. A machine without one is always taken. */
  mapId?: string | null;
  /** A retry gives the incarnation that its run saw, or null if that saw none. */
  seen?: string | null;
  /** This says why nothing is to be done, whatever the listings say. */
  refusal?: Failure;
  reason: string;
}

/** Returns what the machine's profile says today, for one that has no choice recorded on it. */
export type ProfileOptions = (machine: Machine) => DestroyOptions | undefined;

export function planDestruction(
  toDestroy: DestroyTarget,
  knowledge: Knowledge,
  profileOptions: ProfileOptions,
): Action {
  const { target, location, options: asked, addresses = [], mapId, seen, reason } = toDestroy;
  const { found, failure: unknown } = lookUpMachine(knowledge, target, location);
  const subject = { target, onlyAt: location, reason };
  const failure = toDestroy.refusal ?? unknown ?? (found && objectionTo(found, toDestroy));
  if (failure) {
    const isMistaken = failure.kind !== 'unlisted';
    return {
      ...blocked({ target, onlyAt: location, options: asked, isMistaken }, failure),
      reason,
    };
  }

  const mayAppear = seen === undefined && knowledge.beingMade?.has(machineKey(target));
  const isBeingMade = Boolean(found?.unfinished || mayAppear);
  if (found) {
    const options = firstSet([asked, found.onDestroy, profileOptions(found)]);
    const owner = { mapId: mapId ?? found.mapId ?? null };
    return { ...subject, ...owner, kind: 'destroy', found, isBeingMade, options, addresses: [] };
  }
  if (!location && (addresses.length > 0 || knowledge.unsettled.has(machineKey(target)))) {
    const remains = 'It is not listed, but an unfinished run or an address of its own remains.';
    return {
      kind: 'destroy',
      target,
      mapId,
      isBeingMade,
      options: asked,
      addresses,
      reason: remains,
    };
  }
  return { ...subject, kind: 'absent', mapId, reason: 'It does not exist.' };
}

function objectionTo(found: Machine, { mapId, seen }: DestroyTarget): Failure | undefined {
  const advice = `If it is to go, use "cloudctl -d ${found.id}/${found.name}".`;
  const owner = otherOwnerOf(found, mapId);
  if (seen !== undefined && seen !== incarnationOf(found)) {
    const message = `The run never saw the machine that has the name now, so it was left alone. ${advice}`;
    return { kind: 'conflict', message };
  }
  if (owner === undefined) return undefined;
  const message = `It belongs to the map "${owner}", so it was left alone. ${advice}`;
  return { kind: 'conflict', message };
}

/** The machine's map id, unless it is the one that a destroy allows. */
export function otherOwnerOf(
  { mapId }: Pick<Machine, 'mapId'>,
  allowed: DestroyTarget['mapId'],
): string | undefined {
  return allowed === undefined || mapId === allowed ? undefined : mapId;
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
