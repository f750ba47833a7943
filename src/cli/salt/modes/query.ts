import { groupBy } from '../../../base/collections.ts';
import {
  byProvider,
  type ResultEntry,
  selectFields,
  shortNode,
  fullNode,
} from '../../../app/api/salt-results.ts';
import type { ListedNode, ProviderListing } from '../../../app/providers.ts';
import { placeAmong } from '../../../plan/identity.ts';
import { badInput, EXIT } from '../../exit.ts';
import { someNames } from '../../render/progress/wording.ts';
import { sayError, sayWarning } from '../../streams.ts';
import type { Invocation } from '../invocation.ts';

type NodeOf = (machine: ListedNode) => unknown;

export async function query(invocation: Invocation): Promise<number> {
  const { service, flags, output } = invocation;
  const nodeOf = chooseFields(invocation);
  const listings = await service.list({ ...flags, isDetailed: !flags.query });
  await output.result(byProvider(listings.flatMap((listing) => entriesOf(listing, nodeOf))));
  const problems = listings.flatMap((listing) => [...listing.problems, ...unreachableIn(listing)]);
  for (const problem of problems) sayError(problem);
  return problems.length > 0 ? EXIT.failed : EXIT.done;
}

/** Gives one sentence for each reason, however many of the machines shown it holds for. */
function unreachableIn({ provider, machines, wanted }: ProviderListing): string[] {
  const shown = wanted && new Set(wanted);
  const lost = machines.filter(({ name, unknown }) => unknown.state && (shown?.has(name) ?? true));
  return Array.from(
    groupBy(lost, ({ unknown }) => unknown.state ?? ''),
    ([reason, group]) => {
      const names = someNames(group.map(({ name }) => name));
      return `${provider}: the state of ${names} is unknown. ${reason}`;
    },
  );
}

function chooseFields({ flags, configuration }: Invocation): NodeOf {
  if (flags.query) return shortNode;
  if (flags.fullQuery) return fullNode;

  const selection = configuration.main.querySelection;
  if (!selection?.length) {
    throw badInput(
      '-S needs a list of fields in the main file, as in "query.selection: [id, state]".',
    );
  }
  return (machine) => selectFields(fullNode(machine), selection);
}

function entriesOf(listing: ProviderListing, nodeOf: NodeOf): ResultEntry[] {
  const { provider, driver, machines, problems, wanted } = listing;
  const shown = machines.filter(
    ({ listed_under: alias = provider }) => wanted ?? alias === provider,
  );
  const byName = groupBy(shown, ({ name }) => name);
  const names = wanted ?? [...byName.keys()].sort();
  const entry = (name: string, value: unknown) => ({ provider, driver, name, value });

  return names.flatMap((name) => {
    const found = byName.get(name);
    if (!found) return entry(name, problems.length > 0 ? 'Unknown' : 'Absent');
    if (found.length === 1) return found.map((machine) => entry(name, nodeOf(machine)));

    const locations = [...new Set(found.map(({ location }) => location))].join(', ');
    sayWarning(`${provider}: ${found.length} machines are named ${name}, in ${locations}.`);
    return found.map((machine) => entry(`${name}@${placeAmong(machine, found)}`, nodeOf(machine)));
  });
}
