import type { MachineSpec } from '../../config/spec.ts';
import { DriverError, isFailure } from '../errors.ts';
import { listEverywhere } from './api/aggregated.ts';
import type { ComputeApi } from './api/compute-api.ts';
import type { Disk } from './api/sdk.ts';
import { markOfDisk } from './marks.ts';
import { lastSegment } from './paths.ts';
import type { GceResources } from './resources.ts';
import type { GceSettings } from './settings.ts';

type Spec = MachineSpec<GceSettings>;

interface Survey {
  zonesByDisk: Map<string, string[]>;
  warnings: string[];
}

/** The names of the volumes that are to outlive the machine. */
export const lastingVolumes = ({ settings }: Spec): string[] =>
  settings.volumes.filter(({ autoDelete }) => !autoDelete).map(({ name }) => name);

/** A volume that exists needs no image, snapshot or quota, and its source may be long gone. */
export function withoutVolumes(spec: Spec, names: string[]): Spec {
  if (names.length === 0) return spec;
  const volumes = spec.settings.volumes.filter(({ name }) => !names.includes(name));
  return { ...spec, settings: { ...spec.settings, volumes } };
}

/**
 * Finds the volumes that an earlier machine of the same name has left. It asks only the cloud, so
 * any create, from any store, can finish a replacement that was cut short.
 */
export class KeptVolumes {
  private readonly api: ComputeApi;
  private readonly resources: GceResources;
  private surveying?: Promise<Survey>;

  constructor(api: ComputeApi, resources: GceResources) {
    this.api = api;
    this.resources = resources;
  }

  /** Leaves out what the write `writeId` has made itself, so that a resend has the same body. */
  async at(spec: Spec, zone: string, writeId?: string): Promise<string[]> {
    const names = lastingVolumes(spec);
    const disks = await Promise.all(names.map((name) => this.read(zone, name)));
    const isOwn = ({ labels }: Disk) => writeId && markOfDisk(labels)?.write === writeId;
    return disks.flatMap((disk) => (disk?.name && !isOwn(disk) ? disk.name : []));
  }

  /**
   * Rejects if one of these volumes is in another zone, since this one would give the machine an
   * empty disk in its place. The kind is `not-found`, so that the other zone is tried. Gives warnings.
   */
  async checkNoneElsewhere(spec: Spec, names: string[], zone: string): Promise<string[]> {
    if (names.length === 0) return [];
    const { zonesByDisk, warnings } = await this.survey();
    // The survey may be old by now, so it only says where else to look.
    const places = names.flatMap((name) =>
      [...new Set([...spec.locations, ...(zonesByDisk.get(name) ?? [])])]
        .filter((other) => other !== zone)
        .map((other) => ({ other, name })),
    );
    const disks = await Promise.all(places.map(({ other, name }) => this.read(other, name)));
    const place = places.find((_place, index) => disks[index]);
    if (!place) return warnings;

    const { other, name } = place;
    throw new DriverError(
      'not-found',
      `Its volume ${name} is in ${other}, and cannot be attached in ${zone}. A machine elsewhere would need that disk deleted first, with its data.`,
      { definite: true },
    );
  }

  private async read(zone: string, name: string): Promise<Disk | undefined> {
    const disk = await this.resources.readDisk(zone, name, { likelyAbsent: true });
    return disk?.status === 'DELETING' ? undefined : disk;
  }

  /** One listing serves the whole run. */
  private survey(): Promise<Survey> {
    this.surveying ??= surveyDisks(this.api).catch((error: unknown) => {
      this.surveying = undefined;
      throw error;
    });
    return this.surveying;
  }
}

async function surveyDisks(api: ComputeApi): Promise<Survey> {
  const { items, unreachable } = await listEverywhere(api, 'disks').catch((error: unknown) => {
    if (isFailure(error, 'denied')) return { items: [], unreachable: ['other zones'] };
    throw error;
  });
  const zonesByDisk = new Map<string, string[]>();
  for (const { name, zone } of items) {
    if (name && zone) zonesByDisk.set(name, [...(zonesByDisk.get(name) ?? []), lastSegment(zone)]);
  }
  const warning = `The disks of ${unreachable.join(', ')} could not be listed, so a volume that it has left there goes unnoticed.`;
  return { zonesByDisk, warnings: unreachable.length > 0 ? [warning] : [] };
}
