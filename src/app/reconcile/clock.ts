import type { ClockWatch } from '../../base/clock.ts';
import type { MapRecord } from './records.ts';

/**
 * Moves the times from which a map's waits count, so that setting the clock forward cuts no wait
 * short, and setting it back at worst starts one afresh. `opensAt` is a time of day, and stays.
 */
export function inStepWith(clock: ClockWatch, record: MapRecord): MapRecord {
  const now = Date.now();
  const skippedMs = Math.max(0, clock.read(now));

  function moved<Key extends string, Entry extends Partial<Record<Key, number>>>(
    entry: Entry,
    ...keys: Key[]
  ): Entry {
    const times = keys.flatMap((key) => {
      const time = entry[key];
      return time === undefined ? [] : [[key, Math.min(time + skippedMs, now)] as const];
    });
    return { ...entry, ...Object.fromEntries(times) };
  }
  const each = <Entry>(entries: Record<string, Entry>, move: (entry: Entry) => Entry) =>
    Object.fromEntries(Object.entries(entries).map(([key, entry]) => [key, move(entry)]));

  return {
    ...moved(record, 'checkedAt'),
    repairs: each(record.repairs, (repair) => moved(repair, 'endedAt')),
    drift: each(record.drift, (drift) => moved(drift, 'since')),
    health: each(record.health, (health) => moved(health, 'failingSince', 'doubtedAt')),
    healing: each(record.healing, (healing) => moved(healing, 'failedAt', 'endedAt')),
  };
}
