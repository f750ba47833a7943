/** A persistent spot request launches a new instance whenever its last one is terminated. */
import type { Write } from '../../contract/driver.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { isMissing } from '../api/failures.ts';
import { filtersOf } from '../api/filters.ts';
import type { Instance, SpotInstanceRequest } from '../api/sdk.ts';
import { isDoomed, nameOf, zoneOf } from '../machine.ts';
import { MARKS, markOfResource, tagsOf } from '../tags/marks.ts';
import { listInstances } from '../regions.ts';

const MAY_LAUNCH = ['open', 'active', 'disabled'];

/** Waits out a lag that hides the request. */
export async function spotRequestOf(
  api: Ec2Api,
  instance: Instance,
): Promise<SpotInstanceRequest | undefined> {
  const id = instance.SpotInstanceRequestId;
  if (!id) return undefined;
  const region = api.in(zoneOf(instance));
  const Filters = filtersOf({ 'spot-instance-request-id': id });
  const look = async () => (await region.list('DescribeSpotInstanceRequests', { Filters }))[0];
  return region.watch(look, region.readLagMs);
}

/** It does nothing for an instance that has no request, and is safe to repeat. */
export async function cancelSpotRequest(
  api: Ec2Api,
  instance: Instance,
  write: Pick<Write, 'record' | 'repeated'>,
  checkpoint?: unknown,
): Promise<void> {
  const id = instance.SpotInstanceRequestId;
  if (!id) return;
  const input = { SpotInstanceRequestIds: [id] };
  await api
    .in(zoneOf(instance))
    .write('CancelSpotInstanceRequests', input, write, { checkpoint, retryIf: isMissing })
    .catch((error: unknown) => {
      // EC2 forgets a request some hours after it has ended.
      if (!isMissing(error)) throw error;
    });
}

/** Gives the id of the instance that a request, which is now cancelled, launched in this one's place. */
export async function relaunchOf(api: Ec2Api, ended: Instance): Promise<string | undefined> {
  const region = api.in(zoneOf(ended));
  // Only a read that shows the cancel is sure to name the request's last instance.
  const request = await region.watch(async () => {
    const shown = await spotRequestOf(api, ended);
    const mayLaunch = shown?.Type === 'persistent' && MAY_LAUNCH.includes(shown.State ?? '');
    return !mayLaunch && (shown ?? {});
  }, region.readLagMs);
  return request?.InstanceId === ended.InstanceId ? undefined : request?.InstanceId;
}

/** Gives what its request still tells of a launch's instance that EC2 no longer lists. */
export async function forgottenLaunchOf(
  api: Ec2Api,
  location: string,
  token: string,
): Promise<Instance | undefined> {
  const Filters = filtersOf({ [`tag:${MARKS.request}`]: token });
  const [request] = await api.in(location).list('DescribeSpotInstanceRequests', { Filters });
  if (!request) return undefined;
  return {
    SpotInstanceRequestId: request.SpotInstanceRequestId,
    Placement: { AvailabilityZone: location },
  };
}

/** Describes the instances that cloudctl's requests have launched by themselves. Only a request bears a mark. */
export async function describeRelaunches(api: Ec2Api): Promise<string[]> {
  const { items } = await listInstances(api);
  const unmarked = items.filter((one) => !isDoomed(one) && !(MARKS.managed in tagsOf(one)));
  const described = unmarked.map(async (instance) => {
    const mark = markOfResource(tagsOf(await spotRequestOf(api, instance)));
    // The launch's own instance may be so new that this read lacks its tags.
    if (!mark || mark.write === instance.ClientToken) return [];
    const { InstanceId: id, SpotInstanceRequestId: request } = instance;
    return `The spot request ${request} of ${mark.machine} has launched ${id} in ${zoneOf(instance)}, in the place of a terminated instance. "cloudctl -d ${nameOf(instance)}" ends both.`;
  });
  return (await Promise.all(described)).flat();
}
