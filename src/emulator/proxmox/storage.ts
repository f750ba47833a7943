import { demand, holds } from './access.ts';
import { bytesOf, GIB, ownDrivesOf } from './drives.ts';
import { failure } from './errors.ts';
import { storageId, verify } from './formats.ts';
import { valuesOf, type ClusterCall, type ClusterStorage, type ClusterWorld } from './world.ts';

const CAPACITY = 4096 * GIB;
const ANY_CONTENT = ['images', 'rootdir', 'vztmpl', 'iso', 'snippets', 'import'];

/** Stands for a storage of which only the name is known, so it refuses nothing. */
export function assumeStorage(world: ClusterWorld, name: string): void {
  verify({ storage: storageId }, { storage: name });
  if (world.storages.get(name)) return;
  world.storages.put(name, { name, type: 'nfs', shared: true, content: ANY_CONTENT });
}

export function storageNamed(world: ClusterWorld, name: string): ClusterStorage {
  if (world.settings.acceptAny) assumeStorage(world, name);
  const storage = world.storages.get(name);
  if (!storage) throw failure(`storage '${name}' does not exist`);
  return storage;
}

/** Throws unless the caller may put a guest's disk on the storage. */
export function checkAllocation(
  world: ClusterWorld,
  call: ClusterCall,
  name: string,
  type: string,
): void {
  demand(world, call, `/storage/${name}`, 'Datastore.AllocateSpace');
  const [content, what] =
    type === 'qemu' ? ['images', 'vm images'] : ['rootdir', 'container directories'];
  if (!storageNamed(world, name).content.includes(content)) {
    throw failure(`storage '${name}' does not support ${what}`);
  }
}

function isFull({ settings }: ClusterWorld, node: string, storage: string): boolean {
  return [node, storage, `${node}/${storage}`].some((place) => settings.outOfSpace.includes(place));
}

export function checkSpace(world: ClusterWorld, node: string, storage: string): void {
  if (isFull(world, node, storage)) {
    throw failure(`unable to create image on storage '${storage}': No space left on device`);
  }
}

export function checkVolume(world: ClusterWorld, node: string, volid: string): void {
  storageNamed(world, volid.replace(/:.*/, ''));
  const volume = world.volumes.get(volid);
  const exists = volume && (volume.nodes?.includes(node) ?? true);
  if (!exists && !world.settings.acceptAny) throw failure(`volume '${volid}' does not exist`);
}

export function visibleStorages(world: ClusterWorld, { caller }: ClusterCall): ClusterStorage[] {
  return valuesOf(world.storages).filter(({ name }) =>
    ['Datastore.Audit', 'Datastore.AllocateSpace'].some((privilege) =>
      holds(world, caller, `/storage/${name}`, privilege),
    ),
  );
}

export function describeStorage(world: ClusterWorld, node: string, storage: ClusterStorage) {
  const used = isFull(world, node, storage.name) ? CAPACITY : 0;
  return {
    storage: storage.name,
    type: storage.type,
    content: storage.content.join(','),
    shared: Number(storage.shared),
    enabled: 1,
    active: 1,
    total: CAPACITY,
    used,
    avail: CAPACITY - used,
  };
}

export function listStorages(world: ClusterWorld, call: ClusterCall) {
  const { content, storage } = call.parameters;
  return visibleStorages(world, call)
    .filter((found) => !content || found.content.includes(content))
    .filter((found) => !storage || found.name === storage)
    .map((found) => describeStorage(world, call.node, found));
}

export function listContent(world: ClusterWorld, call: ClusterCall) {
  const { name, shared } = storageNamed(world, call.path.storage ?? '');
  if (!visibleStorages(world, call).some((storage) => storage.name === name)) {
    demand(world, call, `/storage/${name}`, 'Datastore.Audit');
  }
  const files = [...world.volumes.scan({ prefix: `${name}:` })]
    .filter(([, { nodes }]) => nodes?.includes(call.node) ?? true)
    .map(([volid]) => describeFile(volid));
  const disks = valuesOf(world.guests)
    .filter((guest) => shared || guest.node === call.node)
    .flatMap(({ vmid, type, config }) =>
      ownDrivesOf(config)
        .filter((drive) => drive.storage === name)
        .map(({ volume, options }) => ({
          volid: `${name}:${volume}`,
          content: type === 'qemu' ? 'images' : 'rootdir',
          format: 'raw',
          size: bytesOf(options.size),
          vmid,
        })),
    );
  const { content, vmid } = call.parameters;
  const volumes = vmid ? disks.filter((disk) => disk.vmid === Number(vmid)) : [...files, ...disks];
  return volumes.filter((volume) => !content || volume.content === content);
}

function describeFile(volid: string) {
  const content = /:(\w+)\//.exec(volid)?.[1] ?? 'images';
  const format = content === 'vztmpl' ? 'tzst' : volid.replace(/.*\./, '');
  return { volid, content, format, size: 126_515_062 };
}
