import type { Playbook } from '../config/model/playbook.ts';
import type { AddressNeed, DestroyOptions, MachineSpec } from '../config/model/spec.ts';
import type { Difference } from '../drivers/contract/drift.ts';
import type { Machine } from '../drivers/contract/driver.ts';
import type { Quota } from '../drivers/contract/quotas.ts';
import type { Resource } from '../drivers/contract/resources.ts';
import type { FailureKind } from '../drivers/contract/errors.ts';
import type { PartName } from '../drivers/contract/parts.ts';
import type { Outage, Roster } from './budget.ts';
import type { Drain } from './drain.ts';
import type { AcceptedKey } from './minion-keys.ts';
import type { MovePart } from './move-order.ts';
import type { Move } from './moves.ts';
import type { Stakes } from './stakes.ts';
import type { MapIds, Scope } from '../base/scope.ts';

/** A machine's identity, and the provider through which it is reached. */
export interface Target {
  name: string;
  account: string;
  provider: string;
  driver: string;
}

export interface Failure {
  kind:
    | FailureKind
    /** The write may or may not have happened. The next run settles it. */
    | 'outcome-unknown'
    /** A listing failed or was partial, so acting would rest on a guess. */
    | 'unlisted'
    /** More than one machine has the name. */
    | 'twin'
    /** A machine that it requires is not there. */
    | 'dependency'
    /** Its deploy failed, or its minion key could not be accepted or removed. */
    | 'deploy'
    /** Its `ready` probe did not pass in time. */
    | 'not-ready'
    /** One of its hooks failed or ran out of time. */
    | 'hook'
    /** A playbook failed that was to run before it entered service. */
    | 'playbook'
    /** A fault of cloudctl itself, or of a worker's setup. */
    | 'internal';
  message: string;
}

/** Work on a machine that exists. */
export interface ModifyAction {
  /**
   * `update` fixes the differences that need no new machine. `replace` destroys the machine, keeps
   * its addresses, and creates it again. `start` starts one that was preempted.
   */
  kind: 'update' | 'replace' | 'adopt' | 'start';
  spec: MachineSpec;
  found: Machine;
  /** Every difference that the plan showed, whatever its remedy. */
  drift: Difference[];
}

export interface PlannedAddress extends Pick<AddressNeed, 'region' | 'role'> {
  name: string;
  ip: string | null;
  action: 'reserve' | 'reuse';
}

/** What a closer look adds to an action, for people to read. */
interface Findings {
  /** The differences have their secrets hidden. */
  drift?: Difference[];
  /** This option was not given, and would remove the drift that the action leaves. */
  needs?: 'update' | 'replace' | 'prune';
  /**
   * This is what settling another run's work comes to for a machine that exists: it is started
   * again, or stays as it is. The field is absent while the machine may yet vanish.
   */
  settlesTo?: 'start' | 'keep';
  /** This says why the findings are incomplete. */
  uncompared?: Failure;
  /** An action that puts nothing at stake has none. */
  stakes?: Stakes;
  /** A replacement lists here the old machine's parts that the new one has too. */
  inherited?: PartName[];
  /** These sentences say what else a replacement changes. */
  notes?: string[];
  staticAddresses?: PlannedAddress[];
  drain?: Drain;
  /** This minion key leaves its master, with the machine or after one that is lost. */
  oldKey?: AcceptedKey;
  /** The machine is to be marked with this minion key, if its master has that. */
  foundKey?: AcceptedKey;
  /** A reviewed plan says here which very image each key of the spec stands for. */
  images?: Record<string, string>;
  move?: MovePart;
  /** The plan of a roll or a canary has found that the machine has stopped serving. */
  isOutOfService?: boolean;
  /** The cloud has stopped the machine. */
  isPreempted?: boolean;
  /** The machine is restarted or replaced because it fails its probe, whether or not it differs. */
  heals?: boolean;
  /** The machine is left in service unless it has begun to go down by this time. */
  notAfter?: number;
}

/** What a run does about one machine. `reason` is for people; nothing branches on it. */
export type Action = Findings & {
  target: Target;
  reason: string;
  /** A destroy was asked for at this location or id alone, so that a twin elsewhere is spared. */
  onlyAt?: string;
} & (
    | {
        kind: 'create';
        spec: MachineSpec;
        /** It is listed, but unsettled or not yet deployed. The run waits for it, and creates it only if it vanishes. */
        found?: Machine;
      }
    | { kind: 'keep'; spec: MachineSpec; found: Machine }
    | ModifyAction
    | {
        kind: 'destroy';
        /** This is absent when only an unfinished write or leftovers remain of the machine. */
        found?: Machine;
        /** Another run has yet to finish making it, so not all of its parts can be known. */
        isBeingMade?: boolean;
        options: DestroyOptions;
        /** Addresses to release, which the map names for a machine that is already gone. */
        addresses: Resource[];
        /** A prune gives here the id of its map, which the machine must still bear. */
        ofMap?: string;
        /** The only map id that the machine may bear by then, or null for none. */
        mapId?: string | null;
      }
    /** Wanted gone, and gone. */
    | { kind: 'absent'; mapId?: string | null }
    | {
        kind: 'blocked';
        goal: 'create' | 'destroy';
        spec?: MachineSpec;
        options?: DestroyOptions;
        failure: Failure;
        /** The machine is not the one that was meant, so other runs of it are not superseded. */
        isMistaken?: boolean;
        /** The cloud is sure to refuse this destroy, since the machine is protected. */
        refused?: Extract<Action, { kind: 'destroy' }>;
      }
  );

/** A machine that a plan tells of, and that is no part of its run. */
export interface NotedMachine {
  target: Target;
  reason: string;
  /**
   * This is set for a machine that its map no longer lists. Any other noted machine does not exist.
   */
  found?: Machine;
}

export interface Headroom extends Quota {
  provider: string;
  needed: number;
}

/** An unfinished run whose process has died. */
export interface AbandonedRun {
  id: string;
  subject: string;
  requestedBy: string;
  createdAt: number;
  /** The names of the machines that it has not finished with. */
  unfinished: string[];
  /** The newer run of its map that has taken its place. */
  supersededBy?: string;
  /** Taken over now, it would go on in full, with its destroys, replacements and restarts. */
  resumes: boolean;
}

export interface Plan {
  action: 'create' | 'destroy' | 'adopt';
  mapId?: string;
  /** It was planned under this scope, and its run is held to that too. */
  scope?: Scope;
  /** This was the newest stored run when the planning of a scoped plan began. */
  plannedAfter?: string;
  /** It is about every machine of a map, so its run supersedes the map's older runs. */
  isWholeMap?: boolean;
  /** It was asked to update, replace or prune, whether or not it found anything to do. */
  mends?: boolean;
  /** It was asked to update. */
  updates?: boolean;
  /** It was asked to replace. */
  replaces?: boolean;
  /** This is the budget: how many machines of the map may be out of service at once. */
  replaceBatch?: number;
  /** These machines share the budget. Only a plan that replaces or restarts machines has them. */
  roster?: Roster;
  /** These machines count against the budget, and nothing is bringing them back. */
  outages?: Outage[];
  /** The plan changes only `size` machines, and leaves those of `left` for a later run. */
  canary?: { size: number; left: string[] };
  /** The actions are in map order, followed by whatever a hard map or a prune destroys. */
  actions: Action[];
  notedMachines?: NotedMachine[];
  /** A draft lists here the addresses that are to pass between its machines. */
  moves?: Move[];
  /** There may be more machines that the map no longer lists. `warnings` say why. */
  hasGaps?: boolean;
  /** These are the keys of machines that the map does not list, and whose marks cannot be read. */
  unread?: string[];
  /** The machines of these names bear a declared map's id, and cannot be shown to be its own. */
  spared?: string[];
  /** This says why the files cannot be trusted to want the unlisted machines gone. */
  doubt?: string;
  /** The map has no machine in common with those that bear its id. */
  mayBeCopy?: boolean;
  /** A reviewed plan may be applied again from another store, so its restarts are marked in the cloud. */
  marksRestarts?: true;
  /** The words of a destroy that mean no machine. */
  unmatched?: string[];
  /** The id of the run whose work this one takes up. */
  retryOf?: string;
  /** That run told of these maps. */
  retriedMaps?: MapIds;
  /** The quotas that the new machines draw on. */
  quotas?: Headroom[];
  /** These run in this order, once every action has succeeded. */
  playbooks?: Playbook[];
  /** The playbooks see these machines: all of the map, even those that no action is about. */
  playbookHosts?: MachineSpec[];
  /** The playbooks run for each batch alone, and not on the whole map at the end. */
  playsOnlyBatches?: boolean;
  /** These are shown before the prompt. One example is a quota that the plan would exceed. */
  warnings: string[];
  /** Machines that the actions refer to, and that no action is about, as they were listed. */
  referred?: Machine[];
  /** These are all the abandoned runs in the store, of any map. */
  abandonedRuns?: AbandonedRun[];
}

/** Tells whether the action makes a new machine, or finishes making one. */
export function makesMachine(action: Action): boolean {
  if (action.kind === 'create') return !action.found || action.found.unfinished === true;
  return action.kind === 'replace';
}

export const machineKey = ({ account, name }: Pick<Target, 'account' | 'name'>): string =>
  `${account}/${name}`;

export const targetOf = ({ name, account, provider, driver }: Target): Target => ({
  name,
  account,
  provider,
  driver,
});
