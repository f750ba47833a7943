/** Reads what a MachineMap asks for. The map itself is read later, as a posted one. */
import type { Diagnostic } from '../../base/diagnostic.ts';
import { suggest } from '../../base/suggest.ts';
import { RecordReader } from '../../config/keys/reader.ts';
import { readDeclaredSettings, type ReconcileSettings } from '../../config/main/reconcile.ts';
import { Report } from '../../config/model/report.ts';
import { EMPTY, filterKeys, fromObject, type Mapping } from '../../config/yaml/tree.ts';

const OWN_KEYS = ['map', 'suspend', 'deletionPolicy'];
const SPELLING = { maxDestroy: 'maxDestroy', anyTime: 'anyTime' };

export interface Spec {
  map: string | object;
  settings: ReconcileSettings;
  isSuspended: boolean;
  /** `deletionPolicy` is `Destroy`. */
  destroys: boolean;
  /** With any of these, the other fields hold guesses, and no machine may be touched. */
  errors: Diagnostic[];
}

/** The CRD's schema is not relied on, since the cluster may have that of another release. */
export function readSpec(name: string, written: unknown): Spec {
  const report = new Report();
  const { map, ...rest }: { map?: unknown } = isMapping(written) ? written : {};
  const isMap = isMapping(map) || typeof map === 'string';
  if (!isMap) {
    const detail = '"map" must be a mapping such as {web: [web1, web2]}, or YAML text.';
    report.error(undefined, map === undefined ? 'Missing key' : 'Wrong type', detail);
  }

  const keys = treeOf(rest, report);
  const reader = new RecordReader(keys, '');
  const isSuspended = reader.boolean('suspend') ?? false;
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
    map: isMap ? map : {},
    settings,
    isSuspended,
    destroys: policy === 'Destroy',
    errors: report.sorted(),
  };
}

const isMistypedOwnKey = (key: string) => !OWN_KEYS.includes(key) && suggest(key, OWN_KEYS) !== '';

const isMapping = (value: unknown): value is object =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function treeOf(keys: object, report: Report): Mapping {
  try {
    return fromObject(keys);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    report.error(undefined, 'Wrong type', error.message);
    return EMPTY;
  }
}
