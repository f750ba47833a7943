/** Finding the machines that a map does not list, and the reasons not to destroy them. */
import type { Configuration } from '../../config/configuration.ts';
import type { Selection } from '../../config/model/selection.ts';
import { hasErrors } from '../../base/diagnostic.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Knowledge } from '../../plan/knowledge.ts';
import {
  describeCopy,
  describeEmptyIncludes,
  describeLargePrune,
  describeNamesake,
  describeUnreadable,
  spareWanted,
  type OtherMap,
} from '../../plan/prune.ts';
import { isOfMap, MapMembers, type Unlisted } from '../../plan/removal.ts';
import { unseenProviders } from '../../plan/targets.ts';
import { gathered, someTargets, type Remark } from '../../base/wording.ts';
import { accessOf, distinctAccounts } from '../cloud/clouds.ts';
import { RefusedError } from '../../base/refused.ts';
import type { ClaimantOf } from './claims.ts';

export type MapFacts = Pick<
  Selection,
  'specs' | 'mapId' | 'isWholeMap' | 'emptyIncludes' | 'diagnostics'
>;

/** Returns the map's id if the selection has every machine of the map, and otherwise undefined. */
export function idOfWholeMap({ isWholeMap, mapId, diagnostics }: MapFacts): string | undefined {
  return isWholeMap && !hasErrors(diagnostics) ? mapId : undefined;
}

export function checkPrunable(selection: MapFacts, configuration: Configuration): void {
  const aliases = unseenProviders(configuration)
    .map((alias) => `"${alias}"`)
    .join(', ');
  const rules: [isBroken: boolean, message: string][] = [
    [hasErrors(selection.diagnostics), '--prune cannot tell what a map with errors lists.'],
    [
      selection.mapId === undefined,
      '--prune knows the machines of a map by its id. Give the map a line "# cloudctl-map: ID", ' +
        'or use --map-id. "cloudctl adopt" then marks the machines that exist.',
    ],
    [
      aliases !== '',
      `--prune must see every provider, and cannot use ${aliases}. Fix or remove that entry.`,
    ],
  ];
  const message = rules.find(([isBroken]) => isBroken)?.[1];
  if (message) throw new RefusedError('request', message);
}

export interface Strays {
  strays: Unlisted[];
  /** These sentences say which providers could not be listed in full. */
  gaps: string[];
  /** The marks of these unlisted machines cannot be read, so any of them may be the map's. */
  unread: Unlisted[];
  /** This says why the files cannot be trusted to want the unlisted machines gone. */
  doubt?: string;
  /** The map has no machine in common with those that bear its id. */
  mayBeCopy?: boolean;
  /** This says why the unlisted machines are too many to destroy with nobody to confirm it. */
  excess?: string;
  warnings: string[];
}

/** Only a declared map has `spared`, which takes the held maps into account already. */
export function findStrays(
  selection: MapFacts,
  configuration: Configuration,
  knowledge: Knowledge,
  { claimantOf, spared }: { claimantOf: ClaimantOf; spared?: Set<Machine> },
): Strays {
  const mapId = idOfWholeMap(selection);
  if (mapId === undefined) return { strays: [], gaps: [], unread: [], warnings: [] };
  const members = new MapMembers(selection.specs, knowledge);
  const gaps = unseenProviders(configuration).map((alias) => `Provider "${alias}" cannot be used.`);

  const passedOver: string[] = [];
  const unlisted = distinctAccounts(configuration.providers).flatMap((provider) => {
    const listing = knowledge.listings.get(provider.account);
    if (!listing) throw new Error(`Provider "${provider.alias}" was not listed.`);
    const isUnneeded = listing.isUntried && !uses(selection.specs, provider.account);
    if (listing.problem) (isUnneeded ? passedOver : gaps).push(listing.problem);
    return members.unlistedIn(accessOf(provider), listing);
  });
  const unread = unlisted.filter(({ found }) => found.unreachable);
  const dropped = unlisted.filter(
    ({ found }) => !found.unreachable && isOfMap(found, mapId) && !spared?.has(found),
  );
  const empty = describeEmptyIncludes(selection.emptyIncludes);
  if (dropped.length === 0) return { strays: [], gaps, unread, doubt: empty, warnings: passedOver };

  const held = spared ? [] : readOtherMaps(configuration, knowledge);
  const unclaimed = spareClaimed(dropped, claimantOf);
  const { strays, warnings } = spareWanted(unclaimed.strays, { mapId, members }, held);
  const copy = describeCopy(strays, { mapId, members });
  return {
    strays,
    gaps,
    unread,
    warnings: [...passedOver, ...unclaimed.warnings, ...warnings],
    doubt: empty ?? copy ?? describeUnreadable(strays, held),
    mayBeCopy: copy !== undefined,
    excess: describeLargePrune(strays, members.countMachinesOf(mapId)),
  };
}

/** Refuses a prune that would rest on a guess. */
export function refuseUncertain({ gaps, doubt }: Strays): void {
  if (gaps.length > 0) {
    throw new RefusedError('cloud', `--prune must see every machine. ${gaps.join(' ')}`);
  }
  if (doubt) throw new RefusedError('request', `--prune is refused. ${doubt}`);
}

/** Finds what a hard map destroys: every machine that it lacks and no declared map claims. */
export function findUnlisted(
  { specs, mapId, emptyIncludes }: MapFacts,
  configuration: Configuration,
  knowledge: Knowledge,
  claimantOf: ClaimantOf,
): Pick<Strays, 'strays' | 'warnings'> {
  const members = new MapMembers(specs, knowledge);
  const unlisted = distinctAccounts(configuration.providers).flatMap((provider) => {
    const listing = knowledge.listings.get(provider.account);
    if (!listing || listing.problem) {
      throw new RefusedError('cloud', `--hard must see every machine. ${listing?.problem}`);
    }
    return members.unlistedIn(accessOf(provider), listing);
  });

  const unclaimed = spareClaimed(unlisted, claimantOf);
  const strays: Unlisted[] = [];
  const remarks: Remark[] = [];
  for (const one of unclaimed.strays) {
    const namesake = describeNamesake(one, members);
    if (namesake) remarks.push([one.target.name, `Not destroyed. ${namesake}`]);
    else strays.push(one);
  }

  const held = strays.length > 0 ? readOtherMaps(configuration, knowledge) : [];
  const own = strays.filter(({ found }) => mapId !== undefined && isOfMap(found, mapId));
  const doubt =
    describeEmptyIncludes(emptyIncludes) ??
    (mapId === undefined ? undefined : describeCopy(own, { mapId, members })) ??
    describeUnreadable(strays, held) ??
    describeUnusedAccount(strays, specs, configuration);
  if (doubt) throw new RefusedError('request', `--hard is refused. ${doubt}`);

  for (const one of strays) {
    const file = held.find((other) => other.members.lists(one))?.file;
    if (file) remarks.push([one.target.name, `--hard destroys it, although ${file} lists it.`]);
  }
  return { strays, warnings: [...unclaimed.warnings, ...gathered(remarks)] };
}

/** A daemon would only make these machines again, with empty disks. */
function spareClaimed(unlisted: Unlisted[], claimantOf: ClaimantOf) {
  const remarks = unlisted.flatMap(({ found }): Remark[] => {
    const map = claimantOf(found);
    return map ? [[found.name, `Not destroyed. It belongs to the declared map ${map}.`]] : [];
  });
  return {
    strays: unlisted.filter(({ found }) => !claimantOf(found)),
    warnings: gathered(remarks),
  };
}

const uses = (specs: MapFacts['specs'], account: string): boolean =>
  specs.some((spec) => spec.account === account);

/** A map that was written for the other clouds must not empty an account that is still salt-cloud's. */
function describeUnusedAccount(
  strays: Unlisted[],
  specs: MapFacts['specs'],
  configuration: Configuration,
): string | undefined {
  for (const provider of configuration.providers) {
    const { alias, account } = provider;
    if (!configuration.wasSkipped(provider) || uses(specs, account)) continue;
    const theirs = strays.filter(
      ({ target, found }) => target.account === account && !found.managed,
    );
    if (theirs.length === 0) continue;
    return (
      `The map lists no machine of provider "${alias}", and would destroy those there that cloudctl ` +
      `did not make: ${someTargets(theirs)}. List in the map those that are to stay, ` +
      'destroy them with "cloudctl -d", or remove the provider.'
    );
  }
  return undefined;
}

function readOtherMaps(configuration: Configuration, knowledge: Knowledge): OtherMap[] {
  return configuration
    .surveyMaps()
    .map(({ specs, ...map }) => ({ ...map, members: new MapMembers(specs, knowledge) }));
}
