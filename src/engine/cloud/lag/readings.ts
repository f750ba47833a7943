/** Tells an older reading of a machine from a newer one, and keeps its secrets out of the store. */
import { isDeepStrictEqual } from 'node:util';
import { isMapping } from '../../../base/collections.ts';
import type { Machine } from '../../../drivers/contract/driver.ts';
import { DriverError } from '../../../drivers/contract/errors.ts';
import { BackendError } from '../../../store/errors.ts';
import { TEXT_FIELDS, type RecentMachine } from '../../../store/records/recent.ts';
import type { Sealer } from '../../../store/records/sealer.ts';

export type Path = string[];

const NOT_SHOWN =
  'The cloud does not show it yet, and this process lacks the seal.key of the one that changed it.';

/** The store keeps no difference between an absent value and a null one. */
const isSame = (one: unknown, other: unknown): boolean =>
  isDeepStrictEqual(plain(one), plain(other));

const plain = (value: unknown): unknown => JSON.parse(JSON.stringify(value ?? null));

const valueAt = (data: unknown, path: Path): unknown =>
  path.reduce((value, key) => (isMapping(value) ? value[key] : undefined), data);

export function differences(one: unknown, other: unknown, path: Path = []): Path[] {
  if (!isMapping(one) || !isMapping(other)) return isSame(one, other) ? [] : [path];
  const keys = new Set([...Object.keys(one), ...Object.keys(other)]);
  return [...keys].flatMap((key) => differences(one[key], other[key], [...path, key]));
}

/** Tells whether the read lacks a change that the known reading has, or shows it under way. */
export function isOlder(read: Machine, known: Machine, changed: Path[]): boolean {
  const isUnderWay = ({ changing, state }: Machine) => changing || state === 'pending';
  if (read.unfinished && !known.unfinished) return true;
  if (isUnderWay(read) && !isUnderWay(known)) return true;
  // Somebody else has stopped or started it since, which changes its addresses too.
  const isSwitched = read.state !== known.state && !changed.some(([key]) => key === 'state');
  const telling = changed.filter(([key]) => !isSwitched || key !== 'publicIps');
  return telling.some((path) => !isSame(valueAt(read, path), valueAt(known, path)));
}

type StoredReading = Pick<RecentMachine, 'reading' | 'sealed'>;

/** Nothing tells which of a machine's texts are a map's secrets, so all of them are sealed. */
export function seal(machine: Machine, sealer?: Sealer, earlier?: StoredReading): StoredReading {
  const { labels, tags, extra, ...open } = machine;
  const texts = Object.entries(earlier?.reading ?? {}).filter(([key]) => isText([key]));
  const reading = { ...open, ...Object.fromEntries(texts) };
  try {
    return { reading, sealed: sealer?.seal(JSON.stringify({ labels, tags, extra })) ?? '' };
  } catch (error) {
    if (error instanceof BackendError) return { reading, sealed: '' };
    throw error;
  }
}

/**
 * Gives the stored reading, and those of the changed paths that it can answer for. A process that
 * cannot unseal the texts takes them from the read, or else from the create.
 */
export function unseal(
  { reading, sealed }: Required<Pick<StoredReading, 'reading'>> & StoredReading,
  changed: Path[],
  { read, sealer }: { read?: Machine; sealer?: Sealer },
): { known: Machine; changed: Path[] } {
  const whole = { extra: {}, ...reading };
  if (sealed === undefined) return { known: whole, changed };
  try {
    const texts = sealer && (JSON.parse(sealer.unseal(sealed)) as Partial<Machine>);
    if (texts)
      return { known: { ...whole, labels: undefined, tags: undefined, ...texts }, changed };
  } catch (error) {
    if (!(error instanceof DriverError)) throw error;
  }
  const texts = read && { labels: read.labels, tags: read.tags, extra: read.extra };
  const doubt = read || reading.extra ? {} : { unreachable: NOT_SHOWN };
  return {
    known: { ...whole, ...texts, ...doubt },
    changed: changed.filter((one) => !isText(one)),
  };
}

const isText = ([key]: Path): boolean => TEXT_FIELDS.some((field) => field === key);
