/** A successor takes over the tags and the security groups that others put on the old machine. */
import { isGroup, isOwnGroup, othersTags } from '../drift/annotations.ts';
import { groupEntry } from '../tags/record.ts';
import { interfaceAt, interfacesOf } from '../interfaces.ts';
import type { Tags } from '../tags/marks.ts';
import type { Ec2Settings, Named, Spec } from '../settings.ts';
import type { Leaver } from './method.ts';

/** This is a stored format. */
export interface Inheritance {
  tags: Tags;
  groups: { deviceIndex: number; id: string }[];
}

/** `lost` has a sentence on what cannot be passed on. */
export async function inheritanceOf(
  leaver: Leaver,
  spec: Spec | undefined,
): Promise<{ inheritance: Inheritance; lost: string[] }> {
  const { instance } = leaver;
  const tags = othersTags(instance);
  const groups = (spec ? interfacesOf(spec.settings) : []).flatMap(
    ({ id, deviceIndex, securityGroups }) => {
      const nic = id ? undefined : interfaceAt(instance, deviceIndex);
      return (nic?.Groups ?? [])
        .filter((group) => nic && !isOwnGroup(instance, nic, group))
        .filter((group) => !securityGroups.some((named) => isGroup(named, group)))
        .map(({ GroupId = '' }) => ({ deviceIndex, id: GroupId }));
    },
  );
  if (!spec || groups.length === 0 || (await staysInVpc(leaver, spec.settings))) {
    return { inheritance: { tags, groups }, lost: [] };
  }
  const ids = [...new Set(groups.map(({ id }) => id))].join(', ');
  const lost = `The new machine is in another VPC, and so lacks the security groups that others added: ${ids}.`;
  return { inheritance: { tags, groups: [] }, lost: [lost] };
}

async function staysInVpc({ instance, region, lookups, related }: Leaver, settings: Ec2Settings) {
  if (settings.region !== region.name) return false;
  const stays = settings.placements.map(async ({ subnet, zone }) =>
    subnet
      ? (await lookups.subnet(region.name, subnet, zone)).vpcId === instance.VpcId
      : (await related.subnet(region.name, instance.SubnetId)).isDefault,
  );
  return (await Promise.all(stays)).every(Boolean);
}

export function inheriting(settings: Ec2Settings, { tags, groups }: Inheritance): Ec2Settings {
  const adding = (deviceIndex: number, named: Named[]): Named[] => [
    ...named,
    ...groups.filter((one) => one.deviceIndex === deviceIndex).map(({ id }) => ({ id })),
  ];
  const interfaces = settings.interfaces.map((one) => {
    const usesCommon = one.deviceIndex === 0 && one.securityGroups.length === 0;
    return one.id || usesCommon
      ? one
      : { ...one, securityGroups: adding(one.deviceIndex, one.securityGroups) };
  });
  return {
    ...settings,
    interfaces,
    securityGroups: adding(0, settings.securityGroups),
    inheritedTags: tags,
    inheritedGroups: groups.map(({ deviceIndex, id }) => groupEntry(deviceIndex, id)),
  };
}
