import type { Backend, Lease, RecordWrite } from '../../store/backend.ts';
import type { Driver } from '../../drivers/contract/driver.ts';
import type { ResourceRef } from '../../drivers/contract/resources.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import type { Timeouts } from '../../drivers/kit/timeouts.ts';
import type { MachineProgress } from '../../store/records/run-state.ts';
import {
  isOutOfService,
  machineLease,
  machineRecords,
  resourceKey,
  resourceLease,
  resourceRecords,
  type MachineRecord,
  type ResourceRecord,
} from '../../store/records/ledger.ts';
import { Backoff } from '../../base/time.ts';
import { isInterruption } from './errors.ts';
import type { Prober } from '../cloud/clouds.ts';
import type { MachineReport } from './report.ts';
import { Trail, type Origin } from './trail.ts';

export interface MachineLockOptions {
  backend: Backend;
  driver: Driver;
  prober?: Prober;
  timeouts: Timeouts;
  report: MachineReport;
  origin: Origin;
  /** This says where the machine's progress is kept, and the lease that allows writing it. */
  task?: { lease: Lease; write(progress: MachineProgress): RecordWrite };
  /** This is called between tries for a lease that someone else holds. It may throw to give up. */
  whileWaiting: () => Promise<void>;
}

/** Tries until the holder lets go or falls silent. */
export async function waitForLease(
  { leases }: Backend,
  key: string,
  whileWaiting?: () => Promise<void>,
): Promise<Lease> {
  const backoff = new Backoff({ firstMs: 50, longestMs: 1000, limitMs: Infinity });
  for (;;) {
    const lease = await leases.acquire(key);
    if (lease) return lease;
    await whileWaiting?.();
    await backoff.pause();
  }
}

/**
 * The sole right to change one machine, and the resources taken along with it. Callers change the
 * records in place, and `save` commits them with the report, unless a lease has been lost meanwhile.
 */
export class MachineLock {
  readonly backend: Backend;
  readonly driver: Driver;
  readonly prober?: Prober;
  readonly timeouts: Timeouts;
  readonly report: MachineReport;
  readonly origin: Origin;
  readonly trail: Trail;
  readonly target: Target;
  readonly key: string;
  readonly record: MachineRecord;
  private readonly options: MachineLockOptions;
  private lease: Lease;
  private readonly resources = new Map<string, { lease: Lease; record: ResourceRecord }>();
  private readonly extraWrites: RecordWrite[] = [];

  private constructor(options: MachineLockOptions, lease: Lease, record: MachineRecord) {
    this.backend = options.backend;
    this.driver = options.driver;
    this.prober = options.prober;
    this.timeouts = options.timeouts;
    this.report = options.report;
    this.report.useStyle(this.driver.saltStyle);
    this.origin = options.origin;
    this.trail = new Trail(options.origin, options.report);
    this.target = options.report.target;
    this.key = machineKey(this.target);
    this.record = record;
    this.options = options;
    this.lease = lease;
  }

  /** Runs `work`, saves, and gives every lease back, whatever happens. */
  static async hold<T>(
    options: MachineLockOptions,
    work: (lock: MachineLock) => Promise<T>,
  ): Promise<T> {
    const { backend, report, task, whileWaiting } = options;
    const key = machineKey(report.target);
    const lease = await waitForLease(backend, machineLease(key), whileWaiting);
    let lock: MachineLock | undefined;
    try {
      const record = await machineRecords.get(backend.store, key);
      lock = new MachineLock(options, lease, record ?? { leftovers: [] });
      const result = await work(lock);
      await lock.commit([...lock.leases(), ...(task ? [task.lease] : [])]);
      return result;
    } catch (error) {
      const held = lock?.leases() ?? [lease];
      await Promise.allSettled([
        lock?.saveTrail(),
        ...held.map((one) => backend.leases.release(one)),
      ]);
      throw error;
    }
  }

  /**
   * Two machines can name one address. To rule out a deadlock, a caller takes addresses in the
   * order of their keys, and takes disks last.
   */
  async takeResource(ref: ResourceRef): Promise<ResourceRecord> {
    const key = resourceKey(this.target.account, ref);
    const taken = this.resources.get(key);
    if (taken) return taken.record;

    const lease = await waitForLease(this.backend, resourceLease(key), this.options.whileWaiting);
    try {
      const record = (await resourceRecords.get(this.backend.store, key)) ?? {};
      this.resources.set(key, { lease, record });
      return record;
    } catch (error) {
      await this.backend.leases.release(lease);
      throw error;
    }
  }

  /** Saves, and lets go of those resources, or of all. */
  async giveBack(refs?: ResourceRef[]): Promise<void> {
    const keys = refs?.map((ref) => resourceKey(this.target.account, ref)) ?? [
      ...this.resources.keys(),
    ];
    const leases = keys.flatMap((key) => this.resources.get(key)?.lease ?? []);
    if (leases.length === 0) return;
    await this.commit(leases);
    for (const key of keys) this.resources.delete(key);
  }

  /**
   * Saves, and lets others have the machine during `work`, which may save nothing but progress. The
   * record is read afresh afterwards. Resolves to true if someone had the machine as `work` ended.
   */
  async without(work: () => Promise<void>): Promise<boolean> {
    await this.commit(this.leases());
    this.resources.clear();
    try {
      await work();
    } catch (error) {
      if (!isInterruption(error)) await this.takeAgain();
      throw error;
    }
    return this.takeAgain();
  }

  private async takeAgain(): Promise<boolean> {
    const { backend, key, record } = this;
    let wasTaken = false;
    this.lease = await waitForLease(backend, machineLease(key), async () => void (wasTaken = true));
    const stored = await machineRecords.get(backend.store, key);
    for (const field of Object.keys(record)) Reflect.deleteProperty(record, field);
    Object.assign(record, stored ?? { leftovers: [] });
    return wasTaken;
  }

  /** The addresses that it holds have served a machine, so no failure may ever release them. */
  dropClaims(): void {
    for (const { record } of this.resources.values()) record.claimedBy = undefined;
  }

  save(): Promise<void> {
    return this.commit([]);
  }

  /** Has the next `save` store this too. */
  saveAlso(write: RecordWrite): void {
    this.extraWrites.push(write);
  }

  /** Leaves the ledger as it is stored, so that a crash still finds the intent open. */
  async saveProgress(): Promise<void> {
    const { task } = this.options;
    if (!task) return;
    const { progress, events } = this.report.take();
    await this.backend.store.commit({
      guards: [task.lease],
      writes: [task.write(progress)],
      events,
    });
  }

  /** What the audit trail says is true whoever has the machine by now, so no lease guards it. */
  saveTrail(): Promise<void> {
    return this.trail.saveWith(async (writes) => {
      if (writes.length > 0) await this.backend.store.commit({ writes });
    });
  }

  private leases(): Lease[] {
    return [this.lease, ...[...this.resources.values()].map(({ lease }) => lease)];
  }

  private commit(releases: Lease[]): Promise<void> {
    const { task } = this.options;
    const { progress, events } = this.report.take();
    const guards = [...this.leases(), ...(task ? [task.lease] : [])];
    const writes = [
      ...this.ledgerWrites(),
      ...this.extraWrites.splice(0),
      ...(task ? [task.write(progress)] : []),
    ];
    return this.trail.saveWith((entries) =>
      this.backend.store.commit({ guards, writes: [...writes, ...entries], events, releases }),
    );
  }

  /** A record with nothing to tell is deleted. */
  private ledgerWrites(): RecordWrite[] {
    const { intent, known, minionKey, hostKey, kept, leftovers } = this.record;
    const hasNews = intent || known || minionKey || hostKey || kept || leftovers.length > 0;
    const resources = [...this.resources].map(([key, { record }]) =>
      record.intent || record.claimedBy
        ? resourceRecords.put(key, { ...record })
        : resourceRecords.delete(key),
    );
    return [
      hasNews || isOutOfService(this.record)
        ? machineRecords.put(this.key, { ...this.record })
        : machineRecords.delete(this.key),
      ...resources,
    ];
  }
}
