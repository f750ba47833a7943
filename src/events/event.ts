import type { MapIds } from '../base/scope.ts';

/** A body holds its event's `maps` under this key, which no reader is shown. */
export const MAPS_KEY = '_maps';

export type Plain = null | boolean | number | string | Plain[] | PlainObject;
export interface PlainObject {
  [key: string]: Plain;
}

/** An event that has passed the serializer and the codec, and awaits its place in the log. */
export interface EventDraft {
  tag: string;
  /** The payload as a msgpack map. */
  body: Uint8Array;
}

export interface StoredEvent {
  /** The id is opaque, and serves only to resume after this event. */
  id: string;
  tag: string;
  data: PlainObject;
  /** It tells of the machines of these maps. The field is not enumerable, so no format publishes it. */
  maps?: MapIds;
}
