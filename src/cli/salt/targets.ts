/** Finds the machines that an action is for. */
import { matchWords } from '../../app/machines/match.ts';
import type { ListedNode, ProviderListing } from '../../app/providers.ts';
import { groupBy } from '../../base/collections.ts';
import { suggest } from '../../base/suggest.ts';
import type { MachineState } from '../../drivers/contract/driver.ts';
import { otherOwnerOf } from '../../plan/destroy.ts';
import { placeAmong } from '../../plan/identity.ts';
import { MachineFinder, type Candidate } from '../../plan/targets.ts';
import { badInput, EXIT, Exit } from '../exit.ts';
import type { Service } from '../service.ts';
import { sayWarning } from '../streams.ts';

export type ActionTarget = Candidate<ListedNode>;

export interface Targets {
  /** Each machine comes with the word that means it. */
  chosen: (ActionTarget & { word: string })[];
  /** These words mean no machine. */
  absent: string[];
  /** These words match none of the machines listed, while a provider could not be asked. */
  unknown: string[];
  /** It says why a word cannot be acted on: it matches several machines, or another map's. */
  refused: Map<string, string>;
  /** These problems kept a provider that matters from being asked. */
  problems: Set<string>;
}

/** These actions go with `-m`. Each is for the machines of the map that are in this state. */
export const STATE_BEFORE = new Map<string, MachineState>([
  ['start', 'stopped'],
  ['stop', 'running'],
  ['reboot', 'running'],
]);

/** These actions drain a machine first. */
export const TAKING_DOWN = ['stop', 'reboot', 'shutdown', 'destroy'];

/** After a failure of these kinds, a command takes no further machine down. */
export const KINDS_THAT_HALT = ['hook', 'not-ready'] as const;

/** Aliases that share an account list the same machines. The first of them stands for all. */
function candidatesIn(listings: ProviderListing[]): ActionTarget[] {
  return [...groupBy(listings, ({ account }) => account).values()].flatMap((peers) => {
    const providers = peers.map(({ provider }) => provider);
    return peers
      .slice(0, 1)
      .flatMap(({ provider, driver, machines }) =>
        machines.map((machine) => ({ provider, driver, providers, machine })),
      );
  });
}

export function findTargets(listings: ProviderListing[], words: string[]): Targets {
  const matched = matchWords(words, {
    machines: candidatesIn(listings),
    providers: listings,
    gaps: listings.flatMap(({ provider, driver, isSkipped, problems }) =>
      problems.map((message) => ({ provider, driver, isSkipped, message })),
    ),
  });
  const targets = noTargets();
  const taken = new Set<ActionTarget>();
  for (const { query, match, ambiguity, gaps } of matched) {
    const { word } = query;
    // A provider whose driver is missing matters only while no other has such a machine.
    const problems = match || ambiguity ? gaps.filter(({ isSkipped }) => !isSkipped) : gaps;
    for (const { message } of problems) targets.problems.add(message);

    if (ambiguity) targets.refused.set(word, ambiguity);
    else if (!match) (problems.length > 0 ? targets.unknown : targets.absent).push(word);
    else if (!taken.has(match)) {
      taken.add(match);
      const home = match.providers.find((alias) => alias === match.machine.listed_under);
      targets.chosen.push({ ...match, provider: query.provider ?? home ?? match.provider, word });
    }
  }
  return targets;
}

/** Finds the machine of a command that takes one, and ends the command if the word means no single one. */
export async function findOnlyTarget(service: Service, word: string): Promise<ActionTarget> {
  const listings = await service.list({ withSkipped: true, addressesOf: [word] });
  const { chosen, unknown, refused, problems } = findTargets(listings, [word]);
  for (const problem of problems) sayWarning(problem);
  if (chosen[0]) return chosen[0];
  if (unknown.length > 0) throw new Exit(EXIT.failed, `Whether ${word} exists is unknown.`);
  const ambiguity = refused.get(word);
  if (ambiguity) throw badInput(`${word}: ${ambiguity}`);
  const names = listings.flatMap(({ machines }) => machines.map(({ name }) => name));
  throw new Exit(EXIT.failed, `No machine is named "${word}".${suggest(word, names)}`);
}

/** As in salt-cloud, a machine of the map that is absent or in another state is passed over. */
export function findMapTargets(
  listings: ProviderListing[],
  state: MachineState | undefined,
): Targets {
  const targets = noTargets();
  for (const listing of listings) {
    for (const problem of listing.problems) targets.problems.add(problem);
    const finder = new MachineFinder(candidatesIn([listing]));
    for (const name of listing.wanted ?? []) {
      const matches = finder.find({ name }).filter(({ machine }) => machine.name === name);
      const [match] = matches;
      if (!match) continue;
      const owner = otherOwnerOf(
        { mapId: match.machine.map_id ?? undefined },
        listing.mapId ?? null,
      );
      const isDue = match.machine.state === state || match.machine.unknown.state !== undefined;
      if (matches.length > 1) targets.refused.set(name, finder.describeAmbiguity(matches));
      else if (!isDue) continue;
      else if (owner === undefined) targets.chosen.push({ ...match, word: name });
      else targets.refused.set(name, `It belongs to the map "${owner}", so it was left alone.`);
    }
  }
  return targets;
}

function noTargets(): Targets {
  return { chosen: [], absent: [], unknown: [], refused: new Map(), problems: new Set() };
}

/** Gives the location or id that parts a machine from its provider's others of that name. */
export function placesAmong(targets: ActionTarget[]): (target: ActionTarget) => string {
  const keyOf = ({ provider, machine }: ActionTarget) => `${provider}/${machine.name}`;
  const namesakes = groupBy(targets, keyOf);
  return (target) => {
    const machines = namesakes.get(keyOf(target))?.map(({ machine }) => machine);
    return placeAmong(target.machine, machines ?? []);
  };
}
