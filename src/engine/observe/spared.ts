/**
 * Nobody chooses a declared map's id, so a map of another store may have the same one. The id alone
 * therefore never lets such a map destroy a machine that it does not list.
 */
import type { Configuration } from '../../config/configuration.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { incarnationOf } from '../../plan/identity.ts';
import type { Knowledge } from '../../plan/knowledge.ts';
import { machineKey } from '../../plan/plan.ts';
import { isOfMap, MapMembers, type Unlisted } from '../../plan/removal.ts';
import type { Store } from '../../store/backend.ts';
import { machineRecords, type MachineRecord } from '../../store/records/ledger.ts';
import { accessOf, distinctAccounts } from '../cloud/clouds.ts';

/** Finds the unlisted machines with the map's id that this store has not made or adopted, or that a held map wants. */
export async function findSpared(
  store: Store,
  configuration: Configuration,
  { mapId, specs }: { mapId: string; specs: MachineSpec[] },
  knowledge: Knowledge,
): Promise<Set<Machine>> {
  const members = new MapMembers(specs, knowledge);
  const unlisted = distinctAccounts(configuration.providers)
    .flatMap((provider) => {
      const listing = knowledge.listings.get(provider.account);
      return listing ? members.unlistedIn(accessOf(provider), listing) : [];
    })
    .filter(({ found }) => isOfMap(found, mapId));
  if (unlisted.length === 0) return new Set();

  const keys = unlisted.map(({ target }) => machineKey(target));
  const records = await machineRecords.getMany(store, keys);
  const isWanted = wantedByHeldMaps(configuration, knowledge);
  const spared = unlisted.filter((one, at) => !tellsOf(records[at], one.found) || isWanted(one));
  return new Set(spared.map(({ found }) => found));
}

/** A name is not enough, since another store may have used it again. */
function tellsOf(record: MachineRecord | undefined, machine: Machine): boolean {
  const ids = [record?.known?.id, record?.replacing?.machine];
  return record?.intent?.purpose === 'make' || ids.includes(incarnationOf(machine));
}

/** Whoever declares a map cannot mend a held one, so a broken one keeps only what it names. */
function wantedByHeldMaps(configuration: Configuration, knowledge: Knowledge) {
  const held = configuration
    .surveyMaps()
    .map(({ specs, fault }) => ({ members: new MapMembers(specs, knowledge), fault }));
  return (one: Unlisted) =>
    held.some(({ members, fault }) => members.lists(one) || fault?.mentions(one.target.name));
}
