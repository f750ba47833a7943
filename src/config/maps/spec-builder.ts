import { originsOf, readProfileLifecycle } from '../machine/origins.ts';
import type { MachineSpec } from '../model/spec.ts';
import { auditForSelection, noUsage } from './audit.ts';
import {
  resolveProfile,
  type ResolvedProfile,
  type ProfileResolution,
} from '../providers/profile.ts';
import type { Definitions } from '../providers/definitions.ts';
import type { Diagnostic, Place } from '../../base/diagnostic.ts';
import type { ResolvedEntry } from '../providers/inheritance.ts';
import { blameBrokenFile } from '../files/layer.ts';
import { formatCount } from '../model/limits.ts';
import { readMachine, type MachineResult } from '../machine/machine.ts';
import { screenCommands, screenHost, screenPosted } from '../posted/screen.ts';
import type { KeyDiagnostic } from '../keys/reader.ts';
import { refuseWithoutMap } from '../references/bind.ts';
import { Report } from '../model/report.ts';
import type { WrittenMachine } from '../model/written.ts';
import { suggester } from '../../base/suggest.ts';
import { overlay } from '../yaml/merge.ts';
import { isNull, type Mapping, type Node } from '../yaml/tree.ts';

/** One machine as a map or the command line asks for it. */
export interface RequestedMachine {
  name: string;
  at: Place;
  profile: string;
  profileAt: Place;
  overrides: Mapping;
}

interface Request {
  flags: Mapping;
  mapId?: string;
  isMap: boolean;
  /** The map or overrides come from a caller of the daemon, and are not trusted. */
  isPosted?: boolean;
  refusesCommands?: boolean;
  withWritten?: boolean;
}

/** Turns wanted machines into specs, and keeps track of which faults that makes errors. */
export class SpecBuilder {
  /** On request, this gathers the settings of the machines that are in use. */
  readonly written?: WrittenMachine[];
  private readonly definitions: Definitions;
  private readonly report: Report;
  private readonly request: Request;
  private readonly usage = noUsage();
  private readonly resolutions = new Map<string, ProfileResolution>();
  /** Keys that machines lack, so that a gap in a profile is reported once for all of them. */
  private readonly gaps = new Map<
    string,
    { finding: KeyDiagnostic; first: RequestedMachine; inUse: boolean; others: number }
  >();
  private readonly suggestProfile: (name: string) => string;

  constructor(definitions: Definitions, report: Report, request: Request) {
    this.definitions = definitions;
    this.report = report;
    this.request = request;
    if (request.withWritten) this.written = [];
    this.suggestProfile = suggester(() => definitions.profiles.keys());
  }

  /** Returns undefined when the machine's profile or provider is unusable. */
  read(wanted: RequestedMachine, inUse: boolean): MachineResult | undefined {
    const profile = this.findProfile(wanted.profile, wanted.profileAt, inUse);
    const { flags, mapId, isMap, isPosted } = this.request;
    const provider = isPosted ? undefined : wanted.overrides.entries.get('provider');
    const resolved = profile && this.resolve(profile, provider, inUse);
    if (!resolved) return undefined;

    if (this.request.refusesCommands) screenCommands(wanted.overrides, this.report);
    const overrides = isPosted
      ? screenPosted(wanted.overrides, resolved, this.report)
      : wanted.overrides;
    const { schema } = resolved;
    const written = schema.machineSettings(overrides, 'map entry', this.report);
    const own = schema.unlessOutranked(written, this.definitions.sources.main.root, this.report);
    const { name, at } = wanted;
    const machine = readMachine(this.definitions, resolved, {
      name,
      profile: wanted.profile,
      at,
      settings: overlay(own, flags),
      entry: overrides,
      mapId,
      isPosted,
      withWritten: inUse && this.written !== undefined,
    });
    if (machine.written) this.written?.push(machine.written);
    if (machine.spec) {
      const plain = provider ? this.resolve(profile, undefined, false) : resolved;
      Object.assign(machine.spec, this.originsOf(machine.spec, plain), isPosted && { isPosted });
    }
    if (machine.spec && isPosted) screenHost(machine.spec, resolved, this.report);
    const postedVars = isPosted ? overrides.entries.get('host_vars') : undefined;
    if (machine.spec && postedVars?.kind === 'mapping') {
      machine.spec.postedHostVars = [...postedVars.entries.keys()];
    }
    if (!isMap) this.report.include(refuseWithoutMap(machine.found.uses));
    for (const finding of machine.findings) this.note(finding, wanted, inUse);
    if (isMap && inUse && this.definitions.sources.isMigrated) {
      this.warnOfMainKeys(resolved, machine.record);
    }
    return machine;
  }

  findProfile(name: string, at: Place, inUse: boolean): ResolvedEntry | undefined {
    const { profiles, sources } = this.definitions;
    const profile = profiles.get(name);
    if (profile) return profile;
    const advice =
      blameBrokenFile(sources.profiles, name) ||
      (profiles.size > 0
        ? this.suggestProfile(name)
        : ` ${sources.directory} defines none. Is it the right directory? Name another with -c.`);
    this.report.include(
      [
        {
          severity: 'error',
          summary: 'Unknown profile',
          detail: `No profile is named "${name}".${advice}`,
          at,
        },
      ],
      { inUse },
    );
    if (inUse) this.usage.missed.add('profiles');
    return undefined;
  }

  /** Returns every diagnostic that the command is to show. */
  finish(): Diagnostic[] {
    for (const { finding, first, inUse, others } of this.gaps.values()) {
      const rest = others > 0 ? ` and ${formatCount(others)} more` : '';
      const profile = first.profile ? ` of profile "${first.profile}"` : '';
      const detail = `${finding.detail} This concerns "${first.name}"${rest}${profile}.`;
      this.report.include([{ ...finding, detail }], { inUse });
    }
    auditForSelection(this.definitions, this.usage, this.report);
    return this.report.sorted();
  }

  private resolve(
    profile: ResolvedEntry,
    provider: Node | undefined,
    inUse: boolean,
  ): ResolvedProfile | undefined {
    const override = provider && !isNull(provider) ? provider : undefined;
    const choice = override?.kind === 'scalar' ? override.text : override?.kind;
    const identity = override ? `${profile.name}\0${choice}` : profile.name;
    const result =
      this.resolutions.get(identity) ?? resolveProfile(this.definitions, profile, override);
    this.resolutions.set(identity, result);

    this.report.include(result.diagnostics, { inUse });
    if (inUse) {
      this.usage.profiles.add(profile);
      if (result.entry) this.usage.providers.add(result.entry);
      else if (!profile.fault) this.usage.missed.add('providers');
    }
    return result.resolved;
  }

  /** `plain` is the machine's profile on that profile's own provider. */
  private originsOf(spec: MachineSpec, plain: ResolvedProfile | undefined) {
    const hasAny = spec.lifecycle ?? plain?.record.entries.has('before_stop');
    const ofProfile =
      hasAny && plain ? readProfileLifecycle(this.definitions, plain, spec) : undefined;
    return originsOf(spec.lifecycle, ofProfile?.lifecycle);
  }

  private note(finding: KeyDiagnostic, wanted: RequestedMachine, inUse: boolean): void {
    if (!finding.isAboutAbsentKey) {
      this.report.include([finding], { inUse });
      return;
    }
    const identity = JSON.stringify([wanted.profile, inUse, finding.summary, finding.detail]);
    const gap = this.gaps.get(identity);
    if (gap) gap.others++;
    else this.gaps.set(identity, { finding, first: wanted, inUse, others: 0 });
  }

  private warnOfMainKeys({ schema, levels: [main] }: ResolvedProfile, record: Mapping): void {
    for (const key of schema.dialect.migration?.mainKeysIgnoredByMaps ?? []) {
      const node = main?.settings.entries.get(key);
      const final = record.entries.get(key);
      if (!node || (final !== node && final?.kind !== 'mapping')) continue;
      this.report.warn(
        node.at,
        'Setting now takes effect',
        `salt-cloud ignored "${key}" in the main file when it ran a map. cloudctl applies it. To silence this, move it to a provider or profile.`,
      );
    }
  }
}
