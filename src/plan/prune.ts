/** A map's id can outlive the truth: a map is copied with it, or a machine moves to another map. */
import type { SurveyedMap } from '../config/maps/survey.ts';
import type { MapMembers, Unlisted } from './removal.ts';
import { gathered, someOf, someTargets, type Remark } from '../base/wording.ts';

/** With nobody to confirm it, a prune may destroy so many machines, or that share of its map's. */
const UNCONFIRMED_LIMIT = { machines: 2, share: 10 };

interface PrunedMap {
  mapId: string;
  members: MapMembers;
}

/** A map of the configuration directory. */
export interface OtherMap extends Omit<SurveyedMap, 'specs'> {
  members: MapMembers;
}

/**
 * Takes the machines that bear the map's id and that it does not list, and picks those that nobody
 * wants.
 */
export function spareWanted(dropped: Unlisted[], map: PrunedMap, held: OtherMap[]) {
  const editions = held.filter((other) => isEditionOf(map, other));
  const others = held.filter((other) => !editions.includes(other));

  const strays: Unlisted[] = [];
  const remarks: Remark[] = [];
  for (const one of dropped) {
    const { name } = one.target;
    const listsIt = ({ members }: OtherMap) => members.lists(one);
    const claimant = others.find(listsIt);
    const objection = claimant ? describeClaim(claimant, map) : describeNamesake(one, map.members);
    if (objection) {
      remarks.push([
        name,
        `Not pruned, although marked with the map id "${map.mapId}". ${objection}`,
      ]);
      continue;
    }
    strays.push(one);
    const edition = editions.find(listsIt);
    if (edition) remarks.push([name, `Still listed by ${edition.file}, which has the same id.`]);
  }
  return { strays, warnings: gathered(remarks) };
}

/** An older or a newer text of the same map, as when an edited one is posted to a daemon. */
function isEditionOf({ mapId, members }: PrunedMap, other: OtherMap): boolean {
  return other.mapId === mapId && members.overlaps(other.members);
}

function describeClaim({ file, mapId }: OtherMap, map: PrunedMap): string {
  if (mapId === map.mapId) return `${file} lists it, and has the same id: give each map its own.`;
  return `${file} lists it: "cloudctl adopt --from-map ${map.mapId}" moves it to that map.`;
}

/** A profile that names the wrong provider would otherwise drop all of its machines. */
export function describeNamesake({ target }: Unlisted, members: MapMembers): string | undefined {
  const listed = members.named(target.name);
  return (
    listed &&
    `The map lists the name, but at provider "${listed.provider}". If the one at ` +
      `"${target.provider}" is to go, use "cloudctl -d ${target.provider}:NAME".`
  );
}

export function describeEmptyIncludes(files: string[] = []): string | undefined {
  if (files.length === 0) return undefined;
  return (
    `The map includes ${someOf(files)}, which ${files.length === 1 ? 'is' : 'are'} empty, so it ` +
    'may have lost machines by accident. Restore the text. If nothing is meant to be there, ' +
    'remove the include, or write "PROFILE: []" in an included map.'
  );
}

/** A map that cannot be read cannot say that it wants a machine. */
export function describeUnreadable(toDestroy: Unlisted[], held: OtherMap[]): string | undefined {
  for (const { file, fault } of held) {
    const names = toDestroy.map(({ target }) => target.name).filter((name) => fault?.mayList(name));
    if (!fault || names.length === 0) continue;
    return (
      `${file} may list ${someOf(names)}, and cannot be read (${fault.problem}). ` +
      'Fix it, or move it out of the folder of maps.'
    );
  }
  return undefined;
}

/** `toDestroy` are the machines with the map's id that would be destroyed. */
export function describeCopy(
  toDestroy: Unlisted[],
  { mapId, members }: PrunedMap,
): string | undefined {
  if (toDestroy.length === 0 || members.countMachinesOf(mapId) > 0) return undefined;
  return (
    `The map lists none of the machines that are marked with its id, "${mapId}": ` +
    `${someTargets(toDestroy)}. If it began as a copy of another map, ` +
    'give it an id of its own. If they are its own, destroy them with "cloudctl -d".'
  );
}

/** `kept` counts the machines with the map's id that it still lists. */
export function describeLargePrune(strays: Unlisted[], kept: number): string | undefined {
  const total = strays.length + kept;
  const limit = Math.max(UNCONFIRMED_LIMIT.machines, Math.floor(total / UNCONFIRMED_LIMIT.share));
  if (strays.length <= limit) return undefined;
  return (
    `The prune destroys ${strays.length} of the map's ${total} machines: ` +
    `${someTargets(strays)}. With nobody to confirm it, the limit is ` +
    `${limit}, unless --max-destroy ${strays.length} is given.`
  );
}
