import type { Difference, DriftDriver, Hardware, Replacement } from '../../contract/drift.ts';
import type { Pairing, UpdateRequest } from '../../contract/drift.ts';
import type { Machine, Write } from '../../contract/driver.ts';
import { DriverError, isFailure } from '../../contract/errors.ts';
import { checkUnclaimed } from '../../kit/adoption.ts';
import type { Instance } from '../api/sdk.ts';
import { isFromBefore } from '../instances/instances.ts';
import { zoneOf } from '../machine.ts';
import { MARKS, tagsOf } from '../tags/marks.ts';
import type { Ec2Settings, Spec } from '../settings.ts';
import { writeTags } from '../tags/write.ts';
import { wantedVolumes } from '../volumes/wanted.ts';
import { checkAddresses } from './addresses.ts';
import { markInterfaces, marksOfAdoption, nameAddresses } from './adoption.ts';
import { checkDestroyChoice, checkGroups, checkTags, groupings } from './annotations.ts';
import { inService, presentOf, type Check, type DriverParts, type Subject } from './check.ts';
import {
  checkFixedSettings,
  checkImage,
  checkMetadataOptions,
  checkProtection,
  checkSpot,
  isInterrupted,
} from './compute.ts';
import {
  checkHardware,
  hardwareOf,
  misfitsOf,
  restoreHardware,
  withCostOfRestart,
} from './hardware.ts';
import { checkInstanceProfile } from './instance-profile.ts';
import { checkInterfaces, checkPlacement } from './network.ts';
import { digestOfValue, type Related } from './related.ts';
import { replacementOf, type Outlook } from './replacement.ts';
import { checkUserData, USER_DATA } from './user-data.ts';
import { checkVolumes, fieldOfVolume, tagFieldsOf } from './volumes.ts';

/** A plan lists the differences in this order, and an update corrects them in it. */
const COMPARISONS: ((subject: Subject) => Check[] | Promise<Check[]>)[] = [
  checkPlacement,
  checkImage,
  checkHardware,
  checkUserData,
  checkFixedSettings,
  checkSpot,
  checkVolumes,
  checkInterfaces,
  checkGroups,
  checkAddresses,
  checkInstanceProfile,
  checkMetadataOptions,
  checkProtection,
  checkTags,
  checkDestroyChoice,
];

const NEED_A_STOP = ['size', 'ebs_optimized', USER_DATA];

export class Ec2Drift implements DriftDriver<Ec2Settings> {
  private readonly parts: DriverParts;
  private readonly related: Related;
  private readonly outlookOf: (subject: Subject) => Promise<Outlook>;

  constructor(
    { api, instances, lookups, resources }: DriverParts,
    related: Related,
    outlookOf: Ec2Drift['outlookOf'],
  ) {
    this.parts = { api, instances, lookups, resources };
    this.related = related;
    this.outlookOf = outlookOf;
  }

  async compare(pairing: Pairing<Ec2Settings>): Promise<Difference[]> {
    const differing = await differencesOf(await this.asRead(pairing));
    return differing.map(({ field, wanted, found, remedy, warning, loses }) => ({
      field,
      wanted,
      found,
      remedy,
      ...(warning && { warning }),
      ...(loses && { loses }),
    }));
  }

  async obstacleToUpdate(pairing: Pairing<Ec2Settings>, fields: string[]) {
    const subject = await this.asRead(pairing);
    const { spec, instance, resources, lookups, region } = subject;
    const obstacles = await misfitsOf(subject, fields);
    const mustStop =
      pairing.machine.state !== 'stopped' && fields.some((one) => NEED_A_STOP.includes(one));
    if (mustStop && (await this.related.hasStopProtection(instance))) {
      obstacles.push(
        'It has stop protection, and this change needs a stop. Switch that off first.',
      );
    }
    if (wantedVolumes(spec.settings).some((one) => fields.includes(fieldOfVolume(one)))) {
      obstacles.push((await resources.volumes.obstacleTo(spec, instance)) ?? '');
    }
    for (const { nic, named } of groupings(subject).filter(({ field }) => fields.includes(field))) {
      await lookups.groupIds(region.name, nic.VpcId, named).catch((error: unknown) => {
        if (!isFailure(error, 'invalid')) throw error;
        obstacles.push(error.message);
      });
    }
    return obstacles.filter(Boolean).join(' ') || undefined;
  }

  /** A field is written even if it seems right: the stop may have hidden the difference, or a read lags. */
  async update(request: UpdateRequest<Ec2Settings>, write: Write): Promise<void> {
    const { fields, addresses } = request;
    if (fields.length === 0) return;
    const subject = await this.asPresent(request, write);
    const isDue = ({ field }: Check) => fields.includes(field);
    const due = (await checksOf(subject)).filter(isDue);
    const fixed = due.filter(({ differs, remedy }) => differs && remedy === 'replace');
    if (fixed.length > 0) {
      const message = `Only a new machine can have another ${fixed.map(({ field }) => field).join(', ')}.`;
      throw new DriverError('invalid', message, { definite: true });
    }

    for (const mend of new Set(due.map((one) => one.mend))) {
      await mend?.({ write, fields, addresses });
      const apart = due.filter((one) => one.mend === mend && one.isReadApart);
      await this.related.noteUpdated(
        subject.instance,
        apart.map(({ field, wanted }) => [field, wanted]),
      );
    }

    // A difference that outlasts the lag is somebody else's doing, and the engine reports it.
    const { api, instances, resources } = this.parts;
    let after = subject.instance;
    await subject.region.watch(async () => {
      after = await resources.prober.present(request.machine, write);
      if (isFromBefore(subject.instance, after)) return false;
      const checks = await checksOf(this.subjectOf(request.spec, after));
      return !checks.some((one) => one.differs && isDue(one));
    }, subject.region.readLagMs);
    await api.host.saw?.(instances.machineOf(after));
  }

  /** A read of a new machine's volumes, interfaces or spot request may still lack their tags. */
  async noteMade({ settings }: Spec, machine: Machine): Promise<void> {
    const { interfaces, spot } = settings;
    const values: [string, unknown][] = wantedVolumes(settings).flatMap(tagFieldsOf);
    for (const { deviceIndex, name } of interfaces) {
      if (name !== undefined) values.push([`network_interfaces.${deviceIndex}.Name`, name]);
    }
    for (const [key, value] of Object.entries(spot?.tags ?? {})) {
      values.push([`spot_config.tag.${key}`, value]);
    }
    await this.related.noteUpdated(await this.parts.instances.of(machine), values);
  }

  async hardwareOf({ machine }: Pairing<Ec2Settings>, fields: string[]): Promise<Hardware> {
    return hardwareOf(await this.parts.instances.of(machine), fields);
  }

  async restoreHardware(machine: Machine, former: Hardware, write: Write): Promise<void> {
    const { api, instances, resources } = this.parts;
    const instance = await instances.of(machine);
    await restoreHardware({ region: api.in(machine.location), instance }, former, write);
    const isRestored = (shown: Instance) =>
      Object.entries(hardwareOf(shown, Object.keys(former))).every(
        ([key, to]) => former[key] === to,
      );
    await resources.prober.confirm(instance, isRestored, 'with its former hardware', write);
  }

  /** The machine's own marks come last, since one that has them is not adopted again. */
  async adopt(pairing: Pairing<Ec2Settings>, write: Write): Promise<void> {
    const subject = await this.asPresent(pairing, write);
    const { api, instance, resources } = subject;
    checkUnclaimed(pairing, tagsOf(instance)[MARKS.map]);
    await nameAddresses(subject, write);
    await markInterfaces(subject, write);
    await writeTags(
      api,
      zoneOf(instance),
      [pairing.machine.id],
      await marksOfAdoption(subject),
      write,
    );
    await resources.prober.confirm(instance, () => true, 'as adopted', write);
  }

  async replacementOf(pairing: Pairing<Ec2Settings>): Promise<Replacement> {
    const subject = await this.asRead(pairing);
    return replacementOf(subject, await differencesOf(subject), await this.outlookOf(subject));
  }

  async wasPreempted(machine: Machine): Promise<boolean> {
    return isInterrupted(await this.parts.instances.of(machine));
  }

  private async asRead({ spec, machine }: Pairing<Ec2Settings>): Promise<Subject> {
    return this.subjectOf(spec, await this.parts.instances.of(machine));
  }

  private async asPresent({ spec, machine }: Pairing<Ec2Settings>, write: Write): Promise<Subject> {
    return this.subjectOf(spec, inService(await presentOf(this.parts, machine, write)));
  }

  private subjectOf(spec: Spec, instance: Instance): Subject {
    const { parts, related } = this;
    const region = parts.api.in(zoneOf(instance));
    return { ...parts, spec, settings: spec.settings, instance, region, related };
  }
}

async function checksOf(subject: Subject): Promise<Check[]> {
  const checks = (await Promise.all(COMPARISONS.map(async (compare) => compare(subject)))).flat();
  if (!checks.some(({ differs, isReadApart }) => differs && isReadApart)) return checks;
  const updated = await subject.related.latelyUpdated(subject.instance);
  const isUpdated = ({ field, wanted, isReadApart }: Check) =>
    isReadApart && updated[field]?.digest === digestOfValue(wanted);
  return checks.map((one) => (isUpdated(one) ? { ...one, differs: false } : one));
}

async function differencesOf(subject: Subject): Promise<Check[]> {
  const differing = (await checksOf(subject)).filter(({ differs }) => differs);
  return withCostOfRestart(subject, differing);
}
