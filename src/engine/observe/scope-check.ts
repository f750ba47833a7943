/** Holds a plan to its scope, beyond the machines that its listings leave out. */
import { RefusedError } from '../../base/refused.ts';
import { coversMap, whyMapIsOutside, whyProfileIsOutside, type Scope } from '../../base/scope.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import { DriverError } from '../../drivers/contract/errors.ts';
import type { Resource } from '../../drivers/contract/resources.ts';
import { findAddress } from '../../drivers/kit/addresses.ts';
import { addressTaken, blocked, NAME_TAKEN } from '../../plan/blocked.ts';
import type { Knowledge } from '../../plan/knowledge.ts';
import { machineKey, type Action, type Plan } from '../../plan/plan.ts';
import type { Store } from '../../store/backend.ts';
import { nameOwners } from '../../store/records/owners.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { isOwnResource, meantFor, type ScopedAccount } from './ownership.ts';

export interface Asked {
  specs: MachineSpec[];
  mapId?: string;
}

/** Refuses machines that are asked for under a map id or from a profile that the scope does not cover. */
export function checkCovered(
  scope: Scope | undefined,
  { specs, mapId = specs[0]?.mapId }: Asked,
  goal: 'create' | 'destroy',
): void {
  const profiles = new Set(goal === 'create' ? specs.map(({ profile }) => profile) : []);
  const refusal =
    whyMapIsOutside(scope, mapId) ??
    [...profiles].map((profile) => whyProfileIsOutside(scope, profile)).find(Boolean);
  if (refusal) throw new RefusedError('scope', refusal);
}

/** Blocks each machine that names a stranger's address, and notes the addresses that the others may have. */
export async function checkAddressOwners(
  actions: Action[],
  { store, clouds, knowledge }: { store: Store; clouds: Clouds; knowledge: Knowledge },
): Promise<Action[]> {
  if (!clouds.scope?.maps) return actions;
  const check = async (action: Action): Promise<Action> => {
    const listing = knowledge.listings.get(action.target.account);
    if ((action.kind !== 'create' && action.kind !== 'keep') || !listing) return action;
    const { target, spec } = action;
    try {
      const scoped = { store, clouds, account: target.account, listing };
      const named = await addressesNamedBy(clouds, spec);
      for (const [word, address] of named) {
        if (!(await mayHave(scoped, spec, address)))
          return blocked({ target, spec }, addressTaken(word));
      }
      return {
        ...action,
        spec: { ...spec, ownAddresses: [...named.values()].map(({ id }) => id) },
      };
    } catch (error) {
      if (!(error instanceof DriverError)) throw error;
      const message = `Cannot tell whose addresses it names. ${error.message}`;
      return blocked({ target, spec }, { kind: error.kind, message });
    }
  };
  return Promise.all(actions.map(check));
}

/** The daemon's own maps may also name an unused address that was reserved by hand. */
export async function mayHave(scoped: ScopedAccount, spec: MachineSpec, address: Resource) {
  const isNobodys = address.users.length === 0 && meantFor(address) === undefined;
  return (isNobodys && !spec.isPosted) || isOwnResource(scoped, address);
}

/** Finds them by the words that name them. A cloud gives a reserved address to whoever asks for its IP. */
async function addressesNamedBy(clouds: Clouds, spec: MachineSpec): Promise<Map<string, Resource>> {
  const { resources, addressing } = await clouds.driverFor(spec);
  const fixedIps = (addressing?.wantedBy(spec) ?? []).flatMap(({ ip }) => {
    const region = ip && addressing?.holdFor?.(spec).region;
    return ip && region ? ({ role: 'internal', region, ip } as const) : [];
  });
  const named = new Map<string, Resource>();
  for (const need of [...spec.addresses, ...fixedIps]) {
    const address = await findAddress(resources, need, { likelyAbsent: true });
    const word = 'name' in need ? need.name : undefined;
    if (address) named.set(word ?? need.ip ?? address.id, address);
  }
  return named;
}

/** Under a name that is not the scope's yet, a plan overrules no run and removes no minion key. */
export async function confinePlan(plan: Plan, store: Store, { scope }: Clouds): Promise<Plan> {
  if (!scope?.maps) return scope ? { ...plan, scope } : plan;
  const keys = plan.actions.map(({ target }) => machineKey(target));
  const owners = (await nameOwners.getMany(store, keys)).map((owner) => owner?.mapId);
  const actions = plan.actions.map((action, index): Action => {
    const isOwn = coversMap(scope, owners[index]);
    if (action.kind === 'blocked' && !isOwn) return { ...action, isMistaken: true };
    if ((action.kind !== 'create' && action.kind !== 'destroy') || action.found) return action;
    const { target } = action;
    if (action.kind === 'destroy')
      return { ...action, mapId: action.mapId ?? action.stakes?.kept?.[0]?.mapId ?? owners[index] };
    return action.oldKey && !isOwn ? blocked({ target, spec: action.spec }, NAME_TAKEN) : action;
  });
  return { ...plan, actions, scope };
}

/** A run that tells of none of the scope's machines would be hidden from its own caller. */
export function refuseIfNothingOwn({ scope, actions, warnings }: Plan): void {
  if (!scope?.maps || actions.some(({ kind }) => kind === 'destroy')) return;
  const first = actions.find((action) => action.kind === 'blocked');
  if (!first) throw new RefusedError('missing', warnings.join(' '));
  const blame = first.failure.kind === 'unlisted' ? 'cloud' : 'state';
  throw new RefusedError(blame, `${first.target.name}: ${first.failure.message}`);
}
