/**
 * Keeps a fixed private IP from the other machines of a run while its own waits for them. EC2
 * reserves no private address, so a bare interface holds it, and passes for an internal address. So
 * does a kept interface, under its id, while no machine has it.
 */
import { hexDigestOf } from '../../../base/digest.ts';
import type { Write } from '../../contract/driver.ts';
import { DriverError } from '../../contract/errors.ts';
import type { Resource } from '../../contract/resources.ts';
import { isMissing, unlessMissing } from '../api/failures.ts';
import { filtersOf } from '../api/filters.ts';
import type { RegionApi } from '../api/region.ts';
import type { CreateNetworkInterfaceRequest, NetworkInterface } from '../api/sdk.ts';
import { interfacesOf } from '../interfaces.ts';
import type { Lookups } from '../lookups.ts';
import { MARKS, NAME_TAG, ownerOfResource, resourceTags, tagList, tagsOf } from '../tags/marks.ts';
import type { Spec } from '../settings.ts';

const PREFIX = 'cloudctl-hold-';

const isInterfaceId = (name: string): boolean => /^eni-[\da-f]{8,17}$/.test(name);

export const isHold = (name: string): boolean => name.startsWith(PREFIX) || isInterfaceId(name);

const fixedInterfaceOf = ({ settings }: Spec) =>
  interfacesOf(settings, settings.placements[0]).find(({ privateIps }) => privateIps.length > 0);

export function holdFor(spec: Spec) {
  const name = PREFIX + hexDigestOf([spec.name, fixedInterfaceOf(spec)?.privateIps], 16);
  return { role: 'internal', region: spec.settings.region, name } as const;
}

export async function findHold(region: RegionApi, name: string): Promise<Resource | undefined> {
  const { interfaces } = region;
  const [nic] = isInterfaceId(name) ? [await interfaces.byId(name)] : await interfaces.byName(name);
  return nic && toHold(region, nic);
}

export async function listHolds(region: RegionApi): Promise<Resource[]> {
  const Filters = [{ Name: `tag:${NAME_TAG}`, Values: [`${PREFIX}*`] }];
  const all = await region.list('DescribeNetworkInterfaces', { Filters });
  return all.map((nic) => toHold(region, nic));
}

export async function listKeptInterfaces(region: RegionApi): Promise<Resource[]> {
  const Filters = filtersOf({ 'tag-key': MARKS.device });
  const all = await region.list('DescribeNetworkInterfaces', { Filters });
  return all.map((nic) => toHold(region, nic)).filter(({ users }) => users.length === 0);
}

/** The write's token makes a resend harmless, and EC2 refuses a second interface with the IP. */
export async function makeHold(region: RegionApi, lookups: Lookups, spec: Spec, write: Write) {
  const [placement] = spec.settings.placements;
  const { subnet = placement?.subnet, privateIps = [] } = fixedInterfaceOf(spec) ?? {};
  if (!subnet) throw new DriverError('invalid', 'The files name no subnet.', { definite: true });
  const mark = resourceTags({ machine: spec.name, write: write.id });
  const Tags = tagList({ ...mark, [NAME_TAG]: holdFor(spec).name });
  const request: CreateNetworkInterfaceRequest = {
    ClientToken: write.id,
    SubnetId: (await lookups.subnet(region.name, subnet, placement?.zone)).id,
    PrivateIpAddresses: privateIps.map((ip, at) => ({ PrivateIpAddress: ip, Primary: at === 0 })),
    TagSpecifications: [{ ResourceType: 'network-interface', Tags }],
  };
  const { NetworkInterface: made } = await region.write('CreateNetworkInterface', request, write);
  return made && toHold(region, { ...made, TagSet: Tags });
}

/** EC2 itself refuses to delete an interface that is attached. */
export async function releaseHold(region: RegionApi, id: string, write: Write): Promise<void> {
  const request = { NetworkInterfaceId: id };
  const retryIf = write.repeated ? undefined : isMissing;
  await region.write('DeleteNetworkInterface', request, write, { retryIf }).catch(unlessMissing);
  await region.until(`${id} as deleted`, async () => !(await region.interfaces.byId(id)));
}

function toHold({ name: scope }: RegionApi, nic: NetworkInterface): Resource {
  const { NetworkInterfaceId: id = '', PrivateIpAddress: ip, Attachment, TagSet: Tags } = nic;
  const tags = tagsOf({ Tags });
  return {
    kind: 'address',
    scope,
    name: tags[NAME_TAG]?.startsWith(PREFIX) ? tags[NAME_TAG] : id,
    id,
    ready: true,
    ip,
    role: 'internal',
    users: Attachment && Attachment.Status !== 'detached' ? [Attachment.InstanceId ?? id] : [],
    ...ownerOfResource(tags),
  };
}
