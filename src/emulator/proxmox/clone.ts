import { demandOnGuest } from './access.ts';
import { demandBridge, newIdentity, stored } from './changes.ts';
import { isNic, NAME_KEY } from './config-keys.ts';
import { isCloudInit, ownDrivesOf, writeDrive } from './drives.ts';
import { failure, invalid } from './errors.ts';
import {
  blankGuest,
  checkIdFree,
  checkUnlocked,
  findGuest,
  guestAt,
  isRunning,
  isTemplate,
  lockTimeout,
  noun,
  record,
  removeGuest,
  saveGuest,
  withChanges,
  type GuestAddress,
} from './guests.ts';
import { withMac } from './network.ts';
import { checkPool, hasNode, isOnline } from './nodes.ts';
import { checkAllocation, checkSpace, storageNamed } from './storage.ts';
import { log, startTask, type TaskRun, type TaskWorker } from './tasks.ts';
import type { ClusterCall, Config, ClusterGuest, JobOf, ClusterWorld } from './world.ts';

type Clone = JobOf<'clone'>;

/** The whole configuration of a clone that has just begun. */
const PLACEHOLDER = {
  qemu: { lock: 'clone', description: ' qmclone temporary file' },
  lxc: { lock: 'create' },
};

/** An lxc clone claims its id and locks its source now. A qemu clone claims it inside the task. */
export function cloneGuest(world: ClusterWorld, call: ClusterCall, ref: GuestAddress): string {
  const { newid, pool, target = ref.node } = call.parameters;
  const { type } = ref;
  const vmid = Number(newid);
  demandOnGuest(world, call, vmid, 'VM.Allocate');
  checkPool(world, pool);
  const source = guestAt(world, ref);
  const full = (call.parameters.full ?? (isTemplate(source) ? '0' : '1')) === '1';
  checkSource(call, source, full);
  checkTarget(world, call, source, target);
  if (type === 'lxc') checkIdFree(world, type, vmid);
  else checkNoConfigFile(world, vmid);

  const { agent, ignoresShutdown, root } = source;
  const config = clonedConfig(world, call, source, full);
  const base = full ? undefined : source.vmid;
  const guest = {
    ...blankGuest({ type, vmid, node: target }, config),
    agent,
    ignoresShutdown,
    root,
    pool,
    base,
  };
  const storages = [...new Set(ownDrivesOf(config).map(({ storage }) => storage))];
  for (const storage of storages) checkAllocation(world, call, storage, type);

  const job = { kind: 'clone', type, vmid, source: source.vmid, guest, storages, full } as const;
  const upid = startTask(world, call, type === 'qemu' ? 'qmclone' : 'vzclone', job);
  const run = { ...job, upid, node: ref.node };
  countClone(world, run, 1);
  if (type === 'lxc') {
    saveGuest(world, { ...source, config: { ...source.config, lock: 'disk' } });
    claim(world, run);
  }
  return upid;
}

function checkSource({ parameters }: ClusterCall, source: ClusterGuest, full: boolean): void {
  const { snapname } = parameters;
  checkUnlocked(source);
  if (snapname && !source.snapshots.includes(snapname)) {
    throw failure(`snapshot '${snapname}' does not exist`);
  }
  if (full && source.type === 'lxc' && isRunning(source) && !snapname) {
    throw failure('Full clone of a running container is only possible from a snapshot');
  }
  if (full) return;
  for (const key of ['storage', 'format']) {
    if (parameters[key]) throw failure(`parameter '${key}' not allowed for linked clones`);
  }
  if (!isTemplate(source)) throw failure('Linked clone feature is not supported for this volume');
}

function checkTarget(
  world: ClusterWorld,
  call: ClusterCall,
  source: ClusterGuest,
  target: string,
): void {
  if (target === source.node) return;
  if (!hasNode(world, target)) throw invalid({ target: `no such cluster node '${target}'` });
  if (!isOnline(world, target)) throw failure(`target node '${target}' is not online`);
  const { storage } = call.parameters;
  if (storage && !storageNamed(world, storage).shared) {
    throw failure(`can't clone to non-shared storage '${storage}'`);
  }
  if (ownDrivesOf(source.config).some((drive) => !storageNamed(world, drive.storage).shared)) {
    const kind = noun(source.type);
    throw failure(`can't clone ${kind} to node '${target}' (${kind} uses local storage)`);
  }
}

function checkNoConfigFile(world: ClusterWorld, vmid: number): void {
  if (findGuest(world, vmid))
    throw failure(`unable to create VM ${vmid}: config file already exists`);
}

function clonedConfig(
  world: ClusterWorld,
  call: ClusterCall,
  source: ClusterGuest,
  full: boolean,
): Config {
  const { type } = source;
  const { newid, description, storage, [NAME_KEY[type]]: name } = call.parameters;
  const config = withChanges(source.config, { template: null });
  if (type === 'qemu') {
    Object.assign(config, newIdentity(world), { name: `Copy-of-VM-${config.name ?? source.vmid}` });
  }
  if (name) config[NAME_KEY[type]] = name;
  if (description) config.description = stored(world, type, 'description', description);

  for (const [key, value] of Object.entries(config).filter(([key]) => isNic(key))) {
    demandBridge(world, call, value);
    config[key] = withMac(world, type, value, true);
  }
  let disks = 0;
  for (const drive of ownDrivesOf(source.config)) {
    let volume = `vm-${newid}-cloudinit`;
    if (!isCloudInit(drive))
      volume = `${full ? '' : `${drive.volume}/`}vm-${newid}-disk-${disks++}`;
    config[drive.key] = writeDrive({ ...drive, storage: storage ?? drive.storage, volume });
  }
  return config;
}

/** The new guest stays on its source's node until the clone ends. */
function claim(world: ClusterWorld, { guest, node, upid }: TaskRun<Clone>): void {
  saveGuest(world, {
    ...guest,
    node,
    pool: undefined,
    config: PLACEHOLDER[guest.type],
    heldBy: upid,
  });
}

/** A storage that is not shared is a different one on each node. */
const placeOf = (world: ClusterWorld, node: string, storage: string) =>
  storageNamed(world, storage).shared ? storage : `${node}/${storage}`;

function countClone(world: ClusterWorld, run: TaskRun<Clone>, change: number): void {
  const places = run.storages.map((storage) => placeOf(world, run.node, storage));
  const counters = [
    `bySource:${run.source}`,
    ...places.map((place) => `byStorage:${place}`),
    ...(run.full ? places.map((place) => `fullByStorage:${place}`) : []),
  ];
  for (const counter of counters) {
    const count = world.count(counter, change);
    if (count > (world.peaks.get(counter) ?? 0)) world.peaks.put(counter, count);
  }
}

/** Full clones that began later do not count against this one. */
function lockStorages(world: ClusterWorld, run: TaskRun<Clone>): void {
  for (const storage of run.storages) {
    const place = placeOf(world, run.node, storage);
    if (world.count(`copying:${place}`, 0) < world.settings.maxFullClones) continue;
    const timeout =
      place === storage
        ? `cfs-lock 'storage-${storage}' error: got lock request timeout`
        : `can't lock file '/var/lock/pve-manager/pve-storage-${storage}' - got timeout`;
    throw failure(`clone failed: ${timeout}`);
  }
  countCopy(world, run, 1);
}

function countCopy(world: ClusterWorld, run: TaskRun<Clone>, change: number): void {
  world.count(`copying:${run.upid}`, change);
  for (const storage of run.storages)
    world.count(`copying:${placeOf(world, run.node, storage)}`, change);
}

export const cloneWorker: TaskWorker<Clone> = {
  begin(world, run) {
    if (run.type === 'qemu') {
      const rival = findGuest(world, run.vmid);
      if (rival?.heldBy && rival.node === run.node) throw failure(lockTimeout('qemu', run.vmid));
      checkNoConfigFile(world, run.vmid);
      guestAt(world, { ...run, vmid: run.source });
      claim(world, run);
    }
    for (const { key } of ownDrivesOf(run.guest.config)) {
      log(world, run.upid, `create ${run.full ? 'full' : 'linked'} clone of drive ${key}`);
    }
    if (run.full) lockStorages(world, run);
  },
  halfway(world, run) {
    for (const storage of run.storages) checkSpace(world, run.guest.node, storage);
    const guest = guestAt(world, run);
    saveGuest(world, {
      ...guest,
      config: { ...run.guest.config, lock: PLACEHOLDER[run.type].lock },
    });
  },
  end(world, run) {
    guestAt(world, run);
    saveGuest(world, run.guest);
    record(world, 'created', run.guest);
  },
  cleanUp(world, run, failed) {
    countClone(world, run, -1);
    if (world.count(`copying:${run.upid}`, 0) > 0) countCopy(world, run, -1);
    const source = run.type === 'lxc' ? findGuest(world, run.source) : undefined;
    if (source) saveGuest(world, { ...source, config: withChanges(source.config, { lock: null }) });
    const guest = findGuest(world, run.vmid);
    if (failed && guest?.heldBy === run.upid) removeGuest(world, guest);
  },
};
