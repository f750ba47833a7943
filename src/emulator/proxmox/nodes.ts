import { ClusterError, failure } from './errors.ts';
import { nodeName, verify } from './formats.ts';
import { valuesOf, type ClusterNode, type ClusterWorld } from './world.ts';

export const NODE_CPUS = 64;
export const NODE_MEMORY = 256 * 1024 ** 3;
export const BRIDGES = ['vmbr0', 'vmbr1'];

export const isOnline = (world: ClusterWorld, node: string) => !world.offlineSince.has(node);

/** A node's address lies in a range for benchmarks, which no guest's address comes from. */
export const ipOf = ({ id }: ClusterNode) => `198.18.0.${id}`;

export function addNode(world: ClusterWorld, name: string): void {
  verify({ node: nodeName }, { node: name });
  if (!world.nodes.get(name)) world.nodes.put(name, { name, id: world.count('nodes', 1) });
}

export function hasNode(world: ClusterWorld, name: string): boolean {
  if (world.settings.acceptAny) addNode(world, name);
  return world.nodes.get(name) !== undefined;
}

/** Throws what the answering node says when it cannot forward a call. */
export function reach(world: ClusterWorld, node: string): void {
  if (!hasNode(world, node)) {
    throw failure(
      `hostname lookup '${node}' failed - failed to get address info for: ${node}: Name or service not known`,
    );
  }
  if (!isOnline(world, node)) throw new ClusterError(595, 'No route to host');
}

export function isQuorate(world: ClusterWorld): boolean {
  const nodes = valuesOf(world.nodes);
  const online = nodes.filter(({ name }) => isOnline(world, name));
  return world.settings.quorum && online.length > nodes.length / 2;
}

export function checkQuorum(world: ClusterWorld): void {
  if (!isQuorate(world)) throw failure('cluster not ready - no quorum?');
}

export function noteOfflineNodes(world: ClusterWorld): void {
  const { offlineNodes } = world.settings;
  for (const node of world.offlineSince.keys()) {
    if (!offlineNodes.includes(node)) world.offlineSince.delete(node);
  }
  for (const node of offlineNodes) {
    if (isOnline(world, node)) world.offlineSince.set(node, world.now);
  }
}

export function checkPool(world: ClusterWorld, pool: string | undefined): void {
  if (pool === undefined || world.pools.get(pool)) return;
  if (!world.settings.acceptAny) throw failure(`pool '${pool}' does not exist`);
  world.pools.put(pool, true);
}
