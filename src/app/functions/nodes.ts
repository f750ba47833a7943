import type { Provider } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import { labelsAmong } from '../../plan/identity.ts';
import type { Target } from '../../plan/plan.ts';
import { accessOf, listAccount, type Clouds } from '../../engine/index.ts';
import { selectFields, shortNode, shownNode } from '../api/salt-results.ts';

export type NodeForm = 'short' | 'full' | 'select';

export const NODE_LISTS = new Map<string, NodeForm>([
  ['list_nodes', 'short'],
  ['list_nodes_full', 'full'],
  ['list_nodes_select', 'select'],
]);

export async function listNodes(clouds: Clouds, provider: Provider, name: string) {
  const form = NODE_LISTS.get(name);
  const { machines, problem } = await listAccount(clouds, accessOf(provider), { images: true });
  if (problem) throw new DriverError('transient', problem);

  const labelOf = labelsAmong(machines);
  const shown = form === 'short' ? machines : await inDetail(clouds, accessOf(provider), machines);
  const { configuration } = clouds;
  const nodeOf = (machine: Machine) => {
    if (form === 'short') return shortNode(machine);
    const node = shownNode(machine, configuration);
    return form === 'full' ? node : selectFields(node, configuration.main.querySelection);
  };
  return Object.fromEntries(shown.map((one) => [labelOf(one), nodeOf(one)]));
}

export async function showInstance(clouds: Clouds, target: Target, machine: Machine) {
  const [detailed = machine] = await inDetail(clouds, target, [machine]);
  return shownNode(detailed, clouds.configuration);
}

/** The machines with all of their `extra`, for a full listing. */
export async function inDetail(
  clouds: Clouds,
  access: Omit<Target, 'name'>,
  machines: Machine[],
): Promise<Machine[]> {
  if (machines.length === 0) return machines;
  const driver = await clouds.driverFor(access);
  return driver.detail?.(machines) ?? machines;
}
