import type { PowerAction, Write, WriteOutcome } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { isMissing } from '../api/failures.ts';
import { watchLag } from '../api/lag.ts';
import type { Instance } from '../api/sdk.ts';
import { startOf, type Instances } from './instances.ts';
import { isChanging, isDoomed, nameOf, refOf, zoneOf } from '../machine.ts';
import { spotRequestOf } from './spot.ts';

const STOPPED_ON_REQUEST = 'Client.UserInitiatedShutdown';
const GOALS = { start: 'running', stop: 'stopped' } as const;

/** This is a stored format. */
export interface PowerCheckpoint {
  instanceId: string;
  state: 'running' | 'stopped';
}

/** This is a stored format. It has the time of cloudctl's last start, which a stale read may lack. */
interface LastStart {
  instanceId?: string;
  at: number;
}

const recordName = (instance: Instance): string => `started/${nameOf(instance)}`;

async function lastStartOf({ host }: Ec2Api, instance: Instance): Promise<number> {
  const last = (await host.records?.get(recordName(instance))) as LastStart | undefined;
  return last && last.instanceId === instance.InstanceId ? last.at : 0;
}

/** Says why EC2 cannot stop the instance, if it cannot. */
export async function whyNeverStopped(
  api: Ec2Api,
  instance: Instance,
): Promise<string | undefined> {
  if (instance.RootDeviceType === 'instance-store') {
    return 'EC2 cannot stop an instance whose root volume is in the instance store.';
  }
  if (instance.InstanceLifecycle !== 'spot') return undefined;
  const request = await spotRequestOf(api, instance);
  if (request?.Type === 'one-time') return 'EC2 cannot stop a one-time spot instance.';
  return request?.State === 'cancelled'
    ? 'EC2 cannot stop a spot instance whose request has been cancelled.'
    : undefined;
}

export async function checkMayStop(api: Ec2Api, instance: Instance): Promise<void> {
  const reason = await whyNeverStopped(api, instance);
  if (!reason) return;
  const message = `${reason} It was left running, and can only be rebooted or destroyed.`;
  throw new DriverError('invalid', message, { definite: true });
}

/** Resolves to a reading that shows the change. The call is always sent, since `before` may be stale. */
export async function changePower(
  api: Ec2Api,
  instances: Instances,
  before: Instance,
  action: PowerAction,
  write: Write,
): Promise<Instance> {
  if (action === 'reboot') return reboot(api, before, write);
  if (action === 'stop') await checkMayStop(api, before);
  const ref = refOf(before);
  const region = api.in(ref.location);
  const state = GOALS[action];
  const settled = isChanging(before)
    ? await instances.poll(ref, (one) => !isChanging(one), 'running or stopped')
    : before;
  const lastStart = await lastStartOf(api, before);

  const input = { InstanceIds: [ref.id] };
  const options = {
    checkpoint: { instanceId: ref.id, state } satisfies PowerCheckpoint,
    retryIf: isMissing,
  };
  const [change] =
    (action === 'start'
      ? (await region.write('StartInstances', input, write, options)).StartingInstances
      : (await region.write('StopInstances', input, write, options)).StoppingInstances) ?? [];

  // A lagging read may show the wanted state as of an earlier time. Only the time of the start tells.
  const previous = change?.PreviousState?.Name;
  const wasStopped = previous === 'stopped';
  const seemedStopped = settled.State?.Name === 'stopped';
  const hasStartedSince =
    action === 'start' ? previous !== 'running' || seemedStopped : !wasStopped && seemedStopped;
  const earliest = Math.max(
    startOf(settled) + (hasStartedSince ? 1 : 0),
    lastStart + (action === 'start' && wasStopped ? 1 : 0),
  );
  const isPastLag = watchLag(region.readLagMs);
  const isDone = (one: Instance) => {
    if (isChanging(one)) return false;
    const isLagOver = isPastLag();
    if (!isLagOver && startOf(one) < earliest) return false;
    // EC2 has just taken the start, so a stop that somebody asked for is from before it.
    const hasFailed = action === 'start' && one.StateReason?.Code !== STOPPED_ON_REQUEST;
    return isLagOver || hasFailed || one.State?.Name === state;
  };
  const after = await instances.until(ref, isDone, state);
  if (action === 'start') {
    const last: LastStart = { instanceId: ref.id, at: startOf(after) };
    await api.host.records?.put(recordName(before), last);
  }
  if (after.State?.Name === state) return after;

  const reason = after.StateReason?.Message ?? 'EC2 gives no reason.';
  const kind = /Capacity/.test(reason) ? 'no-capacity' : 'conflict';
  const message = `It is ${after.State?.Name} again after its ${action}: ${reason}`;
  throw new DriverError(kind, message, { definite: true });
}

/** A reboot has no token and leaves no trace, so one that may have arrived is not sent again. */
async function reboot(api: Ec2Api, instance: Instance, write: Write): Promise<Instance> {
  if (write.repeated) {
    const message = 'EC2 did not answer, and cannot tell whether it has rebooted the instance.';
    throw new DriverError('transient', message, { overdue: true });
  }
  const input = { InstanceIds: [refOf(instance).id] };
  await api.in(zoneOf(instance)).write('RebootInstances', input, write, { retryIf: isMissing });
  return instance;
}

export async function outcomeOfPower(
  instances: Instances,
  location: string,
  { instanceId: id, state }: PowerCheckpoint,
): Promise<WriteOutcome> {
  const seen = await instances.known({ id, location });
  if (!seen || isDoomed(seen)) return 'failed';
  const isSettled = (one: Instance) => !isChanging(one);
  const settled = isSettled(seen) ? seen : await instances.poll({ id, location }, isSettled, state);
  return settled.State?.Name === state ? 'applied' : 'unseen';
}
