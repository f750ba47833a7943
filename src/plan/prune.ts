/** A map's id can outlive the truth: a map is copied with it, or a machine moves to another map. */
import type { Roster, Unlisted } from './removal.ts';
import { gathered, type Remark } from './wording.ts';

interface PrunedMap {
  mapId: string;
  roster: Roster;
}

/** A map of the configuration directory. */
export interface OtherMap {
  file: string;
  mapId?: string;
  roster: Roster;
}

/** Of the machines that bear the map's id and that it does not list, those that nobody wants. */
export function spareWanted(dropped: Unlisted[], map: PrunedMap, held: OtherMap[]) {
  const editions = held.filter((other) => isEditionOf(map, other));
  const others = held.filter((other) => !editions.includes(other));

  const strays: Unlisted[] = [];
  const remarks: Remark[] = [];
  for (const one of dropped) {
    const { name } = one.target;
    const listsIt = ({ roster }: OtherMap) => roster.lists(one);
    const claimant = others.find(listsIt);
    const objection = claimant ? describeClaim(claimant, map) : describeNamesake(one, map);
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

  const mayBeCopy = strays.length > 0 && !map.roster.hasMachineOf(map.mapId);
  return { strays, warnings: [...gathered(remarks), ...(mayBeCopy ? [describeCopy(map)] : [])] };
}

/** An older or a newer text of the same map, as when an edited one is posted to a daemon. */
function isEditionOf({ mapId, roster }: PrunedMap, other: OtherMap): boolean {
  return other.mapId === mapId && roster.overlaps(other.roster);
}

function describeClaim({ file, mapId }: OtherMap, map: PrunedMap): string {
  if (mapId === map.mapId) return `${file} lists it, and has the same id: give each map its own.`;
  return `${file} lists it: "cloudctl adopt --from-map ${map.mapId}" moves it to that map.`;
}

/** A profile that names the wrong provider would otherwise drop all of its machines. */
function describeNamesake({ target }: Unlisted, { roster }: PrunedMap): string | undefined {
  const listed = roster.named(target.name);
  return (
    listed &&
    `The map lists the name, but at provider "${listed.provider}". If the one at ` +
      `"${target.provider}" is to go, use "cloudctl -d ID/NAME".`
  );
}

const describeCopy = ({ mapId }: PrunedMap): string =>
  `The map lists none of the machines that are marked with its id, "${mapId}". ` +
  'If it began as a copy of another map, give it an id of its own before you prune.';
