/** Reads what a MachineMap asks for. The map itself is read later, as a posted one. */
import { isMapping } from '../../base/collections.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { suggest } from '../../base/suggest.ts';
import { RecordReader } from '../../config/keys/reader.ts';
import { readDeclaredSettings, type ReconcileSettings } from '../../config/main/reconcile.ts';
import { LIMITS } from '../../config/model/limits.ts';
import { Report } from '../../config/model/report.ts';
import { EMPTY, filterKeys, fromObject, type Mapping } from '../../config/yaml/tree.ts';

const OWN_KEYS = ['map', 'suspend', 'deletionPolicy', 'emulate'];
const SPELLING = { maxDestroy: 'maxDestroy', anyTime: 'anyTime' };
/** The settings are read in the daemon's own process, which a megabyte of them would hold up. */
const LONGEST_SETTINGS = 4096;

export interface Spec {
  map: string | object;
  settings: ReconcileSettings;
  isSuspended: boolean;
  /** `deletionPolicy` is `Destroy`. */
  destroys: boolean;
  /** With any of these, the other fields hold guesses, and no machine may be touched. */
  errors: Diagnostic[];
  /** A teardown does not read `map`, so these are kept apart. */
  mapErrors: Diagnostic[];
}

/** Only a daemon with `--emulate` serves such a resource, and it serves no other. The CRD keeps this from changing. */
export const asksForEmulation = (spec: unknown): boolean =>
  isMapping(spec) && spec.emulate === true;

/** The CRD's schema is not relied on, since the cluster may have that of another release. */
export function readSpec(name: string, written: unknown): Spec {
  const report = new Report();
  const { map, ...rest } = isMapping(written) ? written : {};
  const keys = treeOf(rest, report);
  const reader = new RecordReader(keys, '');
  const isSuspended = reader.boolean('suspend') ?? false;
  reader.boolean('emulate');
  const policy = reader.string('deletionPolicy') ?? 'Retain';
  if (policy !== 'Retain' && policy !== 'Destroy') {
    reader.error('deletionPolicy', 'Invalid value', '"deletionPolicy" must be Retain or Destroy.');
  }
  for (const key of reader.keys().filter(isMistypedOwnKey)) {
    reader.error(key, 'Unknown key', `"${key}" is not a key of "spec".${suggest(key, OWN_KEYS)}`);
  }
  report.include(reader.findings());

  const others = filterKeys(keys, (key) => !OWN_KEYS.includes(key) && !isMistypedOwnKey(key));
  const settings = readDeclaredSettings(name, others, report, SPELLING);
  return {
    ...readMap(map),
    settings,
    isSuspended,
    // No error elsewhere may take the finalizer away.
    destroys: rest.deletionPolicy === 'Destroy',
    errors: report.sorted(),
  };
}

function readMap(map: unknown): Pick<Spec, 'map' | 'mapErrors'> {
  const refuse = (summary: string, detail: string) => ({
    map: {},
    mapErrors: [{ severity: 'error' as const, summary, detail }],
  });
  if (!isMapping(map) && typeof map !== 'string') {
    const detail = '"map" must be a mapping such as {web: [web1, web2]}, or YAML text.';
    return refuse(map === undefined ? 'Missing key' : 'Wrong type', detail);
  }
  // The API server takes 10,000 levels, and comparing two such maps would overflow the stack.
  if (nestsBeyond(LIMITS.depth, map)) {
    return refuse('Too large', `Values may nest ${LIMITS.depth} levels deep.`);
  }
  return { map, mapErrors: [] };
}

function nestsBeyond(levels: number, value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => nestsBeyond(levels - 1, inner));
}

const isMistypedOwnKey = (key: string) => !OWN_KEYS.includes(key) && suggest(key, OWN_KEYS) !== '';

function treeOf(keys: object, report: Report): Mapping {
  try {
    if (JSON.stringify(keys).length <= LONGEST_SETTINGS) return fromObject(keys);
    const detail = `Apart from "map", a spec may have ${LONGEST_SETTINGS} characters. Machines belong under "map".`;
    report.error(undefined, 'Too large', detail);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    report.error(undefined, 'Wrong type', error.message);
  }
  return EMPTY;
}
