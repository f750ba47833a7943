/** Finds all that is left of a declared map. */
import { hasErrors } from '../../base/diagnostic.ts';
import { someOf } from '../../base/wording.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Knowledge } from '../../plan/knowledge.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import { isOfMap, MapMembers } from '../../plan/removal.ts';
import { unseenProviders } from '../../plan/targets.ts';
import type { Backend } from '../../store/backend.ts';
import { nameOwners } from '../../store/records/owners.ts';
import { accessOf, distinctAccounts, type Clouds } from '../cloud/clouds.ts';
import { findSpared } from './spared.ts';
import type { MapFacts } from './strays.ts';
import { survey } from './survey.ts';

export type TornDownMap = MapFacts & { mapId: string };

/** `gaps` are sentences that say why more may be left. */
export async function findRemains(backend: Backend, clouds: Clouds, map: TornDownMap) {
  const { mapId } = map;
  const accesses = distinctAccounts(clouds.configuration.providers).map(accessOf);
  // A listing does not show a machine that is being made, or the parts of one that is half gone.
  const owned = [...(await nameOwners.all(backend.store))].filter(([, one]) => one.mapId === mapId);
  const named = owned.flatMap(([key]) =>
    accesses.flatMap((access): Target[] => {
      const name = key.slice(key.lastIndexOf('/') + 1);
      return machineKey({ ...access, name }) === key ? [{ ...access, name }] : [];
    }),
  );
  const mayActOn = (machine: Machine) => isOfMap(machine, mapId);
  const request = { goal: 'destroy', targets: named, alsoList: accesses, mayActOn } as const;
  const knowledge = await survey(backend, clouds, request);
  const spared = await findSpared(backend.store, clouds.configuration, map, knowledge);

  const gaps = unseenProviders(clouds.configuration).map(
    (alias) => `Provider "${alias}" cannot be used.`,
  );
  const nobody = new MapMembers([], knowledge);
  const remains = accesses.flatMap((access): { target: Target; location?: string }[] => {
    const listing = knowledge.listings.get(access.account);
    if (!listing) return [];
    const own = named.filter(({ account }) => account === access.account);
    if (listing.problem && !(listing.isUntried && own.length === 0)) gaps.push(listing.problem);
    const listed = nobody
      .unlistedIn(access, listing)
      .filter(({ found }) => mayActOn(found) && !spared.has(found));
    // A machine that cannot be read shows no id, and one that can has passed to another map.
    const isUnseen = ({ name }: Target) =>
      (listing.machines.get(name) ?? []).every((one) => one.unreachable && !mayActOn(one));
    return [...listed, ...own.filter(isUnseen).map((target) => ({ target }))];
  });
  const names = [...spared].map(({ name }) => name);
  gaps.push(...describeUnknown(map, knowledge, names));
  const told = gaps.map((gap) => `More of the map's machines may be left. ${gap}`);
  return { knowledge, remains, spared: names, gaps: told };
}

/** Where the store knows nothing of a machine, only its mark and the map together tell whose it is. */
function describeUnknown(map: MapFacts, { listings }: Knowledge, spared: string[]): string[] {
  const unread = map.specs.filter(({ account, name }) => listings.get(account)?.unread?.has(name));
  if (unread.length > 0)
    return [`The cloud cannot tell the state of ${someOf(unread.map(({ name }) => name))}.`];
  if (!hasErrors(map.diagnostics)) return [];
  const hasUnread = [...listings.values()].some((listing) => listing.unread?.size);
  if (spared.length === 0 && !hasUnread) return [];
  const names = spared.length > 0 ? someOf(spared) : 'a machine that the cloud cannot read';
  return [`The map has errors, so it may list ${names}. Correct the map.`];
}
