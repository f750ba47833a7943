/** Turns a publisher's payload into the event that is stored, with its secrets hidden. */
import type { MapIds } from '../base/scope.ts';
import { CATALOGUE, type CatalogueEntry, type EventPayloads, type EventType } from './catalogue.ts';
import { decode, encode } from './codec.ts';
import { withoutConfidential } from './confidential.ts';
import { MAPS_KEY, type EventDraft, type Plain, type PlainObject } from './event.ts';
import { readField, toPlain } from './serializer.ts';

export interface DraftOptions {
  secrets?: readonly string[];
  /** `filter_events`: further fields, beside the event's own or in their place. */
  filter?: { useDefaults: boolean; fields: Record<string, unknown> };
  /** This takes the place of the catalogue's text. */
  text?: string;
}

/**
 * Subscribers act on these, as on the name and the run, and every listing shows them. So they stay
 * whole even where a secret happens to be a word of theirs.
 */
const IDENTIFIERS = ['profile', 'provider', 'driver', 'location', 'public_ips', 'private_ips'];

/** Every event is made here. It keeps only the catalogued fields, and never throws. */
export function draftEvent<Type extends EventType>(
  type: Type,
  payload: EventPayloads[Type],
  { secrets, filter, text = CATALOGUE[type].text }: DraftOptions = {},
): EventDraft {
  const { tag, fields, optional = [] }: CatalogueEntry = CATALOGUE[type];
  const allowed: Record<string, unknown> = {};
  for (const key of [...fields, ...optional]) allowed[key] = readField(payload, key);

  const run = identifierOf(payload, 'run');
  const name = identifierOf(payload, 'name');
  const own = asMapping(toPlain(allowed, { secrets }));
  if ('name' in allowed) own.name = name;
  for (const key of IDENTIFIERS) {
    if (key in own) own[key] = toPlain(allowed[key]);
  }

  const host = typeof own.host === 'string' ? own.host : '';
  const event = text.replace(/NAME|HOST/g, (placeholder) => (placeholder === 'NAME' ? name : host));
  const shown = withoutConfidential(filter ? applyFilter(own, filter, secrets) : own);
  const maps = readField(payload, 'maps');
  if (namesAMap(maps)) shown[MAPS_KEY] = maps;
  else delete shown[MAPS_KEY];
  return {
    tag: tag.replace(/NAME|ID/, (placeholder) => (placeholder === 'ID' ? run : name)),
    body: encode(Object.assign(shown, { run, event, _stamp: stamp() })),
  };
}

/** No scope covers an event that names no map, so such an event records nothing. */
const namesAMap = (maps: unknown): maps is MapIds =>
  Array.isArray(maps) && maps.some((id) => id !== null);

/** Says of events that are drafted already which maps they tell of. */
export function tellingOf(maps: MapIds | undefined, events: EventDraft[]): EventDraft[] {
  if (!namesAMap(maps)) return events;
  return events.map(({ tag, body }) => ({
    tag,
    body: encode({ ...(decode(body) as PlainObject), [MAPS_KEY]: maps }),
  }));
}

/** The event's own value beats the configured one: after a failover, `location` has changed. */
function applyFilter(
  own: PlainObject,
  filter: NonNullable<DraftOptions['filter']>,
  secrets: DraftOptions['secrets'],
): PlainObject {
  const chosen = asMapping(toPlain(filter.fields, { secrets }));
  for (const [key, value] of Object.entries(own)) {
    if (filter.useDefaults || Object.hasOwn(chosen, key)) chosen[key] = value;
  }
  return chosen;
}

function identifierOf(payload: object, key: 'name' | 'run'): string {
  const value = toPlain(readField(payload, key));
  return typeof value === 'string' ? value : 'unknown';
}

function asMapping(value: Plain): PlainObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value) ? value : {};
}

/** Returns the time in Salt's form: UTC with six decimals and no zone. */
export function stamp(): string {
  return new Date().toISOString().replace('Z', '000');
}
