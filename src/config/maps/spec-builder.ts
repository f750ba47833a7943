import { auditForSelection, noUsage } from './audit.ts';
import { drawBlueprint, type Blueprint, type BlueprintResult } from '../providers/profile.ts';
import type { Catalogue } from '../providers/definitions.ts';
import type { Diagnostic, Place } from '../../base/diagnostic.ts';
import type { Inherited } from '../providers/inheritance.ts';
import { MAIN_KEYS_IGNORED_BY_SALT_MAPS } from '../keys/names.ts';
import { formatCount } from '../model/limits.ts';
import { readMachine, type Machine } from '../machine/machine.ts';
import { screenPosted } from '../posted/screen.ts';
import type { Finding } from '../keys/reader.ts';
import { refuseWithoutMap } from '../references/bind.ts';
import { Report } from '../model/report.ts';
import { suggester } from '../../base/suggest.ts';
import { overlay } from '../yaml/merge.ts';
import { isNull, type Mapping, type Node } from '../yaml/tree.ts';

/** One machine as a map or the command line asks for it. */
export interface Wanted {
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
}

/** Turns wanted machines into specs, and keeps track of which faults that makes errors. */
export class Selector {
  readonly #catalogue: Catalogue;
  readonly #report: Report;
  readonly #request: Request;
  readonly #usage = noUsage();
  readonly #blueprints = new Map<string, BlueprintResult>();
  /** Keys that machines lack, so that a gap in a profile is reported once for all of them. */
  readonly #gaps = new Map<
    string,
    { finding: Finding; first: Wanted; inUse: boolean; others: number }
  >();
  readonly #suggestProfile: (name: string) => string;

  constructor(catalogue: Catalogue, report: Report, request: Request) {
    this.#catalogue = catalogue;
    this.#report = report;
    this.#request = request;
    this.#suggestProfile = suggester(() => catalogue.profiles.keys());
  }

  /** Undefined when the machine's profile or provider is unusable. */
  read(wanted: Wanted, inUse: boolean): Machine | undefined {
    const profile = this.findProfile(wanted.profile, wanted.profileAt, inUse);
    const { flags, mapId, isMap, isPosted } = this.#request;
    const provider = isPosted ? undefined : wanted.overrides.entries.get('provider');
    const blueprint = profile && this.#blueprintFor(profile, provider, inUse);
    if (!blueprint) return undefined;

    const overrides = isPosted
      ? screenPosted(wanted.overrides, blueprint, this.#report)
      : wanted.overrides;
    const own = blueprint.vocabulary.machineSettings(overrides, 'map entry', this.#report);
    const { name, at } = wanted;
    const machine = readMachine(this.#catalogue, blueprint, {
      name,
      profile: wanted.profile,
      at,
      settings: overlay(own, flags),
      mapId,
      isPosted,
    });
    const postedVars = isPosted ? overrides.entries.get('host_vars') : undefined;
    if (machine.spec && postedVars?.kind === 'mapping') {
      machine.spec.postedHostVars = [...postedVars.entries.keys()];
    }
    if (!isMap) this.#report.include(refuseWithoutMap(machine.found.uses));
    for (const finding of machine.findings) this.#note(finding, wanted, inUse);
    if (isMap && inUse && this.#catalogue.sources.isMigrated) {
      this.#warnOfMainKeys(blueprint, machine.record);
    }
    return machine;
  }

  findProfile(name: string, at: Place, inUse: boolean): Inherited | undefined {
    const { profiles, sources } = this.#catalogue;
    const profile = profiles.get(name);
    if (profile) return profile;
    const advice =
      profiles.size > 0
        ? this.#suggestProfile(name)
        : ` ${sources.directory} defines none. Is it the right directory? Name another with -c.`;
    this.#report.include(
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
    if (inUse) this.#usage.missed.add('profiles');
    return undefined;
  }

  /** Everything to show for the command. */
  finish(): Diagnostic[] {
    for (const { finding, first, inUse, others } of this.#gaps.values()) {
      const rest = others > 0 ? ` and ${formatCount(others)} more` : '';
      const profile = first.profile ? ` of profile "${first.profile}"` : '';
      const detail = `${finding.detail} This concerns "${first.name}"${rest}${profile}.`;
      this.#report.include([{ ...finding, detail }], { inUse });
    }
    auditForSelection(this.#catalogue, this.#usage, this.#report);
    return this.#report.sorted();
  }

  #blueprintFor(
    profile: Inherited,
    provider: Node | undefined,
    inUse: boolean,
  ): Blueprint | undefined {
    const override = provider && !isNull(provider) ? provider : undefined;
    const choice = override?.kind === 'scalar' ? override.text : override?.kind;
    const identity = override ? `${profile.name}\0${choice}` : profile.name;
    const result =
      this.#blueprints.get(identity) ?? drawBlueprint(this.#catalogue, profile, override);
    this.#blueprints.set(identity, result);

    this.#report.include(result.diagnostics, { inUse });
    if (inUse) {
      this.#usage.profiles.add(profile);
      if (result.entry) this.#usage.providers.add(result.entry);
      else if (!profile.fault) this.#usage.missed.add('providers');
    }
    return result.blueprint;
  }

  #note(finding: Finding, wanted: Wanted, inUse: boolean): void {
    if (!finding.isAboutAbsentKey) {
      this.#report.include([finding], { inUse });
      return;
    }
    const identity = JSON.stringify([wanted.profile, inUse, finding.summary, finding.detail]);
    const gap = this.#gaps.get(identity);
    if (gap) gap.others++;
    else this.#gaps.set(identity, { finding, first: wanted, inUse, others: 0 });
  }

  #warnOfMainKeys({ levels: [main] }: Blueprint, record: Mapping): void {
    for (const key of MAIN_KEYS_IGNORED_BY_SALT_MAPS) {
      const node = main?.settings.entries.get(key);
      const final = record.entries.get(key);
      if (!node || (final !== node && final?.kind !== 'mapping')) continue;
      this.#report.warn(
        node.at,
        'Setting now takes effect',
        `salt-cloud ignored "${key}" in the main file when it ran a map. cloudctl applies it. To silence this, move it to a provider or profile.`,
      );
    }
  }
}
