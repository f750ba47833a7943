/**
 * Decides how an instance is kept. It stays whole wherever it can: stopped, and under another name.
 * But it never lets go of its first interface or its private addresses, and EC2 cannot stop a one-time
 * spot instance. Such an instance is terminated, and its volumes are kept for a new one.
 */
import type { Succession } from '../../contract/way-back.ts';
import type { Subject } from '../drift/check.ts';
import { imageIdOf, isInterrupted, isProtected } from '../drift/compute.ts';
import { outlivesInstance } from '../tags/record.ts';
import type { Outlook } from '../drift/replacement.ts';
import { interfacesOf, privateIpsOf } from '../interfaces.ts';
import { MOST_TAGS, tagsOf } from '../tags/marks.ts';
import { whyNeverStopped } from '../instances/power.ts';
import type { Ec2Settings } from '../settings.ts';
import { holdingsOf, holdingTags } from './holdings.ts';

export type Leaver = Omit<Subject, 'spec' | 'settings'>;

export interface Method extends Outlook {
  /** This is set if only the volumes are kept. An instance that takes them is launched from this image. */
  carrierImageId?: string;
}

/** Setting an instance aside adds these to the record of what it holds: leaving, kept-for and a probe. */
const FURTHER_TAGS = 3;
/** A carrier has these too: whose it is, its spare volume and the former image. */
const CARRIER_TAGS = 3;

const WITHOUT_WAY_BACK =
  'To replace it with no way back, destroy it with -d and run the map again: its Elastic IPs and kept volumes return.';

export async function chooseMethod(
  leaver: Leaver,
  succession: Succession<Ec2Settings>,
): Promise<Method> {
  const { api, instance, related } = leaver;
  const reason = (await whyNeverStopped(api, instance)) ?? whyInTheWay(leaver, succession);
  const obstacles = [];
  if (await isProtected(leaver)) {
    obstacles.push(
      'It has termination protection. Set "termination_protection: False" and apply that with --update first.',
    );
  }
  const tags = { ...tagsOf(instance), ...holdingTags(holdingsOf(instance)) };
  const counted = Object.keys(tags).filter((key) => !key.startsWith('aws:'));
  const excess = counted.length + FURTHER_TAGS + (reason ? CARRIER_TAGS : 0) - MOST_TAGS;
  if (excess > 0)
    obstacles.push(
      `It lacks the room for the marks of a way back. Take ${excess} of its tags off first.`,
    );

  if (!reason) {
    if (await related.hasStopProtection(instance)) {
      obstacles.push(
        'It has stop protection, and is stopped to be kept as the way back. Switch that off first.',
      );
    }
    return { obstacles, notes: [] };
  }
  if (instance.RootDeviceType === 'instance-store') {
    return {
      obstacles: [...obstacles, `${reason} Nothing of it could be kept. ${WITHOUT_WAY_BACK}`],
      notes: [],
    };
  }
  const carrierImageId = await carrierImageFor(leaver, succession);
  if (!carrierImageId) {
    obstacles.push(
      `${reason} Its volumes could not be put back in a new instance, because its image ${imageIdOf(instance)} is gone. ${WITHOUT_WAY_BACK}`,
    );
  }
  const kind =
    instance.InstanceLifecycle === 'spot' ? 'a new on-demand instance' : 'a new instance';
  const note = `${reason} So it is terminated, and only its volumes are the way back. If it is put back, it is ${kind}.`;
  return { carrierImageId, obstacles, notes: [note] };
}

function whyInTheWay(
  { instance, region }: Leaver,
  { spec, yieldsAddress }: Succession<Ec2Settings>,
) {
  if (isInterrupted(instance)) return 'EC2 would start it again by itself, beside the new machine.';
  if (yieldsAddress) return 'Another machine needs its address.';
  const wanted = spec?.settings.region === region.name ? interfacesOf(spec.settings) : [];
  for (const nic of instance.NetworkInterfaces ?? []) {
    const isReused = ({ id, deviceIndex, deleteOnTermination }: (typeof wanted)[number]) =>
      id
        ? id === nic.NetworkInterfaceId
        : !deleteOnTermination &&
          deviceIndex === nic.Attachment?.DeviceIndex &&
          outlivesInstance(instance, nic);
    if (wanted.some(isReused)) return 'The new machine needs its network interface.';
    const fixed = wanted.flatMap(({ privateIps }) => privateIps);
    if (privateIpsOf(nic).some((ip) => fixed.includes(ip)))
      return 'The new machine needs its private address.';
  }
  return undefined;
}

/** The successor's image will do for one that is gone, if the root volume boots in the same way. */
async function carrierImageFor(
  { instance, related, lookups, region }: Leaver,
  { spec }: Succession<Ec2Settings>,
) {
  if (await related.image(region.name, instance.ImageId)) return instance.ImageId;
  if (spec?.settings.region !== region.name) return undefined;
  const { ImageId, Architecture, RootDeviceType } = await lookups.image(spec.settings);
  return Architecture === instance.Architecture && RootDeviceType === 'ebs' ? ImageId : undefined;
}
