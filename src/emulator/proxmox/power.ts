import { isNic } from './config-keys.ts';
import { failure } from './errors.ts';
import { readProperties } from './formats.ts';
import {
  figuresOf,
  findGuest,
  guestAt,
  isRunning,
  isTemplate,
  noun,
  saveGuest,
  withChanges,
  type GuestAddress,
} from './guests.ts';
import { bringUpNics } from './network.ts';
import { BRIDGES, NODE_CPUS, NODE_MEMORY } from './nodes.ts';
import { hold, log, startTask, type TaskRun, type Starter, type TaskWorker } from './tasks.ts';
import type { ClusterCall, ClusterGuest, JobOf, GuestPowerAction, ClusterWorld } from './world.ts';

/** A container in the wrong state is refused in the reply, and a VM only in its task. */
export function changePower(
  world: ClusterWorld,
  call: ClusterCall,
  ref: GuestAddress,
  action: GuestPowerAction,
) {
  const guest = guestAt(world, ref);
  if (ref.type === 'lxc') checkState(guest, action);
  if (guest.ha && action !== 'reboot' && action !== 'resume') {
    const request = action === 'start' ? 'start' : 'stop';
    return startTask(world, call, `ha${request}`, { kind: 'ha', ...ref, action: request });
  }
  return startPowerTask(world, call, ref, action, call.parameters.forceStop === '1');
}

export function startPowerTask(
  world: ClusterWorld,
  starter: Starter,
  { type, vmid }: GuestAddress,
  action: GuestPowerAction,
  forceStop = false,
): string {
  const job = { kind: 'power', type, vmid, action, forceStop } as const;
  return startTask(world, starter, `${type === 'qemu' ? 'qm' : 'vz'}${action}`, job);
}

function checkState(guest: ClusterGuest, action: GuestPowerAction): void {
  const name = `${noun(guest.type)} ${guest.vmid}`;
  if (action === 'start') {
    if (isRunning(guest)) throw failure(`${name} already running`);
    if (isTemplate(guest))
      throw failure(`you can't start a ${noun(guest.type)} if it's a template`);
  } else if (!isRunning(guest) && (guest.type === 'lxc' || ['reboot', 'resume'].includes(action))) {
    throw failure(`${name} not running`);
  }
}

export function stopped(guest: ClusterGuest): ClusterGuest {
  const config = withChanges(guest.config, guest.pending);
  return { ...guest, config, pending: {}, status: 'stopped', startedAt: undefined, nics: [] };
}

export function started(world: ClusterWorld, guest: ClusterGuest): ClusterGuest {
  const cold = stopped(guest);
  return { ...cold, status: 'running', startedAt: world.now, nics: bringUpNics(world, cold) };
}

function obstacleToStart(world: ClusterWorld, guest: ClusterGuest): string | undefined {
  const { settings } = world;
  const { type, node, config } = guest;
  // A container's size is only a limit. The node needs some of its memory for itself.
  const isBounded = type === 'qemu' && !settings.acceptAny;
  if (isBounded && Number(config.cores ?? 1) * Number(config.sockets ?? 1) > NODE_CPUS) {
    return `MAX ${NODE_CPUS} vcpus allowed per VM on this node`;
  }
  const isTooLarge = isBounded && figuresOf(world, guest).maxmem >= NODE_MEMORY;
  if (isTooLarge || settings.outOfMemory.includes(node))
    return 'cannot set up guest memory: Cannot allocate memory';
  const missing = Object.entries(config)
    .map(([key, value]) => (isNic(key) ? readProperties(value).bridge : undefined))
    .find((bridge) => bridge && !BRIDGES.includes(bridge));
  return missing && !settings.acceptAny ? `bridge '${missing}' does not exist` : undefined;
}

/** The exit status says only that the start failed. The reason is in the log. */
function start(world: ClusterWorld, { upid }: TaskRun, guest: ClusterGuest): void {
  const obstacle = obstacleToStart(world, guest);
  if (!obstacle) return saveGuest(world, started(world, guest));
  log(world, upid, obstacle);
  if (guest.type === 'qemu') throw failure('start failed: QEMU exited with code 1');
  throw failure(`startup for container '${guest.vmid}' failed`);
}

export const powerWorker: TaskWorker<JobOf<'power'>> = {
  begin: (world, run) => checkState(hold(world, run), run.action),
  end(world, run) {
    const guest = guestAt(world, run);
    if (run.action === 'start') return start(world, run, guest);
    if (run.action === 'resume') return saveGuest(world, { ...guest, status: 'running' });
    const isForced = run.action === 'stop' || run.forceStop;
    if (!isForced && isRunning(guest) && (guest.ignoresShutdown || guest.status === 'paused')) {
      throw failure(
        guest.type === 'qemu' ? 'VM quit/powerdown failed - got timeout' : 'container did not stop',
      );
    }
    saveGuest(world, stopped(guest));
    if (run.action === 'reboot') start(world, run, stopped(guest));
  },
};

/** The task only files a request, which the HA manager meets later, or not at all. */
export const haWorker: TaskWorker<JobOf<'ha'>> = {
  afterwards(world, { vmid, action }) {
    const guest = findGuest(world, vmid);
    if (!guest?.ha) return;
    if (action === 'stop') saveGuest(world, stopped(guest));
    else if (!isRunning(guest) && !obstacleToStart(world, guest))
      saveGuest(world, started(world, guest));
  },
};
