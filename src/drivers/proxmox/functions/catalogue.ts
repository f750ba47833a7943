import { DriverError } from '../../contract/errors.ts';
import type { CatalogueKind } from '../../contract/functions.ts';
import type { ProxmoxApi } from '../api/proxmox-api.ts';

type Catalogue = Record<string, object>;
type Warn = (text: string) => void;

interface NodeRow {
  node: string;
  status?: string;
}

interface StorageRow {
  storage: string;
  /** Kinds, with commas between. */
  content?: string;
  active?: number;
}

interface VolumeRow {
  volid: string;
}

interface GuestRow {
  vmid: number | string;
  template?: number | string;
}

/** What a guest can be made from. The other kinds are guests' disks, backups and snippets. */
const IMAGE_KINDS = ['vztmpl', 'iso', 'import'];

const sortedByKey = (entries: Iterable<[string, object]>): Catalogue =>
  Object.fromEntries([...entries].sort(([one], [other]) => one.localeCompare(other)));

/** A node that is down is listed too, with its `status`. */
async function listLocations(api: ProxmoxApi): Promise<Catalogue> {
  const nodes = await api.list<NodeRow>('/nodes');
  return sortedByKey(nodes.map((row) => [row.node, row]));
}

/** Volumes by the id that `image` takes, and templates by the one that `clone_from` takes. */
async function listImages(api: ProxmoxApi): Promise<Catalogue> {
  const nodes = await api.list<NodeRow>('/nodes');
  const down = nodes.filter(({ status }) => status !== 'online').map(({ node }) => node);
  if (down.length > 0) {
    throw new DriverError('transient', `The images of ${down.join(', ')} are unknown: not online.`);
  }

  const names = nodes.map(({ node }) => node).sort();
  const found = await Promise.all(names.map((node) => imagesOf(api, node)));
  const images = new Map<string, { nodes: string[] }>();
  for (const { id, row, node } of found.flat()) {
    const image = images.get(id) ?? { ...row, nodes: [] };
    images.set(id, image);
    image.nodes.push(node);
  }
  return sortedByKey(images);
}

async function imagesOf(api: ProxmoxApi, node: string) {
  // The cluster's own listing learns of a template only with the next statistics.
  const [volumes, ...guests] = await Promise.all([
    volumesOf(api, node),
    ...['qemu', 'lxc'].map(async (type) => {
      const rows = await api.list<GuestRow>(`/nodes/${node}/${type}`);
      return rows.map((row) => ({ ...row, type }));
    }),
  ]);
  const templates = guests.flat().filter(({ template }) => Number(template) === 1);
  return [
    ...volumes.map((row) => ({ id: row.volid, row, node })),
    ...templates.map((row) => ({ id: String(row.vmid), row, node })),
  ];
}

async function volumesOf(api: ProxmoxApi, node: string): Promise<VolumeRow[]> {
  const storages = await api.list<StorageRow>(`/nodes/${node}/storage`, { enabled: 1 });
  const reads = storages.flatMap(({ storage, content = '', active }) =>
    IMAGE_KINDS.filter((kind) => content.split(',').includes(kind)).map(async (kind) => {
      if (active === 0) {
        throw new DriverError(
          'transient',
          `The images of storage ${storage} on ${node} are unknown: not active.`,
        );
      }
      return api.list<VolumeRow>(`/nodes/${node}/storage/${storage}/content`, { content: kind });
    }),
  );
  return (await Promise.all(reads)).flat();
}

async function listSizes(_api: ProxmoxApi, warn: Warn): Promise<Catalogue> {
  warn('Proxmox has no sizes. A profile sets "cores" and "memory".');
  return {};
}

export const CATALOGUES: Record<
  CatalogueKind,
  (api: ProxmoxApi, warn: Warn) => Promise<Catalogue>
> = {
  locations: listLocations,
  images: listImages,
  sizes: listSizes,
};
