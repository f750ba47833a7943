import { ClockWatch } from '../../base/clock.ts';
import { type Lease, LEASE_GRACE_MS, LEASE_TTL_MS } from '../backend.ts';
import { FORGET_HOLDER_MS, holderOf } from '../writer.ts';
import type { LocalDatabase } from './database.ts';

/** The leases and heartbeats of a state directory. Call it inside `read` or `write`. */
export class LeaseTable {
  private readonly database: LocalDatabase;
  private readonly clock = new ClockWatch();

  constructor(database: LocalDatabase) {
    this.database = database;
    this.clock.read(Date.now());
  }

  beat(holder: string, now: number): void {
    const { holders } = this.database;
    this.clock.read(now);
    if (!holders.doesExist(holder)) this.forgetLongSilent(now);
    holders.putSync(holder, now);
  }

  isHeld(key: string, now: number): boolean {
    this.clock.read(now);
    const token = this.database.leases.get(Buffer.from(key));
    if (token === undefined) return false;
    const heardAt = this.database.holders.get(holderOf(token));
    if (heardAt === undefined) return false;
    if (this.clock.steppedWithin(LEASE_GRACE_MS)) return true;
    // Either way round, so that setting the clock back does not lengthen a dead process's leases.
    return Math.abs(now - heardAt) < LEASE_TTL_MS;
  }

  isOurs({ key, token }: Lease): boolean {
    return this.database.leases.get(Buffer.from(key)) === token;
  }

  take({ key, token }: Lease, now: number): boolean {
    if (this.isHeld(key, now)) return false;
    this.database.leases.putSync(Buffer.from(key), token);
    return true;
  }

  release(lease: Lease): void {
    if (this.isOurs(lease)) this.database.leases.removeSync(Buffer.from(lease.key));
  }

  forget(gone: Set<string>): void {
    const { holders, leases } = this.database;
    const theirs = [...leases.getRange()].filter(({ value }) => gone.has(holderOf(value)));
    for (const { key } of theirs) leases.removeSync(key);
    for (const holder of gone) holders.removeSync(holder);
  }

  private forgetLongSilent(now: number): void {
    const silent = this.database.holders
      .getRange()
      .filter(({ value: heardAt }) => now - heardAt > FORGET_HOLDER_MS);
    const gone = new Set(silent.map(({ key }) => key));
    if (gone.size > 0) this.forget(gone);
  }
}
