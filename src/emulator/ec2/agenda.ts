import { first } from '../core/store.ts';
import { relaunch } from './actions/launch.ts';
import { restart, settleInstance } from './model/instances.ts';
import type { Kind, Resources, SpotRequest } from './model/records.ts';
import { settleVolume } from './model/volumes.ts';
import type { Ec2World, Region } from './model/world.ts';

/** What becomes of a resource of each kind when its `dueAt` has come. */
const SETTLERS: { [K in Kind]?: (region: Region, resource: Resources[K]) => void } = {
  instances: settleInstance,
  volumes: settleVolume,
  spotRequests: fulfil,
};

function fulfil(region: Region, request: SpotRequest): void {
  const instance = region.instances.get(request.instanceId);
  if (instance && instance.state !== 'terminated') restart(region, request, instance);
  else relaunch(region, request);
}

/** Takes every step that is due, each at its own time. The cloud therefore needs no timer. */
export function advance(world: Ec2World, now: number): void {
  world.lagShare = 0;
  for (let next = first(world.agenda); next && next[1].at <= now; next = first(world.agenda)) {
    const [key, step] = next;
    world.agenda.delete(key);
    world.now = step.at;
    const region = world.region(step);
    const resource = region.any(step.kind).get(step.id);
    // A resource that has moved on since has another time, or none.
    if (resource?.dueAt === step.at) SETTLERS[step.kind]?.(region, resource as never);
  }
  world.now = now;
}
