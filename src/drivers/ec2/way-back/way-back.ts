/**
 * Sets an instance aside for its successor, and puts it back. Each write starts from a probed reading,
 * and so does only what is left to do, however EC2's reads lag and wherever an earlier write ended.
 */
import type { Machine, Write, WriteOutcome } from '../../contract/driver.ts';
import { definiteConflict, DriverError } from '../../contract/errors.ts';
import type {
  Kept,
  Predecessor,
  PutBackRequest,
  Succession,
  WayBackDriver,
} from '../../contract/way-back.ts';
import { claimLasting } from '../addresses/claims.ts';
import { unlessMissing } from '../api/failures.ts';
import type { Instance } from '../api/sdk.ts';
import { terminate } from '../destroy.ts';
import { inService, presentOf, type DriverParts, type Subject } from '../drift/check.ts';
import type { Related } from '../drift/related.ts';
import type { Outlook } from '../drift/replacement.ts';
import type { InstanceRef } from '../instances/instances.ts';
import { deviceIndexOf, isMachine, nameOf, refOf, zoneOf } from '../machine.ts';
import { MARKS, NAME_TAG, tagsOf, type TagChanges } from '../tags/marks.ts';
import { changePower } from '../instances/power.ts';
import { outlivesInstance } from '../tags/record.ts';
import type { Ec2Settings, Spec } from '../settings.ts';
import { writeTags } from '../tags/write.ts';
import { ROOT } from '../volumes/kept.ts';
import { attachedTo } from '../volumes/wanted.ts';
import { blueprintOf, type Blueprint } from './blueprint.ts';
import { Carriers, keptNameOf, stopHidden } from './carrier.ts';
import {
  allHoldings,
  giveUpAddresses,
  holdingTags,
  KEEPS,
  takeBack,
  withoutHoldingTags,
} from './holdings.ts';
import { inheritanceOf, inheriting, type Inheritance } from './inheritance.ts';
import { discardInstance, discardVolume, listKept } from './kept.ts';
import { chooseMethod } from './method.ts';

/** This is a stored format. It has a blueprint if only the volumes are kept. */
interface Description extends Inheritance {
  blueprint?: Blueprint;
}

/** This is a stored format. */
export interface WayBackCheckpoint {
  instanceId: string;
  wayBack: 'set aside' | 'in service';
}

/** The stop or the termination within a write must not pass for the whole of it. */
function under(write: Write, instanceId: string, wayBack: WayBackCheckpoint['wayBack']): Write {
  const checkpoint: WayBackCheckpoint = { instanceId, wayBack };
  const { id, repeated } = write;
  return { id, repeated, warn: (text) => write.warn(text), record: () => write.record(checkpoint) };
}

const kindOf = ({ isRoot }: { isRoot: boolean }) => (isRoot ? 'boot_disk' : 'volume');

export async function outlookOf(subject: Subject): Promise<Outlook> {
  const { spec } = subject;
  const [{ obstacles, notes }, { lost }] = await Promise.all([
    chooseMethod(subject, { spec, yieldsAddress: false }),
    inheritanceOf(subject, spec),
  ]);
  return { obstacles, notes: [...notes, ...lost] };
}

export class Ec2WayBack implements WayBackDriver<Ec2Settings> {
  private readonly parts: DriverParts;
  private readonly related: Related;

  constructor({ api, instances, lookups, resources }: DriverParts, related: Related) {
    this.parts = { api, instances, lookups, resources };
    this.related = related;
  }

  async describe(
    machine: Machine,
    succession: Succession<Ec2Settings> = { yieldsAddress: false },
  ): Promise<Predecessor> {
    const { parts, related } = this;
    const { id, name, location, mapId } = machine;
    const instance = await parts.instances.of(machine);
    const leaver = { ...parts, related, instance, region: parts.api.in(location) };
    const { obstacles, carrierImageId } = await chooseMethod(leaver, succession);
    if (obstacles.length > 0)
      throw new DriverError('invalid', obstacles.join(' '), { definite: true });

    const { inheritance } = await inheritanceOf(leaver, succession.spec);
    const owner = { location, machine: name, mapId };
    if (!carrierImageId) {
      return {
        kept: [{ kind: 'machine', id, name: keptNameOf(name, id), ...owner }],
        description: inheritance,
      };
    }
    const description: Description = {
      ...inheritance,
      blueprint: blueprintOf(instance, carrierImageId),
    };
    const going = attachedTo(instance).filter(({ isKept }) => !isKept);
    return {
      kept: going.map((one) => ({
        kind: kindOf(one),
        id: one.volumeId,
        name: one.volumeId,
        ...owner,
      })),
      description,
    };
  }

  async setAside(machine: Machine, given: Write, kept?: Kept[]): Promise<void> {
    const write = under(given, machine.id, 'set aside');
    const instance = await presentOf(this.parts, machine, write).catch(unlessMissing);
    const isWhole = kept?.some(({ kind }) => kind === 'machine') ?? true;
    if (instance && isMachine(instance)) {
      const record = {
        ...holdingTags(allHoldings(instance)),
        [MARKS.leaving]: isWhole ? KEEPS.whole : KEEPS.volumes,
      };
      await this.tag(instance, record, write);
      await (isWhole
        ? this.keepWhole(instance, write)
        : this.keepVolumes(instance, kept ?? [], write));
    }
    if (!isWhole) await this.awaitEnd(machine);
  }

  /** The name changes last. Until then it is the machine, and `reinstate` undoes the rest. */
  private async keepWhole(given: Instance, write: Write): Promise<void> {
    const { api, instances, resources } = this.parts;
    const { id, location } = refOf(given);
    const { State, LaunchTime } = await changePower(api, instances, given, 'stop', write);
    const instance = { ...given, State, LaunchTime };
    await giveUpAddresses(this.parts, instance, write);
    for (const volume of allHoldings(instance).volumes) {
      if (!volume.isKept || volume.device === ROOT) continue;
      await resources.volumes.detach(location, instance, volume, write);
    }
    const name = nameOf(instance);
    await this.tag(instance, { [NAME_TAG]: keptNameOf(name, id), [MARKS.keptFor]: name }, write);
    await resources.prober.confirm(instance, (shown) => !isMachine(shown), 'as set aside', write);
  }

  private async keepVolumes(instance: Instance, kept: Kept[], write: Write): Promise<void> {
    const { api, instances, resources } = this.parts;
    const isListed = (volumeId: string) => kept.some(({ id }) => id === volumeId);
    const stray = attachedTo(instance).find(
      ({ isKept, volumeId }) => !isKept && !isListed(volumeId),
    );
    if (stray) {
      const message = `It has gained the volume ${stray.volumeId}, which would be deleted with it. Plan again.`;
      throw definiteConflict(message);
    }
    const listed = attachedTo(instance).filter(({ volumeId }) => isListed(volumeId));
    const spared = listed.map(({ device }) => ({ device, isKept: true }));
    if (spared.length > 0) await resources.volumes.setKept(instance, spared, write);
    for (const { id, kind, location, machine, mapId } of kept) {
      const mark = {
        [MARKS.keptFor]: machine,
        [MARKS.keptAs]: kind,
        ...(mapId && { [MARKS.map]: mapId }),
      };
      await resources.volumes.tag(location, id, mark, write);
    }
    // As after a destroy, an interface that outlives the instance keeps its Elastic IPs.
    const lasting = (instance.NetworkInterfaces ?? [])
      .filter((nic) => outlivesInstance(instance, nic))
      .map(deviceIndexOf);
    await giveUpAddresses(this.parts, instance, write, lasting);
    await claimLasting(api.in(zoneOf(instance)), instance, write);
    await terminate(api, instances, instance, write);
  }

  /** Its private addresses are free only once EC2 has deleted its interfaces, or detached them. */
  private async awaitEnd(machine: Machine): Promise<void> {
    const region = this.parts.api.in(machine.location);
    await region.until(`the interfaces of ${machine.id} as free`, async () => {
      const held = await region.interfaces.where('attachment.instance-id', machine.id);
      return held.length === 0;
    });
  }

  successorOf(spec: Spec): Spec {
    return { ...spec, settings: { ...spec.settings, isSuccessor: true } };
  }

  inherit(spec: Spec, description: unknown): Spec {
    return { ...spec, settings: inheriting(spec.settings, description as Description) };
  }

  /** The name comes back last, since the engine starts a machine that it finds. */
  async putBack(request: PutBackRequest, given: Write): Promise<void> {
    const { machine, kept, takesAnyAddress } = request;
    const { blueprint } = request.description as Description;
    const id = blueprint?.instanceId ?? kept[0]?.id ?? '';
    const write = under(given, id, 'in service');
    const instance = blueprint
      ? await new Carriers(this.parts, this.related).build(blueprint, takesAnyAddress, write)
      : await this.stoppedOld({ id, location: machine.location }, write);

    await takeBack(this.parts, instance, write);
    const marks = {
      [MARKS.keptFor]: null,
      [MARKS.spareVolume]: null,
      ...withoutHoldingTags(instance),
    };
    await this.tag(instance, { [NAME_TAG]: machine.name, ...marks }, write);
    await this.parts.resources.prober.confirm(instance, isMachine, 'as put back', write);
  }

  /** A stale read may show it running, and the engine would then not start it. The stop settles that. */
  private async stoppedOld(ref: InstanceRef, write: Write): Promise<Instance> {
    const instance = await this.parts.resources.prober.present(ref, write);
    if (isMachine(instance)) return instance;
    return { ...(await stopHidden(this.parts, instance, write)), Tags: instance.Tags };
  }

  async reinstate(machine: Machine, given: Write): Promise<void> {
    const write = under(given, machine.id, 'in service');
    const instance = inService(await presentOf(this.parts, machine, write));
    // Someone has taken the kept mark off, and what it held is its successor's by now.
    const isRetired = machine.name.endsWith(keptNameOf('', machine.id));
    if (!isRetired) await takeBack(this.parts, instance, write);
    const marks = { [MARKS.leaving]: null, [MARKS.carrierOf]: null };
    await this.tag(instance, { ...withoutHoldingTags(instance), ...marks }, write);
    const isReinstated = (shown: Instance) => !(MARKS.leaving in tagsOf(shown));
    await this.parts.resources.prober.confirm(instance, isReinstated, 'as reinstated', write);
  }

  listKept(): Promise<Kept[]> {
    return listKept(this.parts.api);
  }

  discard(kept: Kept, write: Write): Promise<void> {
    return (kept.kind === 'machine' ? discardInstance : discardVolume)(this.parts, kept, write);
  }

  async markFinished(successor: Machine, write: Write): Promise<void> {
    await this.parts.instances.setTags(successor, { [MARKS.successor]: null }, write);
  }

  /** A write of many calls is done only once its last has been, and one that is not may be sent again. */
  async outcomeOf(
    location: string,
    { instanceId, wayBack }: WayBackCheckpoint,
  ): Promise<WriteOutcome> {
    if (wayBack === 'in service') return 'unseen';
    const instance = await this.parts.instances.read(location, instanceId);
    return instance && !isMachine(instance) ? 'applied' : 'unseen';
  }

  private tag(instance: Instance, changes: TagChanges, write: Write): Promise<void> {
    const { id, location } = refOf(instance);
    return writeTags(this.parts.api, location, [id], changes, write);
  }
}
