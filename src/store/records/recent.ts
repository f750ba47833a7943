/**
 * What cloudctl has lately done on a cloud whose reads lag. A record matters only for the length of
 * the lag. These records are a stored format.
 */
import type { Machine } from '../../drivers/contract/driver.ts';
import type { Resource } from '../../drivers/contract/resources.ts';
import { ExpiringTable } from './expiring.ts';

export interface Recent {
  /** The id of the incarnation or the resource. */
  id: string;
  at: number;
  isGone?: true;
  /** The id of a request to remove it, whose outcome is unknown. */
  removal?: string;
}

/** These fields of a machine hold the user's own text, and so may hold a secret. */
export const TEXT_FIELDS = ['labels', 'tags', 'extra'] as const;

export interface RecentMachine extends Recent {
  /** The newest reading. Its text fields are those of its create, if that had no secret. */
  reading?: Omit<Machine, 'extra'> & Partial<Pick<Machine, 'extra'>>;
  /** The text fields of the newest reading, unless `reading` has them. */
  sealed?: string;
  /** Writes have changed these fields, so a read that differs from the reading in one is older. */
  changed?: { path: string[]; at: number }[];
  /** The request that made it, and the location that the request named. */
  madeBy?: { write: string; location: string };
}

export interface RecentResource extends Recent {
  reading?: Resource;
}

/** The machine has taken an address, or with `isGone` has let go of an address or a disk. */
export interface RecentUser extends Recent {
  name: string;
}

/** A read that has begun within the lag may end after it. */
const LIFETIME_PER_LAG = 2;

export function recentTablesOf(account: string, lagMs: number) {
  const table = <Entry>(name: string) =>
    new ExpiringTable<Entry[]>(`recent-${name}/${account}`, LIFETIME_PER_LAG * lagMs);
  return {
    /** The key is the machine's name. */
    machines: table<RecentMachine>('machines'),
    /** The key is `KIND/SCOPE/NAME`. */
    resources: table<RecentResource>('resources'),
    /** The key is an address's IP or a disk's id. */
    users: table<RecentUser>('users'),
    /** These parts are no longer kept as a way back. The key is their machine's name. */
    unkept: table<Recent>('unkept'),
  };
}
