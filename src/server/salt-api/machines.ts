import type { Provider } from '../../config/spec.ts';
import type { Machine, PowerAction } from '../../drivers/driver.ts';
import type { Clouds } from '../../engine/clouds/clouds.ts';
import { listMachines } from '../../engine/query.ts';
import { byProvider, fullNode, shortNode, type ProviderEntry } from '../../engine/salt-results.ts';
import type { ServerContext } from '../context.ts';
import { problemsView, sightingView, takeInventory, type Sighting } from '../inventory.ts';
import { actOnMachine } from '../power.ts';
import { Problem } from '../problem.ts';
import type { Caller } from '../tokens.ts';

export interface Asker {
  context: ServerContext;
  caller: Caller;
}

type MachineAction = PowerAction | 'show_instance';

export function isMachineAction(name: string): name is MachineAction {
  return ['start', 'stop', 'reboot', 'show_instance'].includes(name);
}

/** salt-cloud lists the leftover names of an action twice. */
export function notFound(names: string[], found: ReadonlySet<string>) {
  const missing = names.filter((name) => !found.has(name));
  return missing.length > 0 ? { 'Not Actioned/Not Running': missing, 'Not Found': missing } : {};
}

export async function query({ context }: Asker, form: 'short' | 'full') {
  const clouds = context.engine.openClouds();
  const listings = await listMachines(clouds, clouds.configuration.providers);
  refusePartial(problemsView(listings));

  const secrets = clouds.configuration.listSecrets();
  const entries = listings.flatMap(({ provider, machines }) => {
    const twins = repeatedNames(machines);
    return machines.map((machine) => {
      const name = twins.has(machine.name) ? `${machine.name}@${machine.location}` : machine.name;
      const sighting = { machine, provider, providers: [] };
      const node = form === 'short' ? shortNode(machine) : shownNode(sighting, secrets);
      return entryOf(provider, name, node);
    });
  });
  return byProvider(entries);
}

/** Acts on one machine after another, as salt-cloud does. */
export async function act(asker: Asker, action: MachineAction, names: string[]) {
  const clouds = asker.context.engine.openClouds();
  const { sightings, problems } = await takeInventory(clouds, {});
  refusePartial(problems);
  const wanted = new Set(names);
  const chosen = sightings.filter(({ machine }) => wanted.has(machine.name));
  const [twin] = repeatedNames(chosen.map(({ machine }) => machine));
  if (twin !== undefined) {
    throw new Problem(409, `Several machines are named ${twin}. Choose one under /v1/machines.`);
  }

  const secrets = clouds.configuration.listSecrets();
  const entries: ProviderEntry[] = [];
  for (const sighting of chosen) {
    const value =
      action === 'show_instance'
        ? shownNode(sighting, secrets)
        : await power(asker, clouds, action, sighting);
    entries.push(entryOf(sighting.provider, sighting.machine.name, value));
  }
  return { ...byProvider(entries), ...notFound(names, new Set(entries.map(({ name }) => name))) };
}

async function power(
  { context, caller }: Asker,
  clouds: Clouds,
  action: PowerAction,
  sighting: Sighting,
): Promise<true | { Error: string }> {
  if (context.stopping.aborted) return { Error: 'The daemon is stopping.' };
  const outcome = await actOnMachine(context, clouds, { action, sighting, caller });
  return 'failure' in outcome ? { Error: outcome.failure.message } : true;
}

/** salt-cloud's shapes cannot say "unknown", and an absent machine must not be claimed. */
function refusePartial(problems: { message: string }[]): void {
  if (problems[0]) throw new Problem(502, problems[0].message, { problems });
}

/** The full node, with the same things hidden as under /v1/machines. */
function shownNode(sighting: Sighting, secrets: string[]) {
  return { ...fullNode(sighting.machine), extra: sightingView(sighting, secrets).extra };
}

function entryOf({ alias, driver }: Provider, name: string, value: unknown): ProviderEntry {
  return { provider: alias, driver, name, value };
}

function repeatedNames(machines: Machine[]): Set<string> {
  const seen = new Set<string>();
  const repeated = new Set<string>();
  for (const { name } of machines) (seen.has(name) ? repeated : seen).add(name);
  return repeated;
}
