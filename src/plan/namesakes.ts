/** As in salt-cloud, a name is one machine's across all providers: it is a minion's id too. */
import type { MachineSpec } from '../config/model/spec.ts';
import type { Machine } from '../drivers/contract/driver.ts';
import type { Creation } from './create.ts';
import type { AccountListing } from './knowledge.ts';
import type { Action, Target } from './plan.ts';
import { blocked, NAME_TAKEN } from './blocked.ts';

export interface ListedAccount extends Omit<Target, 'name'> {
  listing: AccountListing;
}

export const isNewMachine = (action: Action): action is Creation =>
  action.kind === 'create' && !action.found;

/** Blocks the creation if another account has a machine of that name. */
export function unlessNameIsTaken(action: Creation, accounts: ListedAccount[]): Action {
  const { target, spec } = action;
  for (const { account, provider, driver, listing } of accounts) {
    if (account === target.account) continue;
    if (listing.strangers?.has(target.name)) return blocked({ target, spec }, NAME_TAKEN);
    if (!listing.machines.get(target.name)?.some((one) => !mayShareName(one, spec))) continue;
    const message =
      `${target.name} already exists under ${provider}:${driver}, so it is not created under ` +
      `${target.provider}. Destroy that one, or choose another name. Only maps with different ` +
      'ids may share a name.';
    return blocked({ target, spec }, { kind: 'conflict', message });
  }
  return action;
}

function mayShareName({ mapId }: Machine, spec: MachineSpec): boolean {
  return mapId !== undefined && spec.mapId !== undefined && mapId !== spec.mapId;
}
