import type { MachineRef, Write, WriteOutcome } from '../contract/driver.ts';
import { DriverError, isFailure } from '../contract/errors.ts';
import { claimLasting } from './addresses/claims.ts';
import type { Ec2Api } from './api/ec2-api.ts';
import { hasCode, isMissing } from './api/failures.ts';
import type { Instance } from './api/sdk.ts';
import { outlivesInstance } from './tags/record.ts';
import type { InstanceRef, Instances } from './instances/instances.ts';
import { isDoomed, isTerminated, nameAfterDestroy, refOf } from './machine.ts';
import { MARKS, NAME_TAG, tagsOf } from './tags/marks.ts';
import { Prober } from './instances/probe.ts';
import { cancelSpotRequest } from './instances/spot.ts';
import { writeTags } from './tags/write.ts';

/** AWS does not promise that a terminated instance can be tagged, so no destroy waits long for that. */
const RENAMING_MS = 10_000;

/** This is a stored format. */
export interface DestroyCheckpoint {
  instanceId: string;
  state: 'terminated';
}

function protectedFailure(): DriverError {
  const message =
    'It has termination protection, so it was left as it is. "-a disable_term_protect" switches that off.';
  return new DriverError('invalid', message, { definite: true });
}

export async function checkUnprotected(api: Ec2Api, { id, location }: InstanceRef): Promise<void> {
  const attribute = await api
    .in(location)
    .read('DescribeInstanceAttribute', { InstanceId: id, Attribute: 'disableApiTermination' })
    .catch((error: unknown) => {
      // EC2 itself refuses to terminate a protected instance, so only this early word is lost.
      if (!isFailure(error, 'not-found', 'denied')) throw error;
    });
  if (attribute?.DisableApiTermination?.Value) throw protectedFailure();
}

/**
 * Resolves once a read shows the instance as terminated. `checkpoint` is for a write of which this
 * is only a part.
 */
export async function terminate(
  api: Ec2Api,
  instances: Instances,
  instance: Instance,
  write: Pick<Write, 'record' | 'repeated'>,
  checkpoint?: unknown,
): Promise<void> {
  const ref = refOf(instance);
  await cancelSpotRequest(api, instance, write, checkpoint);
  if (!isDoomed(instance)) {
    await spareNamedInterfaces(api, instance, write, checkpoint);
    const options = { checkpoint, retryIf: isMissing };
    await api
      .in(ref.location)
      .write('TerminateInstances', { InstanceIds: [ref.id] }, write, options)
      .catch((error: unknown) => {
        const isProtected =
          hasCode(error, 'OperationNotPermitted') && /disableApiTermination/i.test(error.message);
        throw isProtected ? protectedFailure() : error;
      });
  }
  if (!isTerminated(instance)) await instances.poll(ref, isTerminated, 'terminated');
}

/** salt-cloud sets an interface to go with its instance even if the files only name it. */
async function spareNamedInterfaces(
  api: Ec2Api,
  instance: Instance,
  write: Pick<Write, 'record' | 'repeated'>,
  checkpoint: unknown,
): Promise<void> {
  for (const nic of instance.NetworkInterfaces ?? []) {
    const { NetworkInterfaceId, Attachment: { AttachmentId, DeleteOnTermination } = {} } = nic;
    if (!DeleteOnTermination || !outlivesInstance(instance, nic)) continue;
    const input = { NetworkInterfaceId, Attachment: { AttachmentId, DeleteOnTermination: false } };
    await api
      .in(refOf(instance).location)
      .write('ModifyNetworkInterfaceAttribute', input, write, { checkpoint });
  }
}

/** A stale read may lack the marks of an adoption, and only those spare an interface that the files name. */
async function withAdoption(prober: Prober, instance: Instance, write: Write): Promise<Instance> {
  if (MARKS.managed in tagsOf(instance)) return instance;
  try {
    return { ...instance, Tags: (await prober.present(refOf(instance), write)).Tags };
  } catch (error) {
    if (!isFailure(error, 'not-found', 'denied')) throw error;
    return instance;
  }
}

export async function destroy(
  api: Ec2Api,
  instances: Instances,
  ref: MachineRef,
  write: Write,
): Promise<void> {
  const { name, location } = ref;
  // By now the name may be that of a later machine.
  const begun = (write.checkpoint as DestroyCheckpoint | undefined)?.instanceId;
  const id = ref.incarnation ?? begun ?? (await instances.find(ref))?.id;
  let instance = id === undefined ? undefined : await instances.known({ id, location });
  if (!id || !instance) return;

  const checkpoint: DestroyCheckpoint = { instanceId: id, state: 'terminated' };
  if (!isDoomed(instance)) {
    const preparing = { ...write, record: () => write.record(checkpoint) };
    instance = await withAdoption(new Prober(api, instances), instance, preparing);
    await claimLasting(api.in(location), instance, preparing);
  }
  await terminate(api, instances, instance, write, checkpoint);
  // The name changes last. A running machine under another name would be made again by the next run.
  if (api.connection.renameOnDestroy) {
    const renaming = { [NAME_TAG]: nameAfterDestroy(name, id) };
    await writeTags(api, location, [id], renaming, write, RENAMING_MS).catch((error: unknown) => {
      if (!(error instanceof DriverError)) throw error;
      write.warn(`The terminated instance may still be listed under its name. ${error.message}`);
    });
  }
}

export async function outcomeOfDestroy(
  instances: Instances,
  location: string,
  { instanceId: id }: DestroyCheckpoint,
): Promise<WriteOutcome> {
  const instance = await instances.read(location, id);
  if (!instance || !isDoomed(instance)) return 'unseen';
  await instances.poll({ id, location }, isTerminated, 'terminated');
  return 'applied';
}
