import { decode } from '../events/codec.ts';
import { withoutConfidential } from '../events/confidential.ts';
import { MAPS_KEY, type StoredEvent, type PlainObject } from '../events/event.ts';

/**
 * The version of the layout in docs/internals/stored-format.md. Every later release must open what
 * this one stores.
 */
export const FORMAT_VERSION = 1;

/** Throws unless this release can read a store that is marked with that version. */
export function checkFormat(version: number): void {
  if (version === FORMAT_VERSION) return;
  if (version > FORMAT_VERSION) {
    throw new Error(
      `a newer cloudctl wrote it in format ${version}, and this one reads format ` +
        `${FORMAT_VERSION}, so upgrade cloudctl to use it`,
    );
  }
  throw new Error('it holds data that cloudctl did not write');
}

export function decodeRecord(bytes: Uint8Array | null | undefined): unknown {
  return bytes ? decode(bytes) : undefined;
}

/** Events that 0.1.0 stored may hold what is confidential, so it is taken out as they are read. */
export function decodeEvent(id: string, tag: string, body: Uint8Array): StoredEvent {
  const { [MAPS_KEY]: maps, ...data } = decode(body) as PlainObject;
  const event = { id, tag, data: withoutConfidential(data) };
  return Object.defineProperty(event, 'maps', { value: maps });
}
