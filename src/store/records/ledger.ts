/**
 * What all runs know together about each machine and resource. The cloud is the truth; the ledger
 * holds only what the cloud cannot tell: which writes are open, and what may be released.
 * These records are a stored format.
 */
import type { BalancerMarks } from '../../config/model/lifecycle.ts';
import type { MinionMark } from '../../config/model/minion.ts';
import type { Hardware } from '../../drivers/contract/drift.ts';
import type { Intent, MachineRef } from '../../drivers/contract/driver.ts';
import type { Resource, ResourceRef } from '../../drivers/contract/resources.ts';
import type { FailureKind } from '../../drivers/contract/errors.ts';
import type { Kept, Predecessor } from '../../drivers/contract/way-back.ts';
import type { AcceptedKey } from '../../plan/minion-keys.ts';
import { Table } from './table.ts';
import type { ProtectedMaster, ProtectedSpec } from './sealer.ts';

/** A write whose outcome has not been recorded. */
export interface OpenIntent extends Intent {
  /** A `power` or `mark` write is stored only if it could do harm by arriving late. */
  purpose: 'make' | 'remove' | 'power' | 'mark';
  /** This is what the request asks for. Only a request that asks for the same may reuse its id. */
  request: string;
  location: string;
  openedAt: number;
  /** The time at which the request was last about to be sent. */
  sentAt: number;
  /** This is the key of the request's audit entry, which whoever settles the request completes. */
  audit?: string;
}

/** Something to release, unless a machine turns out to use it. */
export type Leftover = Omit<ResourceRef, 'id'> &
  (
    | {
        /** The write that made it for a machine which it has never served. */
        madeBy: string;
        id?: undefined;
      }
    | {
        /** The incarnation whose release an operator asked for. */
        id: string;
        madeBy?: undefined;
      }
  );

export interface StoredKey extends AcceptedKey<ProtectedMaster> {
  /** This stands in for `fingerprint` once cloudctl has seen the key itself. */
  publicKey?: string;
}

/** A key that cloudctl has accepted or adopted, or was about to accept or remove. */
export interface MinionKey extends StoredKey {
  /** The id of the incarnation that it is for. */
  machine: string;
}

/** How to put back a machine that is set aside, for as long as it has no successor. */
export interface WayBack extends Pick<Predecessor, 'kept' | 'description'> {
  machine: MachineRef;
  /** Takes the place of a description that may hold a secret. */
  sealed?: string;
  /** This is the goal of the replacing run: see `DesiredState`. */
  wish: string;
  wasRunning: boolean;
  ips: string[];
}

/** `intent` is the request to delete it. */
export type KeptRecord = Kept & { intent?: OpenIntent };

/** A replacement, from just before its destroy until the new machine has been deployed. */
export interface Replacing {
  /** The id of the old incarnation. */
  machine: string;
  /** Release 0.1.0 put the old machine's minion key here, if `minionKey` did not name that. */
  key?: { pkiDir: string; id: string };
  /** The old machine's marks, which the new one takes over. */
  balancers?: BalancerMarks;
  /**
   * This is absent if the old machine is destroyed outright, as by a driver that has no way back.
   */
  wayBack?: WayBack;
}

/**
 * A restart lasts from just before a run asks for a machine's stop until the machine runs again.
 */
export interface Restart {
  /** The id of the incarnation. */
  machine: string;
  intent?: OpenIntent;
  /** The machine last ran with these values, as far as an update has changed that. */
  hardware?: Hardware;
  /** This start failed in that run. Since then the machine is on its way back to `hardware`. */
  failedStart?: { run: string; kind: FailureKind; message: string };
}

/** What is stored about one machine. It is changed only under the machine's lease. */
export interface MachineRecord {
  intent?: OpenIntent;
  /** This is where a run last left the machine. A listing made before that would not show it. */
  known?: { location: string; id: string };
  leftovers: Leftover[];
  minionKey?: MinionKey;
  /** The id of an incarnation that a run has tried to mark with its key. Only `adopt` tries again. */
  keySought?: string;
  /** The SSH host key that the incarnation with that id showed first. */
  hostKey?: { machine: string; key: string };
  /** The id of an incarnation whose minion is installed, but which may still be marked as pending. */
  deployed?: string;
  /** The mark that the incarnation with that id is to bear, until its deploy has succeeded. */
  installed?: { machine: string; minion: MinionMark };
  /** The id of an incarnation that a run has seen ready, and announced as created. */
  announced?: string;
  /**
   * This is how the deploy of the incarnation with that id logged in, if its profile does not tell, or
   * its driver has no other way to reach it. Release 0.1.0 stored no id.
   */
  access?: ProtectedSpec & { machine?: string };
  /** A run may have stopped the incarnation with that id, and owes it a start. */
  restart?: Restart;
  replacing?: Replacing;
  /** It has gone down so that the machines of these names can take an address of its own. */
  vacatedFor?: string[];
  /**
   * Replacements have kept these parts. It is there, even empty, while the successor is marked as
   * one.
   */
  kept?: KeptRecord[];
}

/** What is stored about one resource. It is changed only under the resource's lease. */
export interface ResourceRecord {
  intent?: OpenIntent;
  /** The key of the one machine whose failure may release it. */
  claimedBy?: string;
}

/** What the newest run wants of a machine. */
export interface DesiredState {
  run: string;
  /** GONE, or the fingerprint of a spec. */
  goal: string;
}

export const GONE = 'gone';
/** The request of a removal that keeps a way back. */
export const SET_ASIDE = 'set aside';

export const machineRecords = new Table<MachineRecord>('machines');
export const resourceRecords = new Table<ResourceRecord>('resources');
/** The first SSH host key seen of each jump host, and of each master that was deployed elsewhere. */
export const hostKeyPins = new Table<string>('host-keys');
/** The machines of an account that has no cloud to list them. Their form is the driver's. */
export const hostsOf = (account: string) => new Table<unknown>(`hosts/${account}`);
export const desiredStates = new Table<DesiredState>('wishes');

export const resourceKey = (account: string, { kind, scope, name }: ResourceRef): string =>
  `${account}/${kind}/${scope}/${name}`;

export const machineLease = (key: string): string => `machine/${key}`;
export const resourceLease = (key: string): string => `resource/${key}`;

/** Tells whether a run has taken the machine out of service, and has not brought it back. */
export const isOutOfService = (record: MachineRecord | undefined): boolean =>
  record?.restart !== undefined || record?.replacing !== undefined;

export const refOf = ({ kind, scope, name }: ResourceRef) => ({ kind, scope, name });

export const isSameRef = (a: ResourceRef, b: ResourceRef): boolean =>
  a.kind === b.kind && a.scope === b.scope && a.name === b.name;

/** A resource of the same name may have been made since, by someone else. */
export function isLeftover(leftover: Leftover, resource: Resource): boolean {
  if (leftover.kind !== resource.kind || leftover.scope !== resource.scope) return false;
  if (!leftover.madeBy) return leftover.id === resource.id;
  return leftover.name === resource.name && leftover.madeBy === resource.mark?.write;
}

/** An operator has stopped the machine. A stored format. */
export interface Stop {
  /** The incarnation that was stopped. */
  machine: string;
  at: number;
}

/**
 * The stops, by machine key. While a machine exists, its stop is changed only under its lease.
 * Nothing automatic undoes a stop.
 */
export const stops = new Table<Stop>('stops');
