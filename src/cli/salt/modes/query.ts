import { byProvider, type ProviderEntry, shortNode } from '../../../engine/salt-results.ts';
import { EXIT } from '../../exit.ts';
import type { Listing } from '../../service.ts';
import { sayError, sayWarning } from '../../streams.ts';
import { groupBy } from '../../text.ts';
import type { Invocation } from '../invocation.ts';

export async function query({ service, flags, output }: Invocation): Promise<number> {
  const listings = await service.list(flags);
  await output.result(byProvider(listings.flatMap(entriesOf)));
  const problems = listings.flatMap((listing) => listing.problems);
  for (const problem of problems) sayError(problem);
  return problems.length > 0 ? EXIT.failed : EXIT.done;
}

function entriesOf({ provider, driver, machines, problems, wanted }: Listing): ProviderEntry[] {
  const byName = groupBy(machines, ({ name }) => name);
  const names = wanted ?? [...byName.keys()].sort();
  const entry = (name: string, value: unknown) => ({ provider, driver, name, value });

  return names.flatMap((name) => {
    const found = byName.get(name);
    if (!found) return entry(name, problems.length > 0 ? 'Unknown' : 'Absent');
    if (found.length === 1) return found.map((machine) => entry(name, shortNode(machine)));

    const locations = found.map(({ location }) => location).join(', ');
    sayWarning(`${provider}: ${found.length} machines are named ${name}, in ${locations}.`);
    return found.map((machine) => entry(`${name}@${machine.location}`, shortNode(machine)));
  });
}
