/** The main file's `reconcile`: the held maps that a daemon keeps true. */
import { BATCH_FORMS, parseBatch, type Batch } from '../../base/batch.ts';
import type { Place } from '../../base/diagnostic.ts';
import { RecordReader } from '../keys/reader.ts';
import { Report } from '../model/report.ts';
import { suggest } from '../../base/suggest.ts';
import { describeType, isNull, type Mapping } from '../yaml/tree.ts';
import type { Scope } from '../../base/scope.ts';
import { readWindow, type Window } from './window.ts';

const KEYS = ['interval', 'update', 'replace', 'batch', 'window', 'heal', 'prune'];
const DEFAULT_INTERVAL = 60;
const LONGEST_INTERVAL = 7 * 24 * 3600;

/** A front end spells the keys of two words as its users expect them. */
type Spelling = Record<'maxDestroy' | 'anyTime', string>;

export const MAIN_FILE: Spelling = { maxDestroy: 'max_destroy', anyTime: 'any_time' };

export interface ReconcileSettings {
  /** The name of a map in maps/ or cloud.maps.d/, or of a declared one. */
  name: string;
  /** Seconds from one pass to the next. */
  interval: number;
  update: boolean;
  replace: boolean;
  /** This takes the place of `replace_batch`. */
  batch?: Batch;
  /** Without one, machines may go down at any time. */
  window?: Window;
  /** A machine is healed once it has failed its probe for `after` seconds, and with `anyTime` also outside the window. */
  heal?: { after: number; anyTime: boolean };
  prune: boolean;
  /** The most machines that one pass may destroy. It is always set when `prune` is on. */
  maxDestroy?: number;
  /** A declared map has one. The main file's maps have none. */
  scope?: Scope;
  /** Messages name the keys in this spelling, or else in the main file's. */
  spelling?: Spelling;
  at: Place;
}

export function readReconciledMaps(main: Mapping, report: Report): ReconcileSettings[] {
  const maps = main.entries.get('reconcile');
  if (!maps || isNull(maps)) return [];
  if (maps.kind !== 'mapping') {
    const detail = `"reconcile" must map names of maps to their settings, but it is ${describeType(maps)}.`;
    report.error(maps.at, 'Wrong type', `${detail} Write it as {NAME: {interval: 60}}.`);
    return [];
  }
  return [...maps.entries].flatMap(([name, node]) => {
    if (node.kind === 'mapping') return readReconcileSettings(name, node, report);
    if (isNull(node)) {
      return {
        name,
        interval: DEFAULT_INTERVAL,
        update: false,
        replace: false,
        prune: false,
        at: node.at,
      };
    }
    const detail = `"${name}" must be a mapping such as {interval: 60}, but it is ${describeType(node)}.`;
    report.error(node.at, 'Wrong type', detail);
    return [];
  });
}

/** Reads settings that are not trusted. Even with errors, the result has an interval that is safe to go by. */
export function readDeclaredSettings(
  name: string,
  entry: Mapping,
  report: Report,
  spelling: Spelling,
): ReconcileSettings {
  const settings = readReconcileSettings(name, entry, report, spelling);
  const interval = isInterval(settings.interval) ? settings.interval : DEFAULT_INTERVAL;
  return { ...settings, interval, spelling };
}

export const isDeclared = ({ scope }: ReconcileSettings): boolean => scope !== undefined;

const isInterval = (seconds: number) => seconds > 0 && seconds <= LONGEST_INTERVAL;

function readReconcileSettings(
  name: string,
  entry: Mapping,
  report: Report,
  spelling = MAIN_FILE,
): ReconcileSettings {
  const limitKey = spelling.maxDestroy;
  const keys = [...KEYS, limitKey];
  for (const [key, { at }] of entry.entries) {
    if (keys.includes(key)) continue;
    report.error(
      at,
      'Unknown key',
      `"${key}" is not a key of a reconciled map.${suggest(key, keys)}`,
    );
  }

  // No setting is a path, so the reader needs no directory.
  const reader = new RecordReader(entry, '');
  const interval = reader.number('interval') ?? DEFAULT_INTERVAL;
  const update = reader.boolean('update') ?? false;
  const replace = reader.boolean('replace') ?? false;
  const batch = readBatch(reader, 'batch');
  const window = readWindow(reader);
  const heal = readHeal(reader, spelling);
  const prune = reader.boolean('prune') ?? false;
  const maxDestroy = reader.integer(limitKey);
  if (!isInterval(interval)) {
    const detail = `"interval" must be above 0 and at most ${LONGEST_INTERVAL} seconds.`;
    reader.error('interval', 'Value out of range', detail);
  }
  if (maxDestroy !== undefined && maxDestroy < 0) {
    reader.error(limitKey, 'Value out of range', `"${limitKey}" must be 0 or more.`);
  }
  if (prune && maxDestroy === undefined) {
    const detail = `"${name}" is pruned unattended, so it needs "${limitKey}": the most machines that one pass may destroy.`;
    reader.error(limitKey, 'Missing key', detail);
  }
  report.include(reader.findings());
  return { name, interval, update, replace, batch, window, heal, prune, maxDestroy, at: entry.at };
}

function readHeal(entry: RecordReader, spelling: Spelling): ReconcileSettings['heal'] {
  const written = entry.raw('heal') ?? false;
  if (written === false) return undefined;
  const form = 'Write it as {after: 300}, with the seconds for which a probe must have failed.';
  if (typeof written !== 'object' || Array.isArray(written)) {
    entry.error('heal', 'Wrong type', `"heal" must be a mapping. ${form}`);
    return undefined;
  }
  const heal = entry.section('heal');
  if (!heal) return undefined;
  const keys = ['after', spelling.anyTime];
  for (const key of heal.keys().filter((one) => !keys.includes(one))) {
    heal.error(key, 'Unknown key', `"${key}" is not a key of "heal".${suggest(key, keys)}`);
  }
  const after = heal.number('after');
  if (after === undefined) heal.error('after', 'Missing key', `"heal" needs "after". ${form}`);
  else if (after <= 0) heal.error('after', 'Value out of range', '"after" must be above 0.');
  const anyTime = heal.boolean(spelling.anyTime) ?? false;
  return after === undefined ? undefined : { after, anyTime };
}

export function readBatch(reader: RecordReader, key: string): Batch | undefined {
  const raw = reader.raw(key);
  const written = typeof raw === 'number' ? raw : reader.string(key);
  if (written === undefined) return undefined;
  const batch = parseBatch(written);
  if (batch === undefined) {
    const detail = `"${key}" must be ${BATCH_FORMS}. Remove it to get the default.`;
    reader.error(key, 'Value out of range', detail);
  }
  return batch;
}
