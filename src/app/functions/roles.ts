/** Decides what a caller of a daemon needs for a driver's function or action, and sees of its result. */
import type { DriverDefinition } from '../../drivers/contract/driver.ts';
import { withoutConfidential } from '../../events/confidential.ts';
import { allows, type Role } from '../scope/caller.ts';
import type { CallKind } from './functions.ts';

/**
 * A call that only reads may still give free text of the whole account, or what a machine has printed,
 * which `read` tokens never see. One that writes reaches beyond any profile, and so needs an admin.
 * The role goes by the name alone, so that no argument is read for a caller who lacks it. Where several
 * drivers may get the call, the strictest decides.
 */
export async function roleForCall(
  drivers: readonly DriverDefinition[],
  kind: CallKind,
  name: string,
): Promise<Role> {
  for (const driver of drivers) {
    const offered = (await driver.offering?.())?.[`${kind}s`] ?? {};
    const own = Object.hasOwn(offered, name) ? offered[name] : undefined;
    if (own && (!own.readsOnly || own.givesSecret)) return 'admin';
  }
  return 'provision';
}

/** An admin gets what the command line gives. Others get no metadata values, as in a listing. */
export function resultFor(role: Role, result: unknown): unknown {
  return allows(role, 'admin') ? result : withoutConfidential(result);
}
