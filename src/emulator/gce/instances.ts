import { ComputeError, invalid, notFound, notReady, stockOut } from './errors.ts';
import { diskFootprint, instanceFootprint } from './footprint.ts';
import { fingerprint, nameOf, pathIn, pathOf, unlessEmpty, type ProjectScope } from './format.ts';
import { internalIpConflict } from './instance-interfaces.ts';
import { provision, remove, run, terminate } from './instance-lifecycle.ts';
import { planInstance, type InstanceInsert } from './instance-plan.ts';
import { checkLabels } from './rules.ts';
import { readBody } from './schema.ts';
import type { WireInstance, InstanceStatus } from './wire.ts';
import type { ComputeCall, ComputeWorld } from './world.ts';
import { workOn, type PendingWork, type AcceptedWrite } from './write.ts';

const targets = (world: ComputeWorld) => world.instances;

function shortageIn(
  { settings }: ComputeWorld,
  place: ProjectScope,
  { machineType }: WireInstance,
) {
  const zone = nameOf(place.scope);
  const isOut = [zone, `${zone}/${nameOf(machineType)}`].some((one) =>
    settings.outOfStock.includes(one),
  );
  return isOut ? stockOut(pathIn(place)) : undefined;
}

/** The instance of a call, which is refused as not ready unless it has one of these statuses. */
export function instanceIn(
  world: ComputeWorld,
  call: ComputeCall,
  statuses: InstanceStatus[],
): WireInstance {
  const instance = world.instances.get(call, call.name);
  if (!statuses.includes(instance.status)) throw notReady(pathOf(instance.selfLink));
  return instance;
}

function transition(
  world: ComputeWorld,
  instance: WireInstance,
  status: InstanceStatus,
  ms: number,
): PendingWork {
  world.instances.put({ ...instance, status });
  return { ...workOn(instance, ms), previousStatus: instance.status };
}

function restoreStatus(
  world: ComputeWorld,
  instance: WireInstance,
  { previousStatus }: PendingWork,
): void {
  // One that was already STOPPING is settled by the operation that made it so.
  if (previousStatus && previousStatus !== 'STOPPING') {
    world.instances.put({ ...instance, status: previousStatus });
  }
}

export const insertInstance: AcceptedWrite<WireInstance> = {
  targets,
  accept(world, call) {
    const plan = planInstance(world, call, readBody<InstanceInsert>('Instance', call.body));
    const { instance, disks, warnings } = plan;
    const { quotas, timings } = world.settings;
    const newDisks = disks.filter((disk) => disk.status === 'CREATING');
    const wanted = [instanceFootprint(instance), ...newDisks.map(diskFootprint)];
    const refusal =
      world.usage.shortfall(quotas, call, wanted) ??
      internalIpConflict(world, call, instance.networkInterfaces);
    if (!refusal) provision(world, plan);

    const failure = refusal ?? shortageIn(world, call, instance);
    if (failure) return { ...workOn(instance, timings.instanceMs / 2), failure };
    return { ...workOn(instance, timings.instanceMs), warnings: unlessEmpty(warnings) };
  },
  halfway: (world, instance) => world.instances.put({ ...instance, status: 'STAGING' }),
  succeed: (world, instance) => void run(world, instance),
  fail(world, instance, { failure }) {
    const isStockOut = failure?.code.includes('RESOURCE_POOL_EXHAUSTED');
    const leavesDisks = isStockOut && world.settings.stockOutLeavesDisk;
    remove(world, instance, (disk) => disk.status === 'CREATING' && !leavesDisks);
    world.history.ended(instance, 'failedAt', world.now);
  },
};

export const deleteInstance: AcceptedWrite<WireInstance> = {
  targets,
  accept(world, call) {
    const instance = instanceIn(world, call, ['RUNNING', 'STOPPING', 'TERMINATED']);
    if (instance.deletionProtection) {
      const message = `Invalid resource usage: 'Resource cannot be deleted if it's protected against deletion.'.`;
      throw new ComputeError(400, message, 'invalidResourceUsage');
    }
    return transition(world, instance, 'STOPPING', world.settings.timings.deleteMs);
  },
  succeed(world, instance) {
    remove(world, instance, (_disk, attached) => attached.autoDelete);
    world.history.ended(instance, 'deletedAt', world.now);
  },
  fail: restoreStatus,
};

export const stopInstance: AcceptedWrite<WireInstance> = {
  targets,
  accept(world, call) {
    const instance = instanceIn(world, call, ['RUNNING', 'TERMINATED']);
    if (instance.status === 'TERMINATED') return workOn(instance, 0);
    if (instance.disks.some(({ source }) => !source) && !call.query.has('discardLocalSsd')) {
      const message = 'VM has a Local SSD attached but an undefined value for `discard-local-ssd`.';
      throw new ComputeError(400, message, 'badRequest');
    }
    return transition(world, instance, 'STOPPING', world.settings.timings.deleteMs);
  },
  succeed(world, instance, { previousStatus }) {
    if (previousStatus) terminate(world, instance);
  },
  fail: restoreStatus,
};

export const startInstance: AcceptedWrite<WireInstance> = {
  targets,
  accept(world, call) {
    const instance = instanceIn(world, call, ['RUNNING', 'TERMINATED']);
    if (instance.status === 'RUNNING') return workOn(instance, 0);
    const { quotas, timings } = world.settings;
    const wanted = { ...instanceFootprint({ ...instance, status: 'RUNNING' }), INSTANCES: 0 };
    const failure =
      world.usage.shortfall(quotas, call, [wanted]) ?? shortageIn(world, call, instance);
    if (failure) return { ...workOn(instance, timings.instanceMs / 2), failure };
    return transition(world, instance, 'STAGING', timings.instanceMs);
  },
  succeed(world, instance, { previousStatus }) {
    if (previousStatus) run(world, instance);
  },
  fail: restoreStatus,
};

/** The instance stays RUNNING throughout. */
export const resetInstance: AcceptedWrite<WireInstance> = {
  targets,
  accept: (world, call) => workOn(instanceIn(world, call, ['RUNNING']), 0),
  succeed: () => undefined,
};

export const setInstanceLabels: AcceptedWrite<WireInstance> = {
  targets,
  accept(world, call) {
    const request = readBody<Partial<WireInstance>>('InstancesSetLabelsRequest', call.body);
    checkLabels('labels', request.labels);
    const instance = instanceIn(world, call, ['RUNNING', 'STOPPING', 'TERMINATED']);
    if (request.labelFingerprint !== instance.labelFingerprint) {
      throw new ComputeError(
        412,
        'Labels fingerprint either invalid or resource labels have changed',
      );
    }
    return { ...workOn(instance, 0), labels: unlessEmpty(request.labels) };
  },
  succeed: (world, instance, { labels }) =>
    world.instances.put({ ...instance, labels, labelFingerprint: fingerprint(labels) }),
};

export const setDeletionProtection: AcceptedWrite<WireInstance> = {
  targets,
  accept(world, call) {
    const value = call.query.get('deletionProtection')?.toLowerCase() ?? 'true';
    if (value !== 'true' && value !== 'false') {
      throw invalid('deletionProtection', value, 'Must be true or false.');
    }
    const instance = instanceIn(world, call, ['RUNNING', 'STOPPING', 'TERMINATED']);
    return { ...workOn(instance, 0), deletionProtection: value === 'true' };
  },
  succeed: (world, instance, { deletionProtection = true }) =>
    world.instances.put({ ...instance, deletionProtection }),
};

/** Google keeps the output only while the instance runs. */
export function getSerialPortOutput(world: ComputeWorld, call: ComputeCall): object {
  const { status, selfLink } = world.instances.get(call, call.name);
  if (status !== 'RUNNING') throw notReady(selfLink.slice(selfLink.indexOf('projects/')));
  const contents = `[    0.000000] Linux version 6.1.0\r\n${world.settings.consoleText}`;
  return {
    kind: 'compute#serialPortOutput',
    contents,
    start: '0',
    next: String(Buffer.byteLength(contents)),
    selfLink: `${selfLink}/serialPortOutput`,
  };
}

const NAMESPACE = 'hostkeys';

/** No guest runs here, so a running instance has published whatever the settings say. */
export function getGuestAttributes(world: ComputeWorld, call: ComputeCall): object {
  const { metadata, status, selfLink } = world.instances.get(call, call.name);
  const setting = metadata.items?.find(({ key }) => key === 'enable-guest-attributes');
  if (!/^(true|y|yes|1)$/i.test(setting?.value ?? '')) {
    throw new ComputeError(403, 'Guest attributes endpoint access is disabled.');
  }
  const queryPath = call.query.get('queryPath') ?? '';
  const published = status === 'RUNNING' ? world.settings.hostKeys : [];
  if (published.length === 0 || !`${NAMESPACE}/`.startsWith(queryPath)) throw notFound(queryPath);

  const items = published.map((line) => {
    const [key, value] = line.split(' ');
    return { namespace: NAMESPACE, key, value };
  });
  return {
    kind: 'compute#guestAttributes',
    queryPath,
    queryValue: { items },
    selfLink: `${selfLink}/guestAttributes/${queryPath}`,
  };
}
