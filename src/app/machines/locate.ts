import type { Configuration } from '../../config/configuration.ts';
import type { Provider } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { distinctAccounts, Redactor, type Clouds, type SecretSource } from '../../engine/index.ts';
import { listMachines } from './query.ts';
import { nodeView } from '../api/run.ts';
import { withoutConfidential } from '../../events/confidential.ts';
import { isAtPlace } from '../../plan/identity.ts';
import { Problem } from '../../server/problem.ts';

export interface Sighting {
  machine: Machine;
  /** The alias of its profile if that reaches it, or else the first one that does. */
  provider: Provider;
  /** Every alias that reaches it. */
  providers: string[];
}

export interface Place {
  provider?: string;
  /** Or an id, for machines that share a name and a location. */
  location?: string;
}

/** All of them when no alias is given. */
export function providersFor({ providers }: Configuration, alias?: string): Provider[] {
  if (alias === undefined) return providers;
  const named = providers.filter((one) =>
    [one.alias, `${one.alias}:${one.driver}`].includes(alias),
  );
  if (named.length === 0) throw new Problem(404, `No usable provider is named "${alias}".`);
  return named;
}

export function problemsView(listings: { provider: Provider; problems: string[] }[]) {
  return listings.flatMap(({ provider: { alias, driver }, problems }) =>
    problems.map((message) => ({ provider: alias, driver, message })),
  );
}

/** Each machine once, however many aliases point at its account. */
export async function sightMachines(clouds: Clouds, { provider: alias, location }: Place) {
  const { configuration } = clouds;
  const chosen = providersFor(configuration, alias);
  const listings = await listMachines(clouds, chosen);

  const ownAliases = new Map<string, string | undefined>();
  const aliasOf = (profile: string) => {
    if (!ownAliases.has(profile)) {
      ownAliases.set(profile, configuration.describeProfile(profile)?.provider.alias);
    }
    return ownAliases.get(profile);
  };

  const sightings = distinctAccounts(chosen).flatMap((first): Sighting[] => {
    const peers = chosen.filter(({ account }) => account === first.account);
    const providers = peers.map((peer) => peer.alias);
    const machines = listings.find(({ provider }) => provider === first)?.machines ?? [];
    return machines
      .filter((machine) => location === undefined || isAtPlace(machine, location))
      .map((machine) => {
        const own = machine.profile && aliasOf(machine.profile);
        return { machine, provider: peers.find((peer) => peer.alias === own) ?? first, providers };
      });
  });
  sightings.sort((a, b) => a.machine.name.localeCompare(b.machine.name, 'en'));
  return { sightings, problems: problemsView(listings) };
}

/** Every metadata value is hidden: nobody can tell which of them a map or a person meant as secret. */
export function sightingView({ machine, provider, providers }: Sighting, files: SecretSource) {
  const extra = withoutConfidential(new Redactor(files).machine(machine).extra);
  return {
    ...nodeView({ ...machine, extra }),
    provider: provider.alias,
    driver: provider.driver,
    providers,
  };
}
