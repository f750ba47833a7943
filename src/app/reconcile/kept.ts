/** A reconciler keeps a map that is held, and so named in the main file, or one that a front end has declared. */
import { isDeepStrictEqual } from 'node:util';
import { hasErrors } from '../../base/diagnostic.ts';
import { sleep } from '../../base/time.ts';
import type { ReconcileSettings } from '../../config/main/reconcile.ts';
import type { Selection } from '../../config/model/selection.ts';
import { selectReconciled } from '../../config/reconciled.ts';
import type { Engine } from '../../engine/index.ts';
import type { Plan } from '../../plan/plan.ts';
import type { Lease } from '../../store/backend.ts';
import { RECONCILER } from '../scope/caller.ts';
import type { MapRecord } from './records.ts';

/** A half-saved map may well be valid, so one is believed only if it reads the same this much later. */
const STEADY_MS = 1000;

export type PassOutcome = 'idle' | 'repairing' | 'skipped' | 'failed';

/** A pass ends with this. It has a plan if it got as far as the cloud. */
export interface PassResult {
  outcome: PassOutcome;
  record: MapRecord;
  selection: Selection;
  plan?: Plan;
}

/** The holder of a map's lease knows the result of its last pass, or why it makes none. */
export type Progress = PassResult | { outcome: 'paused' | 'suspended'; record: MapRecord };

export interface KeptMap {
  readonly settings: ReconcileSettings;
  /** The runs of its passes are recorded with these fields. */
  readonly origin: { requestedBy: string; mapName?: string };
  readonly isSuspended?: boolean;
  readonly isTornDown?: boolean;
  /** A pass is due at once, whatever the record says. */
  readonly awaitsPass?: boolean;
  /** Tells whether no other process knows a later form of the map. Otherwise this one keeps out. */
  isLatest(asker: { hasLease: boolean }): Promise<boolean>;
  /** Makes a pass when its turn has come. */
  inTurn(pass: () => Promise<void>): Promise<void>;
  /** Whatever keeps the map from being reconciled is among the diagnostics. */
  select(lease: Lease): Promise<Selection>;
  /** Tells whether the map still asks for what was selected at that `performance.now()`. */
  isSteady(selection: Selection, at: number): Promise<boolean>;
  /** It is called without progress when this process gives up the lease. */
  note?(progress?: Progress): void;
  /** It is called once the map is no longer to be kept, and its lease has been given up. */
  forget?(): Promise<void>;
}

export function findHeld(engine: Engine, name: string): KeptMap | undefined {
  const settings = engine.configuration.main.reconcile.find((map) => map.name === name);
  if (!settings) return undefined;
  return {
    settings,
    origin: { requestedBy: RECONCILER, mapName: name },
    isLatest: async () => true,
    inTurn: (pass) => pass(),
    select: async () => selectReconciled(await engine.readVault(), settings),
    async isSteady(selection, at) {
      await sleep(Math.max(0, at + STEADY_MS - performance.now()));
      const { configuration } = engine;
      if (!configuration.main.reconcile.includes(settings)) return false;
      const { specs, diagnostics } = selectReconciled(configuration, settings);
      return !hasErrors(diagnostics) && isDeepStrictEqual(specs, selection.specs);
    },
  };
}
