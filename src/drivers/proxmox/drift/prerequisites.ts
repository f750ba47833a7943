/** What only a write or a start would find wrong, by when the guest is down. */
import type { MachineSpec } from '../../../config/model/spec.ts';
import { isFailure } from '../../contract/errors.ts';
import { OF_ONE_NODE, type Cluster } from '../cluster.ts';
import { DISK_KEY, isOn, NIC_KEY, pathOf, tagsOf, type Guest, type GuestConfig } from '../guest.ts';
import { MERGE_NIC } from '../parameters.ts';
import { disksOf } from '../parts.ts';
import type { CloneSource, ProxmoxSettings } from '../settings.ts';
import { checkStorage, findSite, storagesIn, type Site } from '../site.ts';
import { editsOf } from './change.ts';
import { changesOf } from './changes.ts';
import {
  absentBridges,
  absentFiles,
  absentPool,
  allocatedOn,
  excessOfVm,
  holds,
  storagesOn,
  unfitStorages,
} from './node-fit.ts';

/** The config that a new guest would have, apart from what the server makes up. */
export function configOfNew({ technology, parameters }: ProxmoxSettings, source?: Guest) {
  const { delete: unwanted, ...wanted } = parameters;
  const config: GuestConfig = { ...source?.config };
  for (const key of tagsOf(unwanted)) delete config[key];
  for (const [key, value] of Object.entries(wanted)) {
    const present = NIC_KEY.test(key) && config[key];
    config[key] = present ? MERGE_NIC[technology](present, value) : value;
  }
  return config;
}

/** One node that has all it takes is enough. An emulation's cluster has everything. */
export async function unmetByNewGuest(
  cluster: Cluster,
  { settings, locations }: MachineSpec<ProxmoxSettings>,
): Promise<string[]> {
  if (cluster.api.host.rehearsal) return [];
  let first: string[] | undefined;
  for (const location of locations) {
    const unmet = await unmetAt(cluster, settings, location);
    if (unmet.length === 0) return absentPool(cluster, settings.pool);
    first ??= unmet;
  }
  return first ?? [];
}

async function unmetAt(cluster: Cluster, settings: ProxmoxSettings, location: string) {
  let site: Site;
  try {
    site = await findSite(cluster, settings, location);
    await checkStorage(cluster, settings, site.node);
  } catch (error) {
    if (isFailure(error, 'not-found', 'no-capacity')) return [error.message];
    throw error;
  }
  const { node, source } = site;
  const { technology, clone, parameters } = settings;
  const unclonable = source && clone ? await whyNotCloned(cluster, clone, source, node) : [];
  if (unclonable.length > 0) return unclonable;

  const config = configOfNew(settings, source);
  const copied = source ? storagesIn(Object.fromEntries(disksOf(source.config))) : [];
  const storages = [...(clone?.storage ? [clone.storage] : copied), ...allocatedOn(parameters)];
  const unmet = await Promise.all([
    absentBridges(cluster, node, config),
    unfitStorages(cluster, node, technology, storages),
    absentFiles(cluster, node, config),
    technology === 'qemu' ? excessOfVm(cluster, node, config) : [],
  ]);
  return unmet.flat();
}

async function whyNotCloned(cluster: Cluster, clone: CloneSource, source: Guest, node: string) {
  const subject = `Guest ${source.vmid}, which is to be cloned,`;
  if (!(await holds(cluster, `/vms/${source.vmid}`, 'VM.Clone'))) {
    return [`The login lacks VM.Clone on /vms/${source.vmid}.`];
  }
  const isTemplate = isOn(source.config['template']);
  if (clone.full === false && !isTemplate) {
    return [`${subject} is no template, so it has no linked clones.`];
  }
  if (clone.snapname) {
    const path = `${pathOf(source)}/snapshot`;
    const snapshots = await cluster.api.list<{ name: string }>(path, {}, OF_ONE_NODE);
    const isAbsent = snapshots.every(({ name }) => name !== clone.snapname);
    if (isAbsent) return [`${subject} has no snapshot "${clone.snapname}".`];
  } else if (source.type === 'lxc' && !isTemplate) {
    const { status } = await cluster.status(source);
    if (status === 'running') return [`${subject} is a running container, and needs "snapname".`];
  }
  if (node === source.node) return [];

  const used = [...storagesIn(source.config), clone.storage];
  const local = (await storagesOn(cluster, source.node))?.find(
    ({ storage, shared }) => used.includes(storage) && !isOn(shared),
  );
  if (!local) return [];
  return [
    `${subject} cannot reach node ${node} from ${source.node}, since the storage "${local.storage}" is not shared.`,
  ];
}

const SIZE_KEYS = ['cores', 'sockets', 'memory'];

/** An update of no such field is spared the reads. */
export function dependsOnCluster(field: string): boolean {
  const [key = ''] = field.split('.');
  return key === 'pool' || SIZE_KEYS.includes(key) || NIC_KEY.test(key) || DISK_KEY.test(key);
}

/** Only what the update changes is checked, since the guest may run well with the rest. */
export async function unmetByUpdate(
  cluster: Cluster,
  settings: ProxmoxSettings,
  guest: Guest,
  fields: string[],
): Promise<string[]> {
  if (cluster.api.host.rehearsal) return [];
  const { node, type } = guest;
  const changes = changesOf(settings, guest).filter(({ field }) => fields.includes(field));
  const edits: GuestConfig = {};
  for (const [key, value] of editsOf(changes, guest)) if (value !== null) edits[key] = value;
  const isResized = type === 'qemu' && SIZE_KEYS.some((key) => key in edits);
  const unmet = await Promise.all([
    fields.includes('pool') ? absentPool(cluster, settings.pool) : [],
    absentBridges(cluster, node, edits),
    unfitStorages(cluster, node, type, allocatedOn(edits)),
    absentFiles(cluster, node, edits),
    isResized ? excessOfVm(cluster, node, { ...guest.config, ...edits }) : [],
  ]);
  return unmet.flat();
}
