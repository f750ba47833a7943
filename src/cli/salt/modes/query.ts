import type { MachineSpec, Provider } from '../../../config/spec.ts';
import { drivers } from '../../../drivers/builtin.ts';
import { type ProviderMachines, queryMachines } from '../../../engine/query.ts';
import { byProvider, type ProviderEntry, shortNode } from '../../../engine/salt-results.ts';
import { reportDiagnostics } from '../../diagnostics.ts';
import { EXIT } from '../../exit.ts';
import { sayError, sayWarning } from '../../streams.ts';
import { groupBy } from '../../text.ts';
import { withCloud } from '../../workspace.ts';
import type { Invocation } from '../invocation.ts';

export async function query(invocation: Invocation): Promise<number> {
  const { configuration, flags, machineOptions, output } = invocation;
  const map =
    flags.map === undefined ? undefined : configuration.readMap(flags.map, machineOptions);
  reportDiagnostics(map?.diagnostics ?? configuration.diagnostics('providers'));

  const providers = configuration.providers.filter(
    (provider) => !map || namesUnder(provider, map.specs).length > 0,
  );
  const listings = await withCloud(invocation, (rehearsal) =>
    queryMachines({ configuration, drivers, rehearsal }, providers),
  );

  await output.result(byProvider(listings.flatMap((listing) => entriesOf(listing, map?.specs))));
  for (const { problems } of listings) {
    for (const problem of problems) sayError(problem);
  }
  return listings.some(({ problems }) => problems.length > 0) ? EXIT.failed : EXIT.done;
}

function namesUnder({ alias, driver }: Provider, specs: MachineSpec[]): string[] {
  const own = specs.filter((spec) => spec.provider === alias && spec.driver === driver);
  return own.map(({ name }) => name);
}

function entriesOf(listing: ProviderMachines, specs: MachineSpec[] | undefined): ProviderEntry[] {
  const { provider, machines, problems } = listing;
  const byName = groupBy(machines, ({ name }) => name);
  const names = specs ? namesUnder(provider, specs) : [...byName.keys()].sort();
  const entry = (name: string, value: unknown): ProviderEntry => ({
    provider: provider.alias,
    driver: provider.driver,
    name,
    value,
  });

  return names.flatMap((name) => {
    const found = byName.get(name);
    if (!found) return entry(name, problems.length > 0 ? 'Unknown' : 'Absent');
    if (found.length === 1) return found.map((machine) => entry(name, shortNode(machine)));

    const locations = found.map(({ location }) => location).join(', ');
    sayWarning(`${provider.alias}: ${found.length} machines are named ${name}, in ${locations}.`);
    return found.map((machine) => entry(`${name}@${machine.location}`, shortNode(machine)));
  });
}
