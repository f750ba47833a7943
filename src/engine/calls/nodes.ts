import type { Provider } from '../../config/spec.ts';
import type { Machine } from '../../drivers/driver.ts';
import { DriverError } from '../../drivers/errors.ts';
import type { Target } from '../../plan/plan.ts';
import { accessOf, type Clouds } from '../clouds/clouds.ts';
import { listAccount } from '../clouds/listing.ts';
import { fullNode, shortNode } from '../salt-results.ts';

export type NodeForm = 'short' | 'full' | 'select';

export const NODE_LISTS = new Map<string, NodeForm>([
  ['list_nodes', 'short'],
  ['list_nodes_full', 'full'],
  ['list_nodes_select', 'select'],
]);

/** Machines that share a name are told apart as NAME@LOCATION. */
export async function listNodes(clouds: Clouds, provider: Provider, name: string) {
  const form = NODE_LISTS.get(name);
  const { machines, problem } = await listAccount(clouds, accessOf(provider), { images: true });
  if (problem) throw new DriverError('transient', problem);

  const twins = repeatedNames(machines);
  const shown = form === 'short' ? machines : await inDetail(clouds, accessOf(provider), machines);
  const nodeOf = (machine: Machine) => {
    if (form === 'short') return shortNode(machine);
    return form === 'full' ? fullNode(machine) : selectFields(clouds, fullNode(machine));
  };
  return Object.fromEntries(
    shown.map((one) => [
      twins.has(one.name) ? `${one.name}@${one.location}` : one.name,
      nodeOf(one),
    ]),
  );
}

export async function showInstance(clouds: Clouds, target: Target, machine: Machine) {
  const [detailed = machine] = await inDetail(clouds, target, [machine]);
  return fullNode(detailed);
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

/** The fields of a full node that `query.selection` names. */
export function selectFields({ configuration }: Clouds, node: Record<string, unknown>) {
  const selection = configuration.main.querySelection ?? [];
  return Object.fromEntries(Object.entries(node).filter(([key]) => selection.includes(key)));
}

export function repeatedNames(machines: Machine[]): Set<string> {
  const seen = new Set<string>();
  const repeated = new Set<string>();
  for (const { name } of machines) (seen.has(name) ? repeated : seen).add(name);
  return repeated;
}
