import type { Pairing, Replacement } from '../../contract/drift.ts';
import type { PartName } from '../../contract/parts.ts';
import type { ComputeApi } from '../api/compute-api.ts';
import type { Images } from '../images.ts';
import type { GceSettings } from '../settings.ts';
import { withoutDisks } from '../kept-disks.ts';
import { excessOfAnnotations } from './inheritance.ts';
import { fatesOfDisks } from './disk-outcomes.ts';
import { holdersOfInternalIp } from './internal-ips.ts';
import { imposedDefaults, settingsWithoutKeys } from './left-out.ts';
import { fits, heldIn, SLOTS } from './network.ts';
import { unmetPrerequisites } from './prerequisites.ts';
import { othersHolding, type InstanceView } from './instance-views.ts';
import { misfitsOfSuccessor } from './size-fit.ts';
import { diskNameOf } from './wanted-disks.ts';

type Subject = Pairing<GceSettings>;

interface Findings {
  obstacles: string[];
  inherited: PartName[];
}

const PROTECTED =
  'It has deletion protection. Set "deletion_protection: false" and apply that with --update first.';

export async function replacementOf(
  api: ComputeApi,
  images: Images,
  subject: Subject,
  sighting: InstanceView,
): Promise<Replacement> {
  const disks = await fatesOfDisks(images, subject, sighting);
  const addresses = await fateOfAddresses(api.project, subject, sighting);
  const keptVolumes = disks.flatMap(({ kept }) => kept ?? []);
  const keptNames = keptVolumes.map(({ name }) => name);
  const obstacles = [
    ...(await unmetPrerequisites(api, images, withoutDisks(subject.spec, keptNames))),
    ...(sighting.instance.deletionProtection ? [PROTECTED] : []),
    ...disks.flatMap(({ obstacle }) => obstacle ?? []),
    ...addresses.obstacles,
    ...(await misfitsOfSuccessor(api, subject, sighting, keptVolumes)),
    ...excessOfAnnotations(subject.spec, sighting.instance),
    ...(await imposedDefaults(api, images, subject.spec, sighting)),
  ];
  const rawDisks = subject.spec.settings.rawDisks?.filter(({ source }) => source) ?? [];
  const replacement = {
    inherited: [
      ...keptVolumes.map(({ name, disk }): PartName => ({
        kind: 'volume',
        name: disk?.name ?? name,
      })),
      ...rawDisks.map((disk): PartName => ({
        kind: disk.boot ? 'boot_disk' : 'volume',
        name: diskNameOf(disk),
      })),
      ...addresses.inherited,
    ],
    losses: [
      ...disks.flatMap(({ outcome }) => outcome ?? []),
      ...settingsWithoutKeys(sighting.instance),
    ],
  };
  return obstacles.length > 0 ? { ...replacement, obstacle: obstacles.join(' ') } : replacement;
}

async function fateOfAddresses(
  project: string,
  subject: Subject,
  sighting: InstanceView,
): Promise<Findings> {
  const { spec, machine } = subject;
  const { instance, around } = sighting;
  const findings: Findings = { obstacles: [], inherited: [] };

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
    if (wanted) findings.inherited.push({ kind: 'address', name: wanted.name });
    else if (ip && ip === spec.settings.internalIp)
      findings.inherited.push({ kind: 'address', name: ip });
  }
  return findings;
}
