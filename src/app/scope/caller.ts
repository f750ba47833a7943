import type { Scope } from '../../base/scope.ts';

/** The weakest role comes first. Each may do all that those before it may. */
export const ROLES = ['read', 'provision', 'admin'] as const;
export type Role = (typeof ROLES)[number];

/** The reconciler's runs are recorded under this name. */
export const RECONCILER = 'reconciler';

/** A caller is whoever asks a daemon for something. Its role says what it may do, and its scope to what. */
export interface Caller {
  name: string;
  role: Role;
  scope?: Scope;
  /** Its token stops working at this time, which is in ISO 8601. */
  expiresAt?: string;
}

export function allows(role: Role, needed: Role): boolean {
  return ROLES.indexOf(role) >= ROLES.indexOf(needed);
}
