import type { Catalogue } from './catalogue.ts';
import type { MachineRequestOptions, Selection } from './configuration.ts';
import { formatPlace } from './diagnostic.ts';
import { formatCount, LIMITS } from './limits.ts';
import type { MapDocument } from './map/document.ts';
import { listMachines, type MapEntry } from './map/entries.ts';
import { chooseMapId } from './map/id.ts';
import { checkRequires, type Dependant } from './map/requires.ts';
import { Report } from './report.ts';
import { Selector } from './selector.ts';
import type { MachineSpec } from './spec.ts';
import { suggester } from './suggest.ts';
import { EMPTY, filterKeys, fromObject, NOWHERE, type Mapping } from './yaml/tree.ts';

/** Interprets a map that has been read already. It touches no file. */
export function selectFromMap(
  catalogue: Catalogue,
  document: MapDocument,
  { names = [], flags, mapId: idFlag }: MachineRequestOptions & { names?: string[] },
): Selection {
  const report = new Report();
  report.include(document.diagnostics);
  const mapId = chooseMapId(idFlag, document.ids, report);
  const selector = new Selector(catalogue, report, {
    flags: readArguments(flags, report),
    mapId,
    isMap: true,
  });
  const { entries, isComplete } = listMachines(document, catalogue.vocabularies, report);
  for (const { profile, machines } of document.groups) {
    selector.findProfile(profile, machines.at, names.length === 0);
  }

  // A machine with a `name` of its own answers to that and to its key.
  const byName = new Map(entries.map((entry) => [entry.key, entry]));
  for (const entry of entries) byName.set(entry.name, entry);
  const suggest = suggester(() => byName.keys());
  for (const name of names) {
    if (byName.has(name) || !isComplete) continue;
    report.error(
      undefined,
      'Unknown machine',
      `The map has no machine named "${name}".${suggest(name)}`,
    );
  }

  const dependants = new Map<string, Dependant>();
  const specs = new Map<MapEntry, MachineSpec>();
  const read = (entry: MapEntry, inUse: boolean) => {
    const machine = selector.read(entry, inUse);
    const requires = [...new Set(machine?.requires.map((name) => byName.get(name)?.name ?? name))];
    const node = machine?.record.entries.get('requires');
    dependants.set(entry.name, { name: entry.name, requires, node, at: entry.at, inUse });
    if (machine?.spec) specs.set(entry, { ...machine.spec, requires });
  };

  const chosen = new Set(names.map((name) => byName.get(name)));
  const selected = names.length === 0 ? entries : entries.filter((entry) => chosen.has(entry));
  for (const entry of selected) read(entry, true);
  const required = new Set([...dependants.values()].flatMap(({ requires }) => requires));
  const others = entries.filter(({ name }) => !dependants.has(name));
  for (const entry of others) read(entry, required.has(entry.name));
  checkRequires(dependants, isComplete, report);

  const specsOf = (list: MapEntry[]) => list.flatMap((entry) => specs.get(entry) ?? []);
  const selectedSpecs = specsOf(selected);
  checkAddresses(selectedSpecs, report);
  const prerequisites = specsOf(others.filter(({ name }) => required.has(name)));
  return { specs: selectedSpecs, prerequisites, mapId, diagnostics: selector.finish() };
}

export function selectFromProfile(
  catalogue: Catalogue,
  profile: string,
  names: string[],
  options: MachineRequestOptions & { overrides?: Record<string, unknown> },
): Selection {
  const report = new Report();
  const mapId = chooseMapId(options.mapId, [], report);
  const selector = new Selector(catalogue, report, {
    flags: readArguments(options.flags, report),
    mapId,
    isMap: false,
  });
  const overrides = filterKeys(readArguments(options.overrides, report), (key) => {
    if (key === 'name') report.warn(undefined, 'Key ignored', 'Overrides cannot set "name".');
    return key !== 'name';
  });
  const at = selector.findProfile(profile, NOWHERE, true)?.settings.at ?? NOWHERE;

  const specs = checkNames(names, report).flatMap((name) => {
    const spec = selector.read({ name, at, profile, profileAt: NOWHERE, overrides }, true)?.spec;
    // `requires` orders the machines of a map, and there is none.
    return spec ? { ...spec, requires: [] } : [];
  });
  checkAddresses(specs, report);
  return { specs, prerequisites: [], mapId, diagnostics: selector.finish() };
}

function checkNames(names: string[], report: Report): string[] {
  if (names.length === 0) report.error(undefined, 'No machines', 'Name at least one machine.');
  if (names.length > LIMITS.machines) {
    report.error(
      undefined,
      'Too many machines',
      `A run may have ${formatCount(LIMITS.machines)} machines.`,
    );
    return [];
  }
  const distinct = new Set<string>();
  for (const name of names) {
    if (distinct.has(name))
      report.error(undefined, 'Duplicate machine', `"${name}" is named twice.`);
    distinct.add(name);
  }
  return [...distinct];
}

function readArguments(values: Record<string, unknown> | undefined, report: Report): Mapping {
  try {
    return fromObject(values ?? {});
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    report.error(undefined, 'Nested too deeply', error.message);
    return EMPTY;
  }
}

/** One report for each address, however many machines inherit it from their profile. */
function checkAddresses(specs: readonly MachineSpec[], report: Report): void {
  const claims = new Map<string, { label: string; claimants: Set<MachineSpec> }>();
  for (const spec of specs) {
    for (const { region, name, ip } of spec.addresses) {
      const label = `"${name ?? ip}" in ${region}`;
      const identity = `${spec.account} ${label}`;
      const claim = claims.get(identity) ?? { label, claimants: new Set() };
      claims.set(identity, claim);
      claim.claimants.add(spec);
    }
  }
  for (const { label, claimants } of claims.values()) {
    const [first, second, ...rest] = claimants;
    if (!first || !second) continue;
    const more = rest.length > 0 ? ` and ${formatCount(rest.length)} more` : '';
    report.error(
      second.at,
      'Address claimed twice',
      `The address ${label} can serve one machine, but is wanted by "${first.name}" (${formatPlace(first.at)}), "${second.name}"${more}. Give each its own.`,
    );
  }
}
