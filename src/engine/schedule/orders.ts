/** Turns the actions of a plan into orders: what a run is to do with each machine, and after whom. */
import { createHash } from 'node:crypto';
import {
  awaitsRequirements,
  buildsOnOthers,
  endsInDeploy,
  referredBy,
  type Creation,
} from '../../plan/create.ts';
import type { Drain } from '../../plan/drain.ts';
import { awaitsPlaybooks } from '../../plan/gates.ts';
import { trackOf } from '../../plan/identity.ts';
import type { AcceptedKey } from '../../plan/minion-keys.ts';
import { isDisruptive, requiredBy } from '../../plan/order.ts';
import { mapIdOf } from '../../plan/owners.ts';
import { machineKey, type Action, type ModifyAction } from '../../plan/plan.ts';
import { GONE, refOf, type StoredKey } from '../../store/records/ledger.ts';
import { machineId, type MachineOrder, type Modification } from '../../store/records/runs.ts';
import type { ProtectedSpec, Sealer } from '../../store/records/sealer.ts';
import type { Submission } from './submit.ts';

/** A prune comes after every creation, in a serial run and in a parallel one. */
const PRUNING_PHASE = 2;

type RunAction = Exclude<Action, { kind: 'absent' }>;

/** Gives each action's order, with the action as the run is to take it. */
export function ordersFor(
  work: RunAction[],
  submission: Submission,
): { action: RunAction; order: MachineOrder }[] {
  const { plan } = submission;
  const namesSeen = new Map<string, number>();
  const created = new Set(work.filter(wantsMachine).map(({ target }) => target.name));
  const referred = new Set(work.flatMap(referredBy));
  const required = new Set(work.flatMap(requiredBy));
  return work.map((planned, index) => {
    const { name } = planned.target;
    const action = required.has(name) || referred.has(name) ? rechecked(planned) : planned;
    const nth = (namesSeen.get(name) ?? 0) + 1;
    namesSeen.set(name, nth);
    const identity = { id: machineId(name, nth), index };
    // A retry of a refused destroy must know the machine, and what it stood to lose.
    const asked = (action.kind === 'blocked' && action.refused) || action;
    const order = orderFor(asked, identity, created, submission);
    if (buildsOnOthers(planned)) awaitReferred(order, planned, created);
    if (order.move?.partners) placeInMove(order, submission, created);
    if (plan.marksRestarts && action.kind === 'update') order.marksRestart = true;
    if (isDisruptive(action)) order.rollout = 'queued';
    if (
      order.goal === 'create' &&
      submission.outOfService?.has(machineKey(order.target)) &&
      !order.move?.awaits?.length
    ) {
      order.rollout = 'resumed';
    }
    if (order.goal === 'create' && referred.has(name)) order.isReferredTo = true;
    if (required.has(name) && 'found' in action && action.found?.notReady) order.isRequired = true;
    return { action, order };
  });
}

export const isModifyAction = (action: Action): action is Action & ModifyAction =>
  ['update', 'replace', 'adopt', 'start'].includes(action.kind);

function modificationOf(action: Action & ModifyAction): Modification {
  const { kind, drift, found, heals } = action;
  const isReplacement = kind === 'replace';
  const fields = drift
    .filter(({ remedy }) => (remedy === 'replace') === isReplacement)
    .map(({ field }) => field);
  const modification = { kind, fields, mapId: found.mapId, ...(heals && { heals }) };
  return kind === 'update' ? { ...modification, mayRestart: isDisruptive(action) } : modification;
}

/** A plan can wait long at the prompt, so a machine that a new one is built on is read again. */
function rechecked(action: RunAction): RunAction {
  return action.kind === 'keep' ? { ...action, kind: 'create' } : action;
}

/** Even a machine that was found waits for facts: should it vanish, it is made from them. */
function awaitReferred(
  order: MachineOrder,
  action: Creation | (Action & ModifyAction),
  created: Set<string>,
): void {
  const { references, deployment } = action.spec;
  if (!references) return;
  const others = (names: string[]) =>
    names.filter((name) => name !== order.id && created.has(name));
  order.requires = [...new Set([...order.requires, ...others(references.create)])];
  const mayDeploy = action.kind === 'create' || endsInDeploy(action);
  if (deployment && mayDeploy) order.deployAwaits = others(references.deploy);
}

/** The machines of a move go by what they await of each other, whatever the phases and `requires` say. */
function placeInMove(
  order: MachineOrder,
  { plan, request }: Submission,
  created: Set<string>,
): void {
  const { partners = [], takes, vacates } = order.move ?? {};
  order.requires = order.requires.filter((name) => name !== takes?.from?.name);
  if (order.goal === 'create') return;
  if (!vacates) {
    order.phase = PRUNING_PHASE;
    return;
  }
  // It stays in service for as long as its taker waits for others. With two, one may wait for the other.
  order.phase = request.parallel ? 1 : 0;
  const takers = plan.actions.filter(({ target }) => partners.includes(machineKey(target)));
  order.requires =
    takers.length === 1 ? takers.flatMap(requiredBy).filter((one) => created.has(one)) : [];
}

const wantsMachine = (action: RunAction): boolean =>
  action.kind === 'blocked' ? action.goal === 'create' : action.kind !== 'destroy';

function orderFor(
  action: RunAction,
  identity: Pick<MachineOrder, 'id' | 'index'>,
  created: Set<string>,
  { plan, request, sealer, pkiDir, isEmulated }: Submission,
): MachineOrder {
  const goal = wantsMachine(action) ? 'create' : 'destroy';
  const found = action.kind === 'blocked' ? undefined : action.found;
  // As in salt-cloud, a parallel hard map destroys first, and a serial one creates first.
  const goesFirst = plan.action === 'destroy' || request.parallel === (goal === 'destroy');
  const order: MachineOrder = {
    ...identity,
    target: action.target,
    mapId: mapIdOf(action, plan),
    goal,
    wish: GONE,
    phase: goesFirst ? 0 : 1,
    requires: [],
    hasAddresses: false,
    profile: found?.profile,
    found: found && trackOf(found),
    stakes: action.stakes,
    ...(action.drain && { drain: protectDrain(action.drain, sealer) }),
    ...(action.oldKey && { oldKey: protectKey(action.oldKey, sealer) }),
    ...(action.foundKey && { foundKey: protectKey(action.foundKey, sealer) }),
    ...(action.move && { move: action.move }),
    ...(action.notAfter && { notAfter: action.notAfter }),
  };

  if (action.kind === 'destroy') {
    const addresses = action.addresses.map((address) => ({ ...refOf(address), id: address.id }));
    const { options, onlyAt, ofMap, mapId } = action;
    const destroy = { options, onlyAt, addresses, ofMap, mapId };
    return { ...order, destroy, phase: ofMap === undefined ? order.phase : PRUNING_PHASE };
  }
  if (action.kind === 'blocked' && action.options) {
    return { ...order, destroy: { options: action.options, onlyAt: action.onlyAt, addresses: [] } };
  }
  if (!action.spec) return order;

  const { profile, at, requires, addresses } = action.spec;
  const isPlayed = !isEmulated && awaitsPlaybooks(action, plan.playbooks);
  const { deployment, marks } = action.spec;
  const isBare = pkiDir !== undefined && !deployment?.install?.makeMinion;
  const spec = sealer.protect({
    ...action.spec,
    ...(isPlayed && { awaitsPlaybooks: true }),
    ...(isBare && { marks: { ...marks, minion: 'none' } }),
  });
  const wanted = { ...order, wish: fingerprintOf(spec), profile, at };
  if (action.kind === 'keep') return wanted;
  if (isModifyAction(action)) {
    const awaited = [...new Set(requiredBy(action))].filter((name) => created.has(name));
    return { ...wanted, spec, mend: modificationOf(action), requires: awaited };
  }
  const waits = action.kind === 'create' && awaitsRequirements(action);
  const { updates: update, replaces: replace } = plan;
  const isUncompared = action.kind === 'create' && (!found || found.unfinished);
  return {
    ...wanted,
    spec,
    requires: waits ? [...new Set(requires)].filter((name) => created.has(name)) : [],
    hasAddresses: !found && addresses.length > 0,
    ...(plan.replaces && action.stakes?.kept && { mayReplace: true }),
    ...(isUncompared && (update || replace) && { owes: { update, replace } }),
  };
}

const protectDrain = ({ settings, ...drain }: Drain, sealer: Sealer): MachineOrder['drain'] => ({
  ...drain,
  ...(settings && { settings: sealer.protectLifecycle(settings) }),
});

const protectKey = ({ master, ...key }: AcceptedKey, sealer: Sealer): StoredKey => ({
  ...key,
  ...(master && { master: sealer.protectMaster(master) }),
});

/** Two specs that ask the cloud for the same machine have one fingerprint. Secrets take no part. */
function fingerprintOf({ body: { locations, addresses, settings } }: ProtectedSpec): string {
  const hash = createHash('sha256').update(JSON.stringify([locations, addresses, settings]));
  return hash.digest('base64url').slice(0, 22);
}
