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
}
