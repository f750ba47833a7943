/** Whether a node has what a guest's config names. What the login may not read is left to the write. */
import { isFailure } from '../../contract/errors.ts';
import { sharedRead } from '../api/waiting.ts';
import { OF_ONE_NODE, type Cluster } from '../cluster.ts';
import {
  DISK_KEY,
  isOn,
  NIC_KEY,
  propertiesOf,
  storageOf,
  volumeOf,
  type GuestConfig,
} from '../guest.ts';
import type { Technology } from '../settings.ts';

const MIB = 1024 ** 2;
const DISK_CONTENT = { qemu: 'images', lxc: 'rootdir' };

export interface NodeStorage {
  storage: string;
  content?: string;
  shared?: unknown;
  active?: unknown;
  avail?: number;
}

const reads = new WeakMap<Cluster, Map<string, () => Promise<unknown>>>();

/**
 * Lists afresh, since the plan may be old; guests that ask at once share a call. Gives null if
 * denied.
 */
function listed<Row>(cluster: Cluster, path: string, params: Record<string, string> = {}) {
  const ofCluster = reads.get(cluster) ?? new Map<string, () => Promise<unknown>>();
  const key = [path, ...Object.values(params)].join(' ');
  const read =
    ofCluster.get(key) ??
    sharedRead(() => cluster.api.list(path, params, OF_ONE_NODE).catch(unlessDenied));
  reads.set(cluster, ofCluster.set(key, read));
  return read() as Promise<Row[] | null>;
}

function unlessDenied(error: unknown): null {
  if (isFailure(error, 'denied')) return null;
  throw error;
}

export function holds(cluster: Cluster, path: string, privilege: string): Promise<boolean> {
  return cluster.api.host.once(
    `holds/${path}/${privilege}`,
    async () => privilege in ((await cluster.rights(path))[path] ?? {}),
  );
}

export const storagesOn = (cluster: Cluster, node: string) =>
  listed<NodeStorage>(cluster, `/nodes/${node}/storage`);

/** A listing leaves out the pools that the login may not audit. */
export const seesPool = (cluster: Cluster, pool: string) =>
  holds(cluster, `/pool/${pool}`, 'Pool.Audit');

export async function absentPool(cluster: Cluster, pool: string | undefined): Promise<string[]> {
  if (!pool || !(await seesPool(cluster, pool))) return [];
  const pools = await listed<{ poolid: string }>(cluster, '/pools');
  const isAbsent = pools?.every(({ poolid }) => poolid !== pool);
  return isAbsent ? [`The cluster has no pool "${pool}".`] : [];
}

/** The listing has SDN's networks too, and only those that the login may use. */
export async function absentBridges(cluster: Cluster, node: string, config: GuestConfig) {
  const cards = Object.entries(config).filter(([key]) => NIC_KEY.test(key));
  const wanted = new Set(cards.flatMap(([, card]) => propertiesOf(card)['bridge'] ?? []));
  if (wanted.size === 0) return [];
  const path = `/nodes/${node}/network`;
  const bridges = await listed<{ iface: string }>(cluster, path, { type: 'any_bridge' });
  return [...wanted]
    .filter((bridge) => bridges?.every(({ iface }) => iface !== bridge))
    .map((bridge) => `Node ${node} has no bridge "${bridge}" that the login may use.`);
}

/** A VM that is larger than its node does not start. A container's size is only a limit. */
export async function excessOfVm(cluster: Cluster, node: string, config: GuestConfig) {
  const nodes = await listed<{ node: string; maxcpu?: number; maxmem?: number }>(cluster, '/nodes');
  const { maxcpu = Infinity, maxmem = Infinity } = nodes?.find((one) => one.node === node) ?? {};
  const cpus = Number(config['cores'] ?? 1) * Number(config['sockets'] ?? 1);
  const memory = Number(propertiesOf(config['memory'], 'current')['current'] ?? 0);
  const excess: string[] = [];
  if (cpus > maxcpu) excess.push(`Node ${node} has ${maxcpu} CPUs, and the VM would have ${cpus}.`);
  if (memory * MIB > maxmem) {
    const total = Math.floor(maxmem / MIB);
    excess.push(`Node ${node} has ${total} MiB of memory, and the VM would have ${memory}.`);
  }
  return excess;
}

/** The storages on which these parameters have a volume made, as `STORAGE:GIB` does. */
export function allocatedOn(parameters: GuestConfig): string[] {
  return Object.entries(parameters)
    .filter(([key]) => DISK_KEY.test(key))
    .flatMap(([, disk]) => /^([\w.-]+):(?:[\d.]+|cloudinit)$/.exec(volumeOf(disk))?.[1] ?? []);
}

export async function unfitStorages(
  cluster: Cluster,
  node: string,
  type: Technology,
  names: string[],
): Promise<string[]> {
  const storages = names.length > 0 ? await storagesOn(cluster, node) : null;
  if (!storages) return [];
  const faults = [...new Set(names)].map(async (name) => {
    const found = storages.find(({ storage }) => storage === name);
    if (!found) return `Node ${node} has no storage "${name}" that the login may use.`;
    const subject = `The storage "${name}" of node ${node}`;
    if (!isOn(found.active ?? 1)) return `${subject} is not active.`;
    if (found.content?.split(',').includes(DISK_CONTENT[type]) === false) {
      return `${subject} takes no disks of ${type} guests.`;
    }
    if (found.avail === 0) return `${subject} is full.`;
    const mayAllocate = await holds(cluster, `/storage/${name}`, 'Datastore.AllocateSpace');
    return mayAllocate ? [] : `The login lacks Datastore.AllocateSpace on /storage/${name}.`;
  });
  return (await Promise.all(faults)).flat();
}

/** The ISO images and the disk images to import that the node lacks. */
export async function absentFiles(cluster: Cluster, node: string, config: GuestConfig) {
  const files = Object.entries(config)
    .filter(([key]) => DISK_KEY.test(key) || key === 'cdrom')
    .flatMap(([, disk]) => [volumeOf(disk), propertiesOf(disk)['import-from'] ?? '']);
  const faults = files.map(async (file) => {
    const content = /^[\w.-]+:(iso|import)\//.exec(file)?.[1];
    if (!content) return [];
    const path = `/nodes/${node}/storage/${storageOf(file)}/content`;
    const present = await listed<{ volid: string }>(cluster, path, { content });
    const isAbsent = present?.every(({ volid }) => volid !== file);
    return isAbsent ? `Node ${node} has no file "${file}".` : [];
  });
  return (await Promise.all(faults)).flat();
}
