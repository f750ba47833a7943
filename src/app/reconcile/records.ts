/** These stored records hold what daemons know together about each reconciled map. */
import type { Cure } from '../../plan/drift.ts';
import type { Action, Failure, Target } from '../../plan/plan.ts';
import type { Store } from '../../store/backend.ts';
import { Table } from '../../store/records/table.ts';

/** This counts the repairs of one machine since it last stayed well. */
export interface Repair {
  name: string;
  /** An attempt that was cancelled does not count. */
  attempts: number;
  /** This many of the attempts may have stopped the machine while it was running. */
  outages: number;
  /** These three are of the latest attempt. */
  run: string;
  kind: Action['kind'] | 'restart' | 'heal';
  /** This is a digest of what the files asked of the machine. */
  wanted: string;
  /** It is unset while that attempt goes on. */
  endedAt?: number;
  error?: string;
  /** It needs another attempt, whether or not the latest one succeeded. */
  isNeeded?: boolean;
  /** These five say how the latest attempt ended. One that was cancelled or skipped was not tried. */
  wasTried?: boolean;
  failure?: Failure['kind'];
  hasStarted?: boolean;
  hasReplaced?: boolean;
  hasEntered?: boolean;
}

export const isUnderWay = (repair: Repair | undefined): boolean =>
  repair !== undefined && repair.endedAt === undefined;

export const isOfRoll = ({ kind }: Repair): boolean => kind === 'restart' || kind === 'replace';

export const isRolling = (repair: Repair): boolean => isUnderWay(repair) && isOfRoll(repair);

/** What passes have seen of a machine's service. Most machines that serve have no such record. */
export interface Health {
  name: string;
  /** This is the incarnation that was seen. */
  machine: string;
  /** It bears the mark of a machine that is not ready. */
  isMarked?: boolean;
  /** These two are set while it fails its probe. */
  failingSince?: number;
  answer?: string;
  /** It was in service when its trouble began. */
  hasServed?: boolean;
  /** So many others failed at this time that it was not healed. */
  doubtedAt?: number;
  /** It has passed the probe with this digest, which no other machine vouches for. */
  passed?: string;
  /** An event has told of this preemption. */
  preemptedAt?: number;
}

/** This counts the tries to heal one machine since it last stayed well. */
export interface Healing {
  tries: number;
  /** This cure is under way. */
  cure?: Cure;
  hasRestarted?: boolean;
  hasReplaced?: boolean;
  /** This is a digest of what the files asked of the machine. */
  wanted: string;
  /** It was last seen to fail at this time. */
  failedAt: number;
  /** These two are of the latest try. */
  endedAt?: number;
  error?: string;
}

/** An event has told of this drift. */
export interface KnownDrift {
  name: string;
  digest: string;
  since: number;
}

/** Raise this in a release that renders some template to other values than the release before it. */
export const RENDERING = 1;

/** This record changes only under the map's lease. */
export interface MapRecord {
  /** The map's machines are known to suit this `RENDERING`, or a person has accepted it. */
  rendering: number;
  /** A pass has said that it holds changes back, which the next resume then accepts. */
  awaitsResume?: boolean;
  checkedAt?: number;
  lastRun?: string;
  /** The last pass was skipped, or left work for a later one. */
  isWaiting?: boolean;
  /** Passes in a row that ended with an `error`. */
  failures: number;
  /** The cloud told the last of those nothing, so that asking less often helps. */
  backsOff?: boolean;
  /** An event has told of this error already. */
  error?: string;
  /** This is the `id` of the last resume that was acted on. */
  resume?: string;
  /** Repairs are kept by machine key, as `drift` is. */
  repairs: Record<string, Repair>;
  drift: Record<string, KnownDrift>;
  health: Record<string, Health>;
  healing: Record<string, Healing>;
  /** The last pass ran out of time before it probed the machine with this key. */
  nextToProbe?: string;
  /** The roll that has yet to end has taken on the machines with these keys. */
  rolled: string[];
  /** The machines of these names go down once the window opens, at `opensAt`. */
  awaitingWindow: string[];
  opensAt?: number;
  /** The pass that began at that time found that the cloud lacks these machines. */
  missing?: { at: number; mapId?: string; targets: Target[] };
  /** Names of the machines that an operator has stopped. */
  stopped: string[];
  /** Names of the machines that are unmarked, or another map's. */
  unowned: string[];
  /** Names of the machines that bear a declared map's id, and cannot be shown to be its own. */
  spared: string[];
}

/** This record has the latest pause or resume. Any process may write it. */
export interface Switch {
  id: string;
  isPaused: boolean;
}

export const mapRecords = new Table<MapRecord>('reconciled');
export const switches = new Table<Switch>('reconcile-switches');

export const mapLease = (name: string): string => `reconcile/${name}`;

const unchecked = (): MapRecord => ({
  rendering: RENDERING,
  failures: 0,
  repairs: {},
  drift: {},
  health: {},
  healing: {},
  rolled: [],
  awaitingWindow: [],
  stopped: [],
  unowned: [],
  spared: [],
});

/** A record of an earlier release lacks some of the lists, and `rendering`. */
export async function loadRecord(store: Store, name: string): Promise<MapRecord> {
  const stored: Partial<MapRecord> | undefined = await mapRecords.get(store, name);
  return stored ? { ...unchecked(), rendering: 0, ...stored } : unchecked();
}
