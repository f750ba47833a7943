import type { Pairing, Replacement } from '../../drift.ts';
import type { Instance } from '../api/sdk.ts';
import { diskNames } from '../instance-body.ts';
import type { GceSettings } from '../settings.ts';
import { fits, heldIn, regionOfInstance, SLOTS } from './network.ts';
import { othersHolding, type Sighting } from './sightings.ts';
import { diskNameOf } from './wanted-disks.ts';

type Subject = Pairing<GceSettings>;

interface Findings {
  obstacles: string[];
  losses: string[];
}

const PROTECTED =
  'It has deletion protection. Set "deletion_protection: false" and apply that with --update first.';

/** `unmet` are the obstacles that have nothing to do with the old machine. */
export async function replacementOf(
  subject: Subject,
  sighting: Sighting,
  unmet: string[],
): Promise<Replacement> {
  const { instance } = sighting;
  const disks = fateOfDisks(subject, instance);
  const addresses = await fateOfAddresses(subject, sighting);
  const strays = await straysInTheWay(subject, sighting);
  const protection = instance.deletionProtection ? [PROTECTED] : [];
  const obstacles = [
    ...unmet,
    ...protection,
    ...disks.obstacles,
    ...strays,
    ...addresses.obstacles,
  ];
  const losses = [...disks.losses, ...addresses.losses];
  return obstacles.length > 0 ? { obstacle: obstacles.join(' '), losses } : { losses };
}

function fateOfDisks({ spec, machine }: Subject, instance: Instance): Findings {
  const findings: Findings = { obstacles: [], losses: [] };
  const made = spec.locations.includes(machine.location) ? diskNames(spec) : [];
  const attachedAgain = (spec.settings.rawDisks ?? []).map(diskNameOf);

  for (const disk of instance.disks ?? []) {
    const name = diskNameOf(disk);
    const subject = `${disk.boot ? 'The boot disk' : 'The disk'} ${name}`;
    if (!disk.source) {
      findings.losses.push(`The local SSD ${disk.deviceName} is deleted, with its data.`);
    } else if (attachedAgain.includes(name)) {
      if (!disk.autoDelete) continue;
      findings.obstacles.push(
        `${subject} would be deleted with the old machine, and the new one needs it. Set "autoDelete: false" on it and apply that with --update first.`,
      );
    } else if (disk.autoDelete) {
      findings.losses.push(`${subject} is deleted, with its data.`);
    } else if (made.includes(name)) {
      findings.obstacles.push(
        `${subject} would outlive the old machine, and stand in the way of the new one's disk of that name. To keep it, attach it by "source" in ex_disks_gce_struct. To give it up, turn its auto-delete on and apply that with --update first.`,
      );
    } else {
      findings.losses.push(`${subject} is kept, but not attached to the new machine.`);
    }
  }
  return findings;
}

/** Disks that the old machine does not have, under names that the new one would give its own. */
async function straysInTheWay(
  { spec, machine }: Subject,
  { instance, around }: Sighting,
): Promise<string[]> {
  const own = (instance.disks ?? []).map(diskNameOf);
  const places = spec.locations.flatMap((zone) =>
    diskNames(spec)
      .filter((name) => zone !== machine.location || !own.includes(name))
      .map((name) => ({ zone, name })),
  );
  const disks = await Promise.all(places.map(({ zone, name }) => around.disk(zone, name)));
  return places
    .filter((_place, index) => disks[index])
    .map(
      ({ zone, name }) =>
        `A disk named ${name} is already in ${zone}, where the new machine would make one.`,
    );
}

async function fateOfAddresses(
  { spec, machine }: Subject,
  { instance, around }: Sighting,
): Promise<Findings> {
  const findings: Findings = { obstacles: [], losses: [] };
  const region = regionOfInstance(instance);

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
