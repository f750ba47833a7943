import { ComputeError } from './errors.ts';
import type { InstanceName } from './inspection.ts';
import { remove, terminate } from './instance-lifecycle.ts';
import { recordSystemEvent } from './operations.ts';
import type { ComputeWorld } from './world.ts';

/** Takes effect at once. Google gives the guest up to 30 seconds. */
export function preempt(world: ComputeWorld, { project = 'demo', zone, name }: InstanceName): void {
  const instance = world.instances.get({ project, scope: `zones/${zone}` }, name);
  if (!instance.scheduling.preemptible || instance.status !== 'RUNNING') {
    throw new ComputeError(400, 'Only a running spot or preemptible instance can be preempted.');
  }
  recordSystemEvent(world, instance, 'compute.instances.preempted');
  if (instance.scheduling.instanceTerminationAction === 'DELETE') {
    remove(world, instance, (_disk, attached) => attached.autoDelete);
    world.history.ended(instance, 'deletedAt', world.now);
  } else {
    terminate(world, instance);
  }
}
