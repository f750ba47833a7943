/**
 * Finds the probe and hooks of a machine that exists. Commands come only from trusted files, or from
 * what the store has recorded of those. A mark says where to look, and a posted map has no say.
 */
import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../base/collections.ts';
import type { LifecycleSettings, MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { isFailure } from '../../drivers/contract/errors.ts';
import { hookMarkOf } from '../../plan/drain.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { machineKey, type Failure, type Target } from '../../plan/plan.ts';
import type { Store } from '../../store/backend.ts';
import { lifecycleRecords, type LifecycleRecord } from '../../store/records/lifecycles.ts';
import type { Clouds } from '../cloud/clouds.ts';

/** An emulation says this of machines whose files have a probe or a hook. */
export const NOT_RUN =
  'This is an emulation, so no probe or hook is run: each machine counts as ready.';

const NOTHING: LifecycleSettings = { secrets: [] };

/** `lack` is a sentence on why a machine that has hooks cannot be given them. */
export type Finding = { settings: LifecycleSettings; lack?: undefined } | { lack: string };

export class LifecycleFinder {
  private readonly store: Store;
  private readonly clouds: Clouds;
  private entries?: Map<string, MachineSpec[]>;

  constructor(store: Store, clouds: Clouds) {
    this.store = store;
    this.clouds = clouds;
  }

  /** `spec` is the machine's entry in the map at hand. */
  async find(target: Target, machine: Machine, spec?: MachineSpec): Promise<Finding> {
    if (this.clouds.isEmulated) return { settings: { ...NOTHING, ...balancersOf(spec) } };
    const entry = spec && !spec.isPosted ? spec : this.heldEntryOf(target, machine);
    if (entry) return { settings: settingsOf(entry) };

    const stored = await lifecycleRecords.get(this.store, machineKey(target));
    const record = stored?.machine === incarnationOf(machine) ? stored : undefined;
    const { settings: recorded, fault } = reveal(this.clouds, record);
    const ofProfile = this.profileOf(target, machine);
    const origin = machine.hooksFrom ?? record?.hooksFrom;

    const hooks = origin === 'entry' ? recorded : (ofProfile ?? recorded);
    if (!hooks && (origin === 'entry' || origin === 'profile')) {
      const source =
        origin === 'entry' ? 'its entry in a map' : `the profile "${machine.profile ?? ''}"`;
      const gap = fault ?? 'This store has no record of them.';
      return { lack: `It has before_stop hooks from ${source}, which is not at hand. ${gap}` };
    }
    const rest = (record?.isOwn ? recorded : undefined) ?? hooks ?? NOTHING;
    return { settings: withHooksOf(origin === 'none' ? NOTHING : (hooks ?? NOTHING), rest) };
  }

  /** Tells whether the files give the machine a probe or hook that an emulation leaves out. */
  isEmulatedAway(target: Target, machine: Machine, spec?: MachineSpec): boolean {
    if (!this.clouds.isEmulated) return false;
    const written = spec ?? this.heldEntryOf(target, machine) ?? this.profileOf(target, machine);
    return written?.lifecycle !== undefined;
  }

  /** A map without an id may list the name by chance, so it can add hooks but not take them away. */
  private heldEntryOf(target: Target, { mapId }: Machine): MachineSpec | undefined {
    this.entries ??= groupBy(
      this.clouds.configuration.surveyMaps().flatMap(({ specs }) => specs),
      machineKey,
    );
    const own = this.entries.get(machineKey(target))?.filter((spec) => spec.mapId === mapId) ?? [];
    return (
      own.find(({ lifecycle }) => lifecycle?.beforeStop.length) ??
      (mapId === undefined ? undefined : own[0])
    );
  }

  private profileOf({ account, name }: Target, { profile }: Machine) {
    if (profile === undefined) return undefined;
    return this.clouds.configuration.describeLifecycle(profile, { account, name });
  }
}

const balancersOf = (spec?: MachineSpec) =>
  spec?.loadBalancers && { loadBalancers: spec.loadBalancers };

const settingsOf = (spec: MachineSpec): LifecycleSettings => ({
  lifecycle: spec.lifecycle,
  ...balancersOf(spec),
  secrets: spec.secrets,
});

/** An entry may have a probe of its own, while its hooks follow its profile. */
function withHooksOf(hooks: LifecycleSettings, rest: LifecycleSettings): LifecycleSettings {
  const base = rest.lifecycle ?? hooks.lifecycle;
  if (hooks === rest || !base) return rest;
  const lifecycle = { ...base, beforeStop: hooks.lifecycle?.beforeStop ?? [] };
  return { ...rest, lifecycle, secrets: [...rest.secrets, ...hooks.secrets] };
}

/** The record may have been made from another checkout, so commands run in this one. */
function reveal({ sealer, configuration }: Clouds, record: LifecycleRecord | undefined) {
  try {
    const settings = record && sealer.revealLifecycle(record.settings, configuration);
    if (settings?.lifecycle) {
      settings.lifecycle = { ...settings.lifecycle, directory: configuration.directory };
    }
    return { settings };
  } catch (error) {
    if (!isFailure(error, 'invalid')) throw error;
    return { fault: `The store's record of them cannot be used. ${error.message}` };
  }
}

/** Gives the record that a run of this spec leaves, or undefined if there is nothing to remember. */
export function recordOf(
  { sealer }: Clouds,
  spec: MachineSpec,
  machine: Machine,
): LifecycleRecord | undefined {
  const hooksFrom = hookMarkOf(spec, machine);
  if (!spec.lifecycle && !hooksFrom && !spec.hasOwnLifecycle) return undefined;
  return {
    machine: incarnationOf(machine),
    ...(hooksFrom && { hooksFrom }),
    isOwn: spec.hasOwnLifecycle === true || spec.profile !== machine.profile,
    settings: sealer.protectLifecycle(settingsOf(spec)),
  };
}

/** Sealing one secret twice gives two texts, so the records are compared as they are revealed. */
export function isRecordCurrent(
  clouds: Clouds,
  stored: LifecycleRecord | undefined,
  { spec, found }: { spec: MachineSpec; found: Machine },
): boolean {
  const own = stored?.machine === incarnationOf(found) ? stored : undefined;
  const plain = (record?: LifecycleRecord): unknown => {
    const { lifecycle, loadBalancers } = reveal(clouds, record).settings ?? {};
    return (
      record && JSON.parse(JSON.stringify({ ...record, settings: [lifecycle, loadBalancers] }))
    );
  };
  return isDeepStrictEqual(plain(own), plain(recordOf(clouds, spec, found)));
}

export function refusalFor(name: string, lack: string): Failure {
  const advice = `Give the command the map that lists ${name}, or --no-hooks to do without them.`;
  return { kind: 'hook', message: `It was left alone. ${lack} ${advice}` };
}
