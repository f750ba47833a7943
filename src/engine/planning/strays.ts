/** Finding the machines of a map that it no longer lists. */
import type { Configuration, Selection } from '../../config/configuration.ts';
import { hasErrors } from '../../config/diagnostic.ts';
import type { Knowledge } from '../../plan/knowledge.ts';
import { spareWanted, type OtherMap } from '../../plan/prune.ts';
import { isOfMap, Roster, type Unlisted } from '../../plan/removal.ts';
import { accessOf, distinctAccounts } from '../clouds/clouds.ts';
import { RefusedError } from '../errors.ts';

export type MapFacts = Pick<Selection, 'specs' | 'mapId' | 'isWholeMap' | 'diagnostics'>;

/** Undefined unless a machine that the selection lacks is one that its map lacks. */
export function idOfWholeMap({ isWholeMap, mapId, diagnostics }: MapFacts): string | undefined {
  return isWholeMap && !hasErrors(diagnostics) ? mapId : undefined;
}

export function checkPrunable(selection: MapFacts, { unusableProviders }: Configuration): void {
  const aliases = unusableProviders.map(({ alias }) => `"${alias}"`).join(', ');
  const rules: [isBroken: boolean, message: string][] = [
    [hasErrors(selection.diagnostics), '--prune cannot tell what a map with errors lists.'],
    [!selection.isWholeMap, '--prune takes a whole map, so it cannot be given names.'],
    [
      selection.mapId === undefined,
      '--prune knows the machines of a map by its id. Give the map a line "# cloudctl-map: ID", ' +
        'or use --map-id. "cloudctl adopt" then marks the machines that exist.',
    ],
    [
      aliases !== '',
      `--prune must see every provider, and cannot use ${aliases}. Mend or remove that entry.`,
    ],
  ];
  const message = rules.find(([isBroken]) => isBroken)?.[1];
  if (message) throw new RefusedError('request', message);
}

export interface Strays {
  strays: Unlisted[];
  /** Why there may be more. */
  gaps: string[];
  warnings: string[];
}

export function findStrays(
  selection: MapFacts,
  configuration: Configuration,
  knowledge: Knowledge,
): Strays {
  const mapId = idOfWholeMap(selection);
  if (mapId === undefined) return { strays: [], gaps: [], warnings: [] };
  const roster = new Roster(selection.specs, knowledge);
  // cloudctl has made no machine with a driver that it does not have.
  const gaps = configuration.unusableProviders
    .filter(({ reason, packageFault }) => reason === 'invalid' || packageFault)
    .map(({ alias }) => `Provider "${alias}" cannot be used.`);

  const dropped = distinctAccounts(configuration.providers).flatMap((provider) => {
    const listing = knowledge.listings.get(provider.account);
    if (!listing) throw new Error(`Provider "${provider.alias}" was not listed.`);
    const unlisted = roster.unlistedIn(accessOf(provider), listing);
    const unknown = unlisted.find(({ found }) => found.unreachable)?.found;
    if (listing.problem) gaps.push(listing.problem);
    else if (unknown) gaps.push(`Nothing is known of ${unknown.name}. ${unknown.unreachable}`);
    return unlisted.filter(({ found }) => isOfMap(found, mapId));
  });
  if (dropped.length === 0) return { strays: [], gaps, warnings: [] };
  const held = readHeldMaps(configuration, knowledge);
  return { ...spareWanted(dropped, { mapId, roster }, held), gaps };
}

/** Of a map with errors, the machines that could be read. */
function readHeldMaps(configuration: Configuration, knowledge: Knowledge): OtherMap[] {
  return configuration.listMaps().map(({ file, path }) => {
    const { mapId, specs } = configuration.readMap(path, { flags: { deploy: false } });
    return { file, mapId, roster: new Roster(specs, knowledge) };
  });
}

export function refuseGaps({ gaps }: Strays): void {
  if (gaps.length === 0) return;
  throw new RefusedError('cloud', `--prune must see every machine. ${gaps.join(' ')}`);
}
