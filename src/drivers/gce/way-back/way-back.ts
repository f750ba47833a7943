/**
 * An instance that is being replaced is deleted, since its successor needs its name and addresses.
 * Its disks stay, and it is put back as a new instance on those disks.
 */
import type { MachineSpec } from '../../../config/model/spec.ts';
import type { Machine, Write } from '../../contract/driver.ts';
import { DriverError, isFailure } from '../../contract/errors.ts';
import type { Kept, Predecessor, PutBackRequest, WayBackDriver } from '../../contract/way-back.ts';
import type { Disk, Instance } from '../api/sdk.ts';
import { Editor, type Edit, type Edited } from '../drift/editor.ts';
import { setLabels } from '../drift/edits.ts';
import { diskNameOf, type InstanceDisk } from '../drift/wanted-disks.ts';
import type { GceDriver } from '../driver.ts';
import { PROFILE_METADATA_KEY, RESERVED_LABEL_PREFIX } from '../marks.ts';
import { lastSegment, regionOf, scopeOf } from '../paths.ts';
import type { GceSettings } from '../settings.ts';
import { formerBody, formerOf, type Former } from './former-body.ts';
import { inheriting } from '../drift/inheritance.ts';
import {
  goesWith,
  keptKindOf,
  keptLabels,
  keptOf,
  leavingLabels,
  withoutKeptLabels,
  withoutLeavingLabels,
  withoutSuccessorLabel,
} from '../kept-marks.ts';
import { successorOf } from '../disk-stand-ins.ts';

type Spec = MachineSpec<GceSettings>;
type Labels = Record<string, string>;

const isOwnMetadata = (key: string) =>
  key === PROFILE_METADATA_KEY || key.startsWith(RESERVED_LABEL_PREFIX);

const heldBy = (instance: Instance): InstanceDisk[] =>
  (instance.disks ?? []).filter((disk) => goesWith(instance, disk));

export class GceWayBack implements WayBackDriver<GceSettings> {
  private readonly driver: GceDriver;

  constructor(driver: GceDriver) {
    this.driver = driver;
  }

  async describe(machine: Machine): Promise<Predecessor> {
    const instance = await this.driver.readInstance(machine);
    const [addresses, kept] = await Promise.all([
      this.driver.resources.heldBy(machine, ['address']),
      Promise.all(heldBy(instance).map((disk) => this.asKept(machine, disk))),
    ]);
    const reserved = addresses.flatMap(({ ip }) => ip ?? []);
    const isConfidential = instance.metadata?.items?.some(({ key }) => !isOwnMetadata(key ?? ''));
    return { kept, description: formerOf(instance, reserved), isConfidential };
  }

  /** The instance is marked first and unmarked last, so that its labels tell what is left to undo. */
  async setAside(machine: Machine, write: Write): Promise<void> {
    const editor = this.editorOf(machine, write);
    try {
      await editor.converge(
        async (instance) =>
          relabel(instance, leavingLabels(instance)) ?? (await this.nextToKeep(machine, instance)),
      );
    } catch (error) {
      // An earlier send of this write may have deleted it.
      if (!isFailure(error, 'not-found')) throw error;
      if ((await this.driver.find(machine))?.id === machine.id) throw error;
      return;
    }
    await this.driver.destroy(machine, write);
  }

  successorOf(spec: Spec, kept: Kept[]): Spec {
    return successorOf(spec, kept);
  }

  inherit(spec: Spec, description: unknown): Spec {
    return inheriting(spec, (description as Former).body);
  }

  async putBack(request: PutBackRequest, write: Write): Promise<void> {
    const { machine, kept, description, takesAnyAddress } = request;
    for (const { location, name, id } of kept) {
      if (String((await this.readDisk(location, name))?.id) === id) continue;
      throw new DriverError('not-found', `Someone has deleted its disk ${name}.`, {
        definite: true,
      });
    }
    const body = formerBody(description as Former, takesAnyAddress);
    await this.driver.insert(body, machine.location, write);
    if (body.disks?.some(({ type }) => type === 'SCRATCH')) {
      write.warn('Its local SSDs have come back empty.');
    }
  }

  reinstate(machine: Machine, write: Write): Promise<void> {
    return this.editorOf(machine, write).converge(
      async (instance) =>
        (await this.nextToReturn(machine, instance)) ??
        relabel(instance, withoutLeavingLabels(instance)),
    );
  }

  async listKept(): Promise<Kept[]> {
    return (await this.driver.diskSurvey()).keptAsWayBack();
  }

  async discard({ id, name, location, machine }: Kept, write: Write): Promise<void> {
    const disk = await this.readDisk(location, name);
    if (!disk || keptOf(disk)?.id !== id) return;
    const users = (disk.users ?? []).map(lastSegment);
    if (users.length === 0) {
      return this.driver.resources.release({ kind: 'disk', scope: location, name }, write);
    }
    // A disk may go on naming its user for a moment after that has been deleted.
    if (users.includes(machine)) {
      throw new DriverError('transient', `${machine} still uses it.`, { definite: true });
    }
    write.warn(`The disk ${name} of the old machine was left: ${users.join(', ')} uses it.`);
    const editor = this.editorOf({ id: '', name: machine, location }, write);
    await editor.send(relabelDisk(disk, withoutKeptLabels(disk)));
  }

  markFinished(successor: Machine, write: Write): Promise<void> {
    return this.editorOf(successor, write).converge((instance) =>
      relabel(instance, withoutSuccessorLabel(instance)),
    );
  }

  private async asKept({ name: machine, location, mapId }: Machine, attached: InstanceDisk) {
    const name = diskNameOf(attached);
    const isZonal = scopeOf(attached.source ?? '', 'zones') !== undefined;
    const disk = isZonal ? await this.driver.resources.readDisk(location, name) : undefined;
    if (!disk) {
      const message = `Its disk ${name} has auto-delete, and only a zonal disk can be kept until the new machine is deployed. Turn its auto-delete off first.`;
      throw new DriverError('invalid', message);
    }
    return {
      kind: keptKindOf(attached),
      id: String(disk.id),
      name,
      location,
      machine,
      mapId,
    } as const;
  }

  private async nextToKeep(machine: Machine, instance: Instance) {
    const { name, location } = machine;
    const attached = heldBy(instance).find(({ autoDelete }) => autoDelete);
    if (!attached) return undefined;
    const disk = await this.readDisk(location, diskNameOf(attached));
    const isMarked = !disk || keptOf(disk)?.machine === name;
    return isMarked
      ? setAutoDelete(attached, false)
      : relabelDisk(disk, keptLabels(disk, machine, attached));
  }

  private async nextToReturn({ location }: Machine, instance: Instance) {
    for (const attached of heldBy(instance)) {
      if (!attached.autoDelete) return setAutoDelete(attached, true);
      const disk = await this.readDisk(location, diskNameOf(attached));
      if (disk && keptOf(disk)) return relabelDisk(disk, withoutKeptLabels(disk));
    }
    return undefined;
  }

  /** Reads the disk itself, because a listing can lag behind the previous edit. */
  private readDisk(zone: string, disk: string): Promise<Disk | undefined> {
    const { api } = this.driver;
    return api.get('disks.get', regionOf(zone), () =>
      api.client('disks').get({ project: api.project, zone, disk }),
    );
  }

  private editorOf(machine: Edited, write: Write): Editor {
    return new Editor(this.driver.api, this.driver.writer, machine, write);
  }
}

/** Returns undefined if the instance has those labels. They differ only by keys that come or go. */
function relabel(instance: Instance, labels: Labels): Edit | undefined {
  const isSame = Object.keys(labels).length === Object.keys(instance.labels ?? {}).length;
  return isSame ? undefined : setLabels(instance, labels);
}

function relabelDisk({ name: resource, labelFingerprint }: Disk, labels: Labels): Edit {
  return {
    verb: 'setLabels',
    service: 'disks',
    request: { resource, zoneSetLabelsRequestResource: { labels, labelFingerprint } },
  };
}

function setAutoDelete({ deviceName }: InstanceDisk, autoDelete: boolean): Edit {
  return { verb: 'setDiskAutoDelete', request: { deviceName, autoDelete } };
}
