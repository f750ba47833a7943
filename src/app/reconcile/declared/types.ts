/** A front end declares maps to the reconciler in these terms, and learns how they fare. */
import type { Diagnostic } from '../../../base/diagnostic.ts';
import type { ReconcileSettings } from '../../../config/main/reconcile.ts';

export interface Declaration {
  /** People know the map by this name. Its form is `GROUP/NAME`, which no held map's has. */
  name: string;
  /** The maps of one group take turns, so that they cannot crowd out another group's. */
  group: string;
  /** The map's scope is this id, and the profiles that the globs of `profiles` match. */
  mapId: string;
  profiles: string[];
  /** The audit trail gives this as the caller of the map's runs. No token may be able to bear it. */
  caller: string;
  /** A map that is withdrawn and declared again under its name has another `uid`. */
  uid: string;
  /** It rises with each change of `map`, `settings`, `isSuspended` or `isTornDown`. */
  generation: number;
  /** It is read as a posted map. */
  map: string | object;
  /** `readDeclaredSettings` gives these, and their faults belong in `errors`. */
  settings: ReconcileSettings;
  /** The front end has found these faults. They make the map invalid, and can change within a generation. */
  errors: Diagnostic[];
  /** No pass is made, not even for a teardown, and the runs of passes are cancelled. */
  isSuspended: boolean;
  /** Passes destroy the map's own machines, even if the map has errors. */
  isTornDown: boolean;
  /**
   * Asks the source afresh whether it still has this `uid` and `generation`, and rejects if that
   * cannot be told. It is called when the store knows nothing of the map, or something else.
   */
  confirm(): Promise<boolean>;
}

export type DeclaredPhase =
  /** Every machine is in place and ready, and no work is left. Drift that may not be fixed can remain. */
  | 'ready'
  | 'progressing'
  | 'awaiting-window'
  /** A pass or a repair has failed, and is tried again. */
  | 'failing'
  /** The map or its settings have errors, so nothing is done. */
  | 'invalid'
  | 'suspended'
  | 'paused'
  | 'destroying'
  /** Only protected machines are left. */
  | 'destroy-blocked'
  /** Every provider was listed in full, and nothing of the map is left. The message names what was spared. */
  | 'destroyed';

export interface MachineStatus {
  name: string;
  /** This is the cloud's state, or `missing`, or `unknown` if the pass could not or may not see it. */
  state: string;
  isReady: boolean;
  isDrifted: boolean;
  publicIps: string[];
  privateIps: string[];
  /** This says why the machine cannot be planned, why its last repair failed, or what its probe said. */
  failure?: string;
}

/** It holds no secret, and no time, so it stays the same while a map is quiet. */
export interface DeclaredStatus {
  /** The status is of the declaration that has these two. */
  uid: string;
  generation: number;
  phase: DeclaredPhase;
  /** This says why the phase is not `ready`, where there is more to say. */
  message?: string;
  /** Those of the map itself have a place in its text. */
  diagnostics: Diagnostic[];
  /**
   * The map's machines come in its order, or in a teardown those that are left. The list is absent
   * until a pass of this process has seen the cloud, and is kept while later ones do not.
   */
  machines?: MachineStatus[];
  lastRun?: string;
}

export interface Declarations {
  /** Adds the map, or takes the place of the one of that name. To repeat a declaration costs nothing. */
  declare(declaration: Declaration): void;
  /** Cancels the map's runs, and has the store forget it. Its machines stay. */
  withdraw(name: string): void;
  /**
   * Has the store forget the maps that were withdrawn while no process looked: each that this one
   * has not declared, and that `isGone` is sure of.
   */
  forgetMissing(isGone: (map: { name: string; group: string }) => boolean): Promise<void>;
  /** There is a status only while this process has the map's lease, and knows how its latest declaration fares. */
  statusOf(name: string): DeclaredStatus | undefined;
  /** The listener hears of each change of a status. The result stops that. */
  onStatus(listener: (name: string) => void): () => void;
}
