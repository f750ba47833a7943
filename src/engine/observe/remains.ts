/** Finds all that is left of a map, by its id alone. */
import type { Machine } from '../../drivers/contract/driver.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import { isOfMap, MapMembers } from '../../plan/removal.ts';
import { unseenProviders } from '../../plan/targets.ts';
import type { Backend } from '../../store/backend.ts';
import { nameOwners } from '../../store/records/owners.ts';
import { accessOf, distinctAccounts, type Clouds } from '../cloud/clouds.ts';
import { survey } from './survey.ts';

/** `gaps` are sentences that say why more may be left. */
export async function findRemains(backend: Backend, clouds: Clouds, mapId: string) {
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

  const gaps = unseenProviders(clouds.configuration).map(
    (alias) => `Provider "${alias}" cannot be used.`,
  );
  const nobody = new MapMembers([], knowledge);
  const remains = accesses.flatMap((access): { target: Target; location?: string }[] => {
    const listing = knowledge.listings.get(access.account);
    if (!listing) return [];
    const own = named.filter(({ account }) => account === access.account);
    if (listing.problem && !(listing.isUntried && own.length === 0)) gaps.push(listing.problem);
    const listed = nobody.unlistedIn(access, listing).filter(({ found }) => mayActOn(found));
    // A machine that cannot be read shows no id, and one that can has passed to another map.
    const isUnseen = ({ name }: Target) =>
      (listing.machines.get(name) ?? []).every((one) => one.unreachable && !mayActOn(one));
    return [...listed, ...own.filter(isUnseen).map((target) => ({ target }))];
  });
  const told = gaps.map((gap) => `More of the map's machines may be left. ${gap}`);
  return { knowledge, remains, gaps: told };
}
