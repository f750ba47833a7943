import type { Pairing, Replacement } from '../../drift.ts';
import type { ComputeApi } from '../api/compute-api.ts';
import type { Images } from '../images.ts';
import type { GceSettings } from '../settings.ts';
import { withoutVolumes } from '../volumes.ts';
import { fatesOfDisks } from './disk-fates.ts';
import { holdersOfInternalIp } from './internal-ips.ts';
import { fits, heldIn, regionOfInstance, SLOTS } from './network.ts';
import { unmetPrerequisites } from './prerequisites.ts';
import { othersHolding, type Sighting } from './sightings.ts';

type Subject = Pairing<GceSettings>;

interface Findings {
  obstacles: string[];
  losses: string[];
}

const PROTECTED =
  'It has deletion protection. Set "deletion_protection: false" and apply that with --update first.';

export async function replacementOf(
  api: ComputeApi,
  images: Images,
  subject: Subject,
  sighting: Sighting,
): Promise<Replacement> {
  const disks = await fatesOfDisks(images, subject, sighting);
  const addresses = await fateOfAddresses(api.project, subject, sighting);
  const keptVolumes = disks.flatMap(({ kept }) => kept ?? []);
  const obstacles = [
    ...(await unmetPrerequisites(api, images, withoutVolumes(subject.spec, keptVolumes))),
    ...(sighting.instance.deletionProtection ? [PROTECTED] : []),
    ...disks.flatMap(({ obstacle }) => obstacle ?? []),
    ...addresses.obstacles,
  ];
  const losses = [...disks.flatMap(({ outcome }) => outcome ?? []), ...addresses.losses];
  return obstacles.length > 0 ? { obstacle: obstacles.join(' '), losses } : { losses };
}

async function fateOfAddresses(
  project: string,
  subject: Subject,
  sighting: Sighting,
): Promise<Findings> {
  const { spec, machine } = subject;
  const { instance, around } = sighting;
  const findings: Findings = { obstacles: [], losses: [] };
  const region = regionOfInstance(instance);

  for (const holder of await holdersOfInternalIp(project, subject, sighting)) {
    findings.obstacles.push(`The internal_ip ${spec.settings.internalIp} is in use by ${holder}.`);
  }
  for (const slot of SLOTS) {
    const need = spec.addresses.find(fits(slot));
    const wanted = need && (await around.address(need));
    const holders = othersHolding(wanted, machine);
    if (holders.length > 0) {
      findings.obstacles.push(`Address ${wanted?.name} is in use by ${holders.join(', ')}.`);
    }

    const ip = heldIn(slot, instance)?.ip;
    if (!ip || ip === wanted?.ip || ip === spec.settings.internalIp) continue;
    const reserved = await around.address({ role: slot.role, region, ip });
    findings.losses.push(
      reserved?.users.includes(machine.name)
        ? `Address ${reserved.name} (${ip}) stays reserved, but the new machine does not get it.`
        : `The ${slot.role} address ${ip} is not reserved, and is lost.`,
    );
  }
  return findings;
}
