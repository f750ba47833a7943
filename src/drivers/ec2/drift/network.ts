/** Compares where an instance is, and its interfaces. */
import type { InstanceNetworkInterface } from '../api/sdk.ts';
import { interfaceAt, isKept, keptMark, privateIpsOf } from '../interfaces.ts';
import { INTERFACES } from '../keys/interfaces.ts';
import { zoneOf } from '../machine.ts';
import { MARKS, NAME_TAG, tagsOf } from '../tags/marks.ts';
import type { InterfaceSettings, Named } from '../settings.ts';
import { writeTags } from '../tags/write.ts';
import { BY_REPLACEMENT, check, sending, type Check, type Mending, type Subject } from './check.ts';
import { outlivesInstance } from '../tags/record.ts';

export async function isSubnet({ region, related }: Subject, named: Named, id?: string) {
  if (named.id !== undefined) return named.id === id;
  return named.name === (await related.subnet(region.name, id)).name;
}

/** Any of the placements will do, a fallback too. */
export async function checkPlacement(subject: Subject): Promise<Check[]> {
  const { settings, instance, region } = subject;
  if (settings.region !== region.name) {
    return check('location', settings.region, region.name, BY_REPLACEMENT);
  }
  const zone = zoneOf(instance);
  const inZone = settings.placements.filter((one) => (one.zone ?? zone) === zone);
  const [first] = inZone;
  if (!first) return check('availability_zone', settings.placements[0]?.zone, zone, BY_REPLACEMENT);

  for (const { subnet } of inZone) {
    if (!subnet || (await isSubnet(subject, subnet, instance.SubnetId))) return [];
  }
  const { id, name } = first.subnet ?? {};
  return check(id ? 'subnetid' : 'subnetname', id ?? name, instance.SubnetId, BY_REPLACEMENT);
}

/** An interface or a secondary address that others have added is no drift. */
export async function checkInterfaces(subject: Subject): Promise<Check[]> {
  const { settings, instance } = subject;
  const each = await Promise.all(
    settings.interfaces.map(async (wanted) => {
      const nic = interfaceAt(instance, wanted.deviceIndex);
      const field = `${INTERFACES}.${wanted.deviceIndex}`;
      if (!nic) return check(field, wanted.id ?? 'an interface', null, BY_REPLACEMENT);
      const checks = [
        ...(await checkIdentity(subject, wanted, nic)),
        ...(await checkAttributes(subject, wanted, nic)),
      ];
      return checks.map((one) => ({ ...one, field: `${field}.${one.field}` }));
    }),
  );
  return [
    ...check('internal_ip', settings.internalIp, instance.PrivateIpAddress, BY_REPLACEMENT),
    ...checkFixedIps(subject),
    ...each.flat(),
  ];
}

/** A move finds its taker by the field, so every fixed private address differs under the same one. */
function checkFixedIps({ settings, instance }: Subject): Check[] {
  const fixed = settings.interfaces.flatMap(({ deviceIndex, privateIps: wanted }) => {
    if (wanted.length === 0) return [];
    const found = privateIpsOf(interfaceAt(instance, deviceIndex) ?? {});
    const isMet = wanted[0] === found[0] && wanted.every((ip) => found.includes(ip));
    return isMet ? [] : [{ wanted, found }];
  });
  if (fixed.length === 0) return [];
  const [wanted, found] = [fixed.flatMap((one) => one.wanted), fixed.flatMap((one) => one.found)];
  return check(INTERFACES, wanted, found, BY_REPLACEMENT);
}

async function checkIdentity(
  subject: Subject,
  wanted: InterfaceSettings,
  nic: InstanceNetworkInterface,
) {
  const { id, subnet, secondaryIpCount: count } = wanted;
  const secondaries = privateIpsOf(nic).length - 1;
  const isElsewhere = subnet !== undefined && !(await isSubnet(subject, subnet, nic.SubnetId));
  return [
    ...check('NetworkInterfaceId', id, nic.NetworkInterfaceId, BY_REPLACEMENT),
    ...(isElsewhere
      ? check('SubnetId', subnet.id ?? subnet.name, nic.SubnetId, BY_REPLACEMENT)
      : []),
    ...check('SecondaryPrivateIpAddressCount', count, secondaries, {
      ...BY_REPLACEMENT,
      differs: secondaries < (count ?? 0),
    }),
  ];
}

async function checkAttributes(
  subject: Subject,
  wanted: InterfaceSettings,
  nic: InstanceNetworkInterface,
) {
  const { api, spec, instance, region } = subject;
  const { NetworkInterfaceId = '', Attachment: { AttachmentId } = {} } = nic;
  if ((wanted.id ?? NetworkInterfaceId) !== NetworkInterfaceId) return [];
  const { sourceDestCheck, description, name, deleteOnTermination: DeleteOnTermination } = wanted;
  const inPlace = (change: object) => ({
    remedy: 'in-place' as const,
    mend: sending(subject, 'ModifyNetworkInterfaceAttribute', { NetworkInterfaceId, ...change }),
  });
  const tag = (tags: Record<string, string>, { write }: Mending) =>
    writeTags(api, region.name, [NetworkInterfaceId], tags, write);

  const deletion = inPlace({ Attachment: { AttachmentId, DeleteOnTermination } });
  // Adoption records an interface that the files only name, and that spares it.
  const isSpared = wanted.id && !(MARKS.managed in tagsOf(instance));
  const isDeleted = !isSpared && !outlivesInstance(instance, nic);
  const tagged = name === undefined ? undefined : await region.interfaces.byId(NetworkInterfaceId);
  return [
    ...check(
      'SourceDestCheck',
      sourceDestCheck,
      nic.SourceDestCheck,
      inPlace({ SourceDestCheck: { Value: sourceDestCheck } }),
    ),
    ...check(
      'Description',
      description,
      nic.Description,
      inPlace({ Description: { Value: description } }),
    ),
    ...check('DeleteOnTermination', DeleteOnTermination, isDeleted, {
      remedy: 'in-place',
      async mend(mending) {
        if (isKept(wanted)) await tag(keptMark(spec.name, wanted.deviceIndex), mending);
        await deletion.mend(mending);
      },
    }),
    ...check('Name', tagged && name, tagsOf({ Tags: tagged?.TagSet })[NAME_TAG], {
      remedy: 'in-place',
      mend: (mending) => tag({ [NAME_TAG]: name ?? '' }, mending),
      isReadApart: true,
    }),
  ];
}
