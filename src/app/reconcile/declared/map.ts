import { isDeepStrictEqual } from 'node:util';
import type { LimitFunction } from 'p-limit';
import { hasErrors, type Diagnostic } from '../../../base/diagnostic.ts';
import type { Configuration } from '../../../config/configuration.ts';
import type { ReconcileSettings } from '../../../config/main/reconcile.ts';
import type { MachineRequestOptions, Selection } from '../../../config/model/selection.ts';
import { warnOfNoProbe } from '../../../config/reconciled.ts';
import type { Engine } from '../../../engine/index.ts';
import { targetOf } from '../../../plan/plan.ts';
import type { Lease } from '../../../store/backend.ts';
import { claims, declaredRecords, type DeclaredRecord } from '../../../store/records/declared.ts';
import type { KeptMap, Progress } from '../kept.ts';
import { withPlaybooksAwaited } from './playbooks.ts';
import { forgetDeclared, storeDeclared } from './records.ts';
import { statusAfter } from './status.ts';
import type { Declaration, DeclaredStatus } from './types.ts';

/** A source that has not confirmed a declaration is asked again after this long. */
const CONFIRM_AGAIN_MS = 3000;
/** A busy host can make a good map miss its deadline, so a map with errors is read again after this long. */
const READ_AGAIN_MS = 5 * 60_000;

/** Each pass lists the cloud, whose rate limits all maps share. */
const SHORTEST_INTERVAL = 5;
const INTERVAL_RAISED: Diagnostic = {
  severity: 'warning',
  summary: 'Value out of range',
  detail: `"interval" is taken as ${SHORTEST_INTERVAL} seconds, which is the least.`,
};
/** Somebody waits for a teardown, so a long `interval` must not put off its next try. */
const LONGEST_TEARDOWN_INTERVAL = 15;

/** It reads a map as a posted one. */
export interface MapReader {
  readMap(
    configuration: Configuration,
    map: string | object,
    options: MachineRequestOptions,
  ): Promise<Selection>;
}

export interface Surroundings {
  engine: Engine;
  reader: MapReader;
  /** The maps of one group share these two. */
  turns: { passes: LimitFunction; reads: LimitFunction };
  /** Tells whether this process has had no other declaration of the name since. */
  isCurrent: () => boolean;
  onStatus: () => void;
}

/** This is one declaration as the reconciler keeps it. Another takes its place when anything changes. */
export class DeclaredMap implements KeptMap {
  readonly declaration: Declaration;
  readonly settings: ReconcileSettings;
  status?: DeclaredStatus;
  private readonly surroundings: Surroundings;
  private machines: DeclaredStatus['machines'];
  private reading?: { configuration: Configuration; selection: Selection; goodUntil: number };
  private confirmsAt = 0;

  constructor(declaration: Declaration, surroundings: Surroundings, earlier?: DeclaredMap) {
    const { uid, mapId, profiles, settings, isTornDown } = declaration;
    const longest = isTornDown ? LONGEST_TEARDOWN_INTERVAL : Infinity;
    const interval = Math.min(Math.max(settings.interval, SHORTEST_INTERVAL), longest);
    this.declaration = declaration;
    this.surroundings = surroundings;
    this.settings = { ...settings, interval, scope: { maps: [mapId], profiles } };
    if (earlier?.declaration.uid === uid) this.machines = earlier.machines;
  }

  get origin() {
    return { requestedBy: this.declaration.caller };
  }

  get isSuspended(): boolean {
    return this.declaration.isSuspended;
  }

  get isTornDown(): boolean {
    return this.declaration.isTornDown;
  }

  /** The store does not have what a status says of each machine, so only a pass can give one. */
  get awaitsPass(): boolean {
    return !this.status || this.status.phase === 'paused';
  }

  /** It also tells the store of the declaration, if that is news. */
  async isLatest({ hasLease }: { hasLease: boolean }): Promise<boolean> {
    const { backend } = this.surroundings.engine;
    const { name, group, mapId, caller, uid, generation } = this.declaration;
    const { isSuspended, isTornDown } = this;
    const { interval, window } = this.settings;
    const stored = await declaredRecords.get(backend.store, name);
    const isKnown = stored?.uid === uid && !stored.isWithdrawn && stored.generation <= generation;
    const facts = { generation, isSuspended, isTornDown };
    if (isKnown && isDeepStrictEqual({ ...stored, ...facts }, stored)) return true;
    // A source that is cut off may take long to fail, and another process needs the lease meanwhile.
    if (!isKnown && (hasLease || !(await this.isConfirmed()))) return false;

    const about = { group, mapId, caller, uid, interval, window, declaredAt: Date.now() };
    const record: DeclaredRecord = { ...about, ...facts };
    return storeDeclared(backend, name, record, stored);
  }

  /** The source's front end reports its own trouble, so a failure here only means to wait. */
  private async isConfirmed(): Promise<boolean> {
    if (performance.now() < this.confirmsAt) return false;
    const isConfirmed = await this.declaration.confirm().catch(() => false);
    if (!isConfirmed) this.confirmsAt = performance.now() + CONFIRM_AGAIN_MS;
    return isConfirmed;
  }

  inTurn(pass: () => Promise<void>): Promise<void> {
    const { turns, isCurrent } = this.surroundings;
    return turns.passes(() => (isCurrent() ? pass() : undefined));
  }

  async select(lease: Lease): Promise<Selection> {
    const { engine } = this.surroundings;
    const forRun = await engine.readVault();
    const { configuration } = engine;
    const { reading } = this;
    if (reading?.configuration === configuration && performance.now() < reading.goodUntil)
      return reading.selection;

    const selection = await this.read(forRun);
    const isBroken = hasErrors(selection.diagnostics);
    if (!isBroken || this.isTornDown) await this.claim(selection, lease);
    const goodUntil = isBroken ? performance.now() + READ_AGAIN_MS : Infinity;
    this.reading = { configuration, selection, goodUntil };
    return selection;
  }

  private async read(configuration: Configuration): Promise<Selection> {
    const { reader, turns } = this.surroundings;
    const { map, mapId, errors } = this.declaration;
    if (errors.length > 0) return { specs: [], prerequisites: [], mapId, diagnostics: errors };
    const { settings } = this;
    const options = { mapId, refusesOtherIds: true, scope: settings.scope, withPlaybooks: true };
    const read = withPlaybooksAwaited(
      await turns.reads(() => reader.readMap(configuration, map, options)),
    );
    const warnings = warnOfNoProbe({ ...settings, at: undefined }, read, 'the map');
    if (this.declaration.settings.interval < SHORTEST_INTERVAL) warnings.push(INTERVAL_RAISED);
    return { ...read, mapId, diagnostics: [...read.diagnostics, ...warnings] };
  }

  private claim({ specs }: Selection, lease: Lease): Promise<void> {
    const { name, mapId } = this.declaration;
    const wanted = this.isTornDown ? [] : specs;
    const machines = wanted.map((spec) => ({ ...targetOf(spec), profile: spec.profile }));
    const writes = [claims.put(mapId, { name, machines })];
    return this.surroundings.engine.backend.store.commit({ guards: [lease], writes });
  }

  async isSteady(): Promise<boolean> {
    const { engine, isCurrent } = this.surroundings;
    const isAsRead = this.reading?.configuration === engine.configuration;
    return isAsRead && isCurrent() && (await this.isLatest({ hasLease: true }));
  }

  note(progress?: Progress): void {
    // A skipped pass has learnt nothing, and must not make a quiet map look busy.
    if (progress?.outcome === 'skipped' && !this.awaitsPass) return;
    if (progress && progress.outcome === this.status?.phase) return;
    const { engine, onStatus } = this.surroundings;
    const { declaration, machines } = this;
    const status = progress && statusAfter(progress, declaration, engine.configuration, machines);
    if (isDeepStrictEqual(status, this.status)) return;
    this.status = status;
    this.machines = status?.machines;
    onStatus();
  }

  async forget(): Promise<void> {
    const { backend } = this.surroundings.engine;
    const { name, uid } = this.declaration;
    const stored = await declaredRecords.get(backend.store, name);
    if (stored?.uid === uid) await forgetDeclared(backend, name, stored);
  }
}
