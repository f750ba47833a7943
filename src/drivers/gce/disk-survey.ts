import { startStopwatch } from '../../base/clock.ts';
import { addTo } from '../../base/collections.ts';
import { DriverError, isFailure } from '../contract/errors.ts';
import type { Kept } from '../contract/way-back.ts';
import { listEverywhere } from './api/aggregated.ts';
import type { ComputeApi } from './api/compute-api.ts';
import type { Disk } from './api/sdk.ts';
import { zoneOfDisk } from './disk-reuse.ts';
import { ownerOfDisk } from './marks.ts';
import { keptOf } from './kept-marks.ts';

/** A longer run lists again, so that it sees a disk which somebody has made meanwhile. */
const MAX_AGE_MS = 60_000;

/** A disk with no key is left out. */
function disksBy(disks: Disk[], keyOf: (disk: Disk) => string | null | undefined) {
  const groups = new Map<string, Disk[]>();
  for (const disk of disks) {
    const key = keyOf(disk);
    if (key) addTo(groups, key, disk);
  }
  return groups;
}

/** Groups the disks that nothing uses by the machine that they are marked for. */
export const unusedByOwner = (disks: Disk[]): Map<string, Disk[]> =>
  disksBy(disks, (disk) =>
    disk.users?.length || disk.status === 'DELETING' || keptOf(disk)
      ? undefined
      : ownerOfDisk(disk.labels),
  );

/** The project's zonal disks, as one listing showed them. */
export class DiskSurvey {
  readonly ageMs = startStopwatch();
  /** This is undefined if disks may not be listed at all. */
  readonly unreachable?: string[];
  private readonly byName: Map<string, Disk[]>;
  private readonly byOwner: Map<string, Disk[]>;

  constructor(items: Disk[], unreachable?: string[]) {
    const disks = items.filter(({ zone, status }) => zone && status !== 'DELETING');
    this.unreachable = unreachable;
    this.byName = disksBy(disks, ({ name }) => name);
    this.byOwner = unusedByOwner(disks);
  }

  covers(zone: string): boolean {
    return this.unreachable?.includes(zone) === false;
  }

  named(name: string): Disk[] {
    return this.byName.get(name) ?? [];
  }

  at(zone: string, name: string): Disk | undefined {
    return this.named(name).find((disk) => zoneOfDisk(disk) === zone);
  }

  keptAsWayBack(): Kept[] {
    if (this.unreachable?.length !== 0) {
      throw new DriverError('transient', 'Not all disks could be listed.');
    }
    const unused = [...this.byName.values()].flat().filter(({ users }) => !users?.length);
    return unused.flatMap((disk) => keptOf(disk) ?? []);
  }

  leftBy(machine: string): Disk[] {
    return this.byOwner.get(machine) ?? [];
  }
}

/** Shares one listing among all the machines of a plan, and another among those of its run. */
export class DiskSurveyor {
  private readonly api: ComputeApi;
  private readonly surveys = new Map<'plan' | 'run', Promise<DiskSurvey>>();

  constructor(api: ComputeApi) {
    this.api = api;
  }

  /** It may be as old as the plan. */
  any(): Promise<DiskSurvey> {
    return this.surveys.get('plan') ?? this.take('plan');
  }

  /** Gives a recent survey and never the plan's, since a plan can wait long at the prompt. */
  async recent(): Promise<DiskSurvey> {
    const latest = this.surveys.get('run');
    if (!latest) return this.take('run');
    const survey = await latest;
    if (survey.ageMs() < MAX_AGE_MS) return survey;
    return this.surveys.get('run') === latest ? this.take('run') : this.recent();
  }

  private take(purpose: 'plan' | 'run'): Promise<DiskSurvey> {
    const survey = listEverywhere(this.api, 'disks').then(
      ({ items, unreachable }) => new DiskSurvey(items, unreachable),
      (error: unknown) => {
        if (isFailure(error, 'denied')) return new DiskSurvey([]);
        this.surveys.delete(purpose);
        throw error;
      },
    );
    this.surveys.set(purpose, survey);
    return survey;
  }
}
