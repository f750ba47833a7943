import { RefusedError } from '../../base/refused.ts';
import type { Provider } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { ArgumentError } from '../../drivers/contract/functions.ts';
import { optional, TEXT } from '../../drivers/kit/parameters.ts';
import { labelsAmong } from '../../plan/identity.ts';
import type { Target } from '../../plan/plan.ts';
import { accessOf, listAccount, type Clouds } from '../../engine/index.ts';
import { nodeView } from '../api/run.ts';
import { byProvider, fullNode, selectFields, shortNode } from '../api/salt-results.ts';
import { Homes } from '../../plan/homes.ts';
import { findOne, locatedNode, problemsView, type LocatedMachine } from '../machines/locate.ts';
import { inDetail, listMachines, redactedNode } from '../machines/query.ts';

export type NodeForm = 'min' | 'short' | 'full' | 'select';

export const NODE_LISTS = new Map<string, NodeForm>([
  ['list_nodes', 'short'],
  ['list_nodes_min', 'min'],
  ['list_nodes_full', 'full'],
  ['list_nodes_select', 'select'],
]);

export const SHOW_INSTANCE = {
  parameters: { name: optional(TEXT), instance_id: optional(TEXT) },
  check(args: Record<string, unknown>): void {
    if (Object.keys(args).length !== 1)
      throw new ArgumentError('Give one of name and instance_id.');
  },
};

const isBrief = (form: NodeForm): boolean => form === 'min' || form === 'short';

function briefNode(machine: Machine, form: NodeForm) {
  const node = shortNode(nodeView(machine));
  return form === 'min' ? { state: node['state'], id: node['id'] } : node;
}

export async function listNodes(clouds: Clouds, provider: Provider, form: NodeForm) {
  const { machines: all, problem } = await listAccount(clouds, accessOf(provider), {
    images: true,
    needsAddresses: () => true,
  });
  if (problem) throw new DriverError('transient', problem);

  const { configuration } = clouds;
  const machines = new Homes(configuration).shownUnder(provider, all, { alone: true });
  const labelOf = labelsAmong(machines);
  const shown = isBrief(form) ? machines : await inDetail(clouds, accessOf(provider), machines);
  const nodeOf = (machine: Machine) => {
    if (isBrief(form)) return briefNode(machine, form);
    const node = fullNode(redactedNode(machine, configuration));
    return form === 'full' ? node : selectFields(node, configuration.main.querySelection);
  };
  return Object.fromEntries(shown.map((one) => [labelOf(one), nodeOf(one)]));
}

export async function showInstance(clouds: Clouds, target: Target, machine: Machine) {
  const [detailed = machine] = await inDetail(clouds, target, [machine]);
  return fullNode(redactedNode(detailed, clouds.configuration));
}

/** Lists machines for salt-api, with the same things hidden as under /v1/machines. */
export async function queryNodes(clouds: Clouds, form: NodeForm, only?: Provider[]) {
  const { main, providers } = clouds.configuration;
  if (form === 'select' && !main.querySelection?.length) {
    throw new RefusedError('request', `The daemon's main file has no "query.selection".`);
  }
  const listings = await listMachines(clouds, only ?? providers);
  // salt-cloud's shapes cannot say "unknown", and an absent machine must not be claimed.
  const problems = problemsView(listings);
  if (problems[0]) throw new RefusedError('cloud', problems[0].message, { problems });

  const nodeOf = (machine: Machine) => {
    if (isBrief(form)) return briefNode(machine, form);
    const node = fullNode(locatedNode({ machine, clouds }));
    return form === 'full' ? node : selectFields(node, main.querySelection);
  };
  const homes = new Homes(clouds.configuration);
  const entries = listings.map(async ({ provider, machines: all }) => {
    const listed = homes.shownUnder(provider, all, { alone: only !== undefined });
    const machines = isBrief(form) ? listed : await inDetail(clouds, accessOf(provider), listed);
    const labelOf = labelsAmong(machines);
    const { alias, driver } = provider;
    return machines.map((one) => ({
      provider: alias,
      driver,
      name: labelOf(one),
      value: nodeOf(one),
    }));
  });
  return byProvider((await Promise.all(entries)).flat());
}

/** Gives the answer of the function `show_instance`, which takes a name or an id. */
export async function findNode(clouds: Clouds, { alias, driver }: Provider, word: string) {
  return queryNode(await findOne(clouds, word, { provider: `${alias}:${driver}` }));
}

/** Gives salt-api's answer to `show_instance`. */
export async function queryNode({ machine, provider, clouds }: LocatedMachine) {
  const [detailed = machine] = await inDetail(clouds, accessOf(provider), [machine]);
  return fullNode(locatedNode({ machine: detailed, clouds }));
}
