import type { Write } from '../../contract/driver.ts';
import { definiteConflict, DriverError } from '../../contract/errors.ts';
import type { Ec2Api } from '../api/ec2-api.ts';
import { hasCode, isMissing, unlessMissing } from '../api/failures.ts';
import type { Instance, Volume } from '../api/sdk.ts';
import { nameOf, zoneOf } from '../machine.ts';
import { MARKS, tagList, tagsOf, type Tags } from '../tags/marks.ts';
import type { Prober } from '../instances/probe.ts';
import type { Spec } from '../settings.ts';
import { writeTags } from '../tags/write.ts';
import { createVolume } from './create.ts';
import { attachmentsOf, isDeleted, KeptVolumes, ROOT } from './kept.ts';
import { describeStranded, keptFor, surveyVolumes } from './survey.ts';
import { attachedTo, isAt, slotOf, wantedVolumes, type WantedVolume } from './wanted.ts';

interface Attachment {
  device: string;
  volumeId: string;
}

/** A volume takes about this long at most to come off an instance that is being terminated. */
const DETACHING_MS = 120_000;

const RETRY_IF_NEW = { retryIf: isMissing };

/** Gives instances their EBS volumes. Every write is safe to repeat, and resolves once a read shows it. */
export class Volumes {
  readonly kept: KeptVolumes;
  private readonly api: Ec2Api;
  private readonly prober: Prober;

  constructor(api: Ec2Api, prober: Prober) {
    this.api = api;
    this.prober = prober;
    this.kept = new KeptVolumes(api);
  }

  /** Reads volumes that an instance shows as attached, and waits for any that reads do not show yet. */
  async read(location: string, ids: string[]): Promise<Volume[]> {
    const region = this.api.in(location);
    const reads = ids.map((id) => region.watch(() => region.volumes.byId(id), region.readLagMs));
    return (await Promise.all(reads)).filter((volume) => volume !== undefined);
  }

  /** Says why the instance could not be given the volumes that it lacks. */
  async obstacleTo(spec: Spec, instance: Instance): Promise<string | undefined> {
    const zone = zoneOf(instance);
    const isLacking = ({ device }: { device: string }) => !attachedTo(instance).some(isAt(device));
    const volumes = spec.settings.volumes.filter(isLacking);
    const deviceMappings = spec.settings.deviceMappings.filter(isLacking);
    const lacking = { ...spec, settings: { ...spec.settings, volumes, deviceMappings } };
    const kept = await this.kept.of(spec.name, zone);
    const { existing, obstacle } = await surveyVolumes(this.api, lacking, kept);
    const stranded = existing.find((volume) => volume.zone !== zone);
    return obstacle ?? (stranded && describeStranded(stranded, zone));
  }

  /** Makes the instance's volumes at these devices as the files ask, but for their size and type. */
  provide(spec: Spec, instance: Instance, devices: string[], write: Write): Promise<void> {
    const isDue = (wanted: WantedVolume) => devices.some((device) => isAt(device)(wanted));
    return this.converge(spec.name, instance, wantedVolumes(spec.settings).filter(isDue), write);
  }

  /**
   * Attaches each volume that is lacking, marks those that are to be kept, and only then lets them
   * outlive the machine.
   */
  async converge(
    machine: string,
    instance: Instance,
    all: WantedVolume[],
    write: Write,
    { isLaunch = false } = {},
  ): Promise<void> {
    const zone = zoneOf(instance);
    await this.markNamed(instance, all, write);
    const toSwitch: { device: string; isKept: boolean }[] = [];

    for (const wanted of all) {
      const { isKept } = wanted;
      const had = attachedTo(instance).find(isAt(wanted.device));
      const device = had?.device ?? wanted.device;
      const id = had?.volumeId ?? (await this.supply(machine, instance, wanted, write, isLaunch));
      if (wanted.volumeId && wanted.volumeId !== id) {
        throw definiteConflict(`It has the volume ${id} at ${device}. Detach that first.`);
      }

      // An earlier attempt may have got no further than asking for it.
      if (had && statusAt(instance, id) === 'attaching')
        await this.awaitAttached(instance, id, write);

      const isOwnKept = isKept && !wanted.volumeId;
      const mark = { [MARKS.machine]: machine, [MARKS.device]: had?.isRoot ? ROOT : device };
      await this.tag(zone, id, { ...wanted.tags, ...(isOwnKept && mark) }, write);
      if (isOwnKept && !had?.isRoot)
        await this.kept.remember(machine, { kept: [{ id, zone, device }] });
      // A launch's own volumes are known to go with it, and one that was attached to outlive it.
      const isAsAsked = had ? isLaunch && !isKept && !had.isKept : isKept;
      if (isKept !== undefined && !isAsAsked) toSwitch.push({ device, isKept });
    }
    if (toSwitch.length > 0) await this.setKept(instance, toSwitch, write);
  }

  /** Says which of the attached volumes outlive the instance. One that no longer does loses its device's mark. */
  async setKept(instance: Instance, changes: { device: string; isKept: boolean }[], write: Write) {
    const BlockDeviceMappings = changes.map(({ device, isKept }) => ({
      DeviceName: device,
      Ebs: { DeleteOnTermination: !isKept },
    }));
    const request = { InstanceId: instance.InstanceId, BlockDeviceMappings };
    await this.api
      .in(zoneOf(instance))
      .write('ModifyInstanceAttribute', request, write, RETRY_IF_NEW);
    const isDone = (shown: Instance) =>
      changes.every(
        ({ device, isKept }) => attachedTo(shown).find(isAt(device))?.isKept === isKept,
      );
    await this.prober.confirm(instance, isDone, 'with its volumes kept as asked', write);

    const dropped = attachedTo(instance)
      .filter((had) => changes.some((change) => !change.isKept && isAt(had.device)(change)))
      .map(({ volumeId }) => volumeId);
    if (dropped.length === 0) return;
    await writeTags(this.api, zoneOf(instance), dropped, { [MARKS.device]: null }, write);
    await this.kept.remember(nameOf(instance), { dropped });
  }

  async attach(location: string, instance: Instance, what: Attachment, write: Write) {
    const region = this.api.in(location);
    const { device: Device, volumeId: VolumeId } = what;
    const { InstanceId } = instance;
    let busy: unknown;
    const send = () =>
      region.write('AttachVolume', { Device, VolumeId, InstanceId }, write, RETRY_IF_NEW).then(
        () => true,
        async (error: unknown) => {
          if (!isBusy(error)) throw error;
          busy = error;
          return isOn(await region.volumes.byId(VolumeId), instance);
        },
      );
    if (!(await region.watch(send, region.readLagMs + DETACHING_MS))) throw busy;
    await this.awaitAttached(instance, VolumeId, write);
  }

  private awaitAttached(instance: Instance, id: string, write: Write): Promise<void> {
    const hasIt = (shown: Instance) => statusAt(shown, id) === 'attached';
    return this.prober.confirm(instance, hasIt, `with the volume ${id}`, write);
  }

  /** Does nothing to a volume that another instance has by now. */
  async detach(location: string, instance: Instance, { volumeId }: Attachment, write: Write) {
    const region = this.api.in(location);
    const request = { VolumeId: volumeId, InstanceId: instance.InstanceId };
    const has = (shown: Instance) => attachedTo(shown).some((one) => one.volumeId === volumeId);
    const retryIf = (error: DriverError) =>
      isMissing(error) && !hasCode(error, 'InvalidAttachment.NotFound');
    await region.write('DetachVolume', request, write, { retryIf }).catch((error: unknown) => {
      const isOff =
        hasCode(error, 'IncorrectState') && /'(available|detaching)'/.test(error.message);
      if (!isOff && !isMissing(error)) throw error;
    });
    await this.prober.confirm(instance, (shown) => !has(shown), `without ${volumeId}`, write);
    await region.until(
      `${volumeId} as detached`,
      async () => !isOn(await region.volumes.byId(volumeId), instance),
    );
  }

  async tag(location: string, id: string, tags: Tags, write: Write): Promise<void> {
    const Tags = tagList(tags);
    if (Tags.length === 0) return;
    const region = this.api.in(location);
    await region.write('CreateTags', { Resources: [id], Tags }, write, RETRY_IF_NEW);
    await region.until(`the tags of ${id}`, async () => {
      const shown = tagsOf(await region.volumes.byId(id));
      return Object.entries(tags).every(([key, value]) => shown[key] === value);
    });
  }

  /** EC2 itself refuses to delete a volume that is attached. */
  async delete(location: string, id: string, write: Write): Promise<void> {
    const region = this.api.in(location);
    const owner = tagsOf(await region.volumes.byId(id))[MARKS.machine];
    await region
      .write('DeleteVolume', { VolumeId: id }, write, write.repeated ? {} : RETRY_IF_NEW)
      .catch(unlessMissing);
    if (owner) await this.kept.remember(owner, { dropped: [id] });
    await region.until(`${id} as deleted`, async () => {
      const volume = await region.volumes.byId(id);
      return !volume || isDeleted(volume);
    });
  }

  /** Attaches the volume that the files name, or else the kept one, or else a new one. Gives its id. */
  private async supply(
    machine: string,
    instance: Instance,
    wanted: WantedVolume,
    write: Write,
    isLaunch: boolean,
  ): Promise<string> {
    const zone = zoneOf(instance);
    const attach = async (volumeId: string) => {
      await this.attach(zone, instance, { device: wanted.device, volumeId }, write);
      return volumeId;
    };
    if (wanted.volumeId) return attach(wanted.volumeId);
    const keptId = await this.findKept(machine, wanted, zone, isLaunch);
    try {
      if (keptId) return await attach(keptId);
    } catch (error) {
      if (!keptId || !hasCode(error, 'InvalidVolume.NotFound')) throw error;
      write.warn(`Its kept volume ${keptId} has been deleted, so it gets a new one.`);
      await this.kept.remember(machine, { dropped: [keptId] });
    }
    return attach(await createVolume(this.api.in(zone), machine, instance, wanted, write));
  }

  /** A launch leaves out only a volume that it has found, so a read that then misses it is stale. */
  private async findKept(machine: string, wanted: WantedVolume, zone: string, isLaunch: boolean) {
    const region = this.api.in(zone);
    const look = async () => keptFor(wanted, await this.kept.of(machine, zone));
    const volume = await region.watch(look, isLaunch && wanted.isKept ? region.readLagMs : 0);
    if (typeof volume === 'string') throw definiteConflict(volume);
    if (volume && volume.zone !== zone)
      throw definiteConflict(describeStranded({ ...volume, wanted }, zone));
    return volume?.id;
  }

  /** The instance records which volumes the files only name, so that none is later marked as its own. */
  private async markNamed(instance: Instance, all: WantedVolume[], write: Write): Promise<void> {
    const had = namedSlotsIn(tagsOf(instance));
    const slots = new Set(had);
    for (const { device, volumeId } of all) slots[volumeId ? 'add' : 'delete'](slotOf(device));
    const text = [...slots].toSorted().join(' ');
    if (text === had.join(' ')) return;
    const changes = { [MARKS.namedVolumes]: text || null };
    await writeTags(this.api, zoneOf(instance), [instance.InstanceId ?? ''], changes, write);
  }
}

export const namedSlotsIn = (tags: Tags): string[] => tags[MARKS.namedVolumes]?.split(' ') ?? [];

const statusAt = ({ BlockDeviceMappings = [] }: Instance, id: string) =>
  BlockDeviceMappings.find(({ Ebs }) => Ebs?.VolumeId === id)?.Ebs?.Status;

const isOn = (volume: Volume | undefined, { InstanceId }: Instance): boolean =>
  volume !== undefined && attachmentsOf(volume).some((to) => to.InstanceId === InstanceId);

/** The volume is still being made or detached, or an earlier send has attached it. */
const isBusy = (error: unknown): boolean =>
  hasCode(error, 'VolumeInUse', 'IncorrectState') ||
  (hasCode(error, 'InvalidParameterValue') && /already in use/i.test(error.message));
