/** The filters, ids and pages that every Describe action has. */
import { z } from 'zod';
import type { Collection } from '../model/collection.ts';
import { badCombination, Ec2Error, invalid } from '../model/errors.ts';
import type { Resource, Tags } from '../model/records.ts';
import type { Region } from '../model/world.ts';
import { integer, text, texts } from './action.ts';

const MAX_FILTER_VALUES = 200;
const MAX_FILTER_LENGTH = 255;
const LEAST_RESULTS = 5;
const MOST_RESULTS = 1000;

export const FILTERED = { Filter: z.array(z.strictObject({ Name: text, Value: texts })) };
export const PAGED = { ...FILTERED, MaxResults: integer, NextToken: text };

interface Query {
  Filter?: { Name: string; Value: string[] }[];
  MaxResults?: number;
  NextToken?: string;
}

type Value = string | number | boolean | undefined;
/** For each filter's name, what it compares. `tag:KEY`, `tag-key` and `tag-value` need no entry. */
export type Filters<T> = Record<string, (item: T) => Value | Value[]>;

interface Listed {
  id: string;
  tags?: Tags;
}

/** `*` stands for any characters and `?` for at most one, unless a backslash comes first. */
export function matcherOf(patterns: string[]): (value: string) => boolean {
  const literals = new Set(patterns);
  const wild = patterns.filter((pattern) => /[*?\\]/.test(pattern) && literals.delete(pattern));
  if (wild.length === 0) return (value) => literals.has(value);
  const sources = wild.map((pattern) =>
    pattern.replace(/\\(.)|\*+|[^\w]/gsu, (match, escaped?: string) => {
      if (match.startsWith('*')) return '.*';
      if (match === '?') return '.?';
      return `\\u{${(escaped ?? match).codePointAt(0)?.toString(16)}}`;
    }),
  );
  const expression = new RegExp(`^(?:${sources.join('|')})$`, 'su');
  return (value) => literals.has(value) || expression.test(value);
}

function readerOf<T extends Listed>(name: string, filters: Filters<T>): Filters<T>[string] {
  const own = Object.hasOwn(filters, name) ? filters[name] : undefined;
  if (own) return own;
  if (name === 'tag-key') return ({ tags = {} }) => Object.keys(tags);
  if (name === 'tag-value') return ({ tags = {} }) => Object.values(tags);
  if (!name.startsWith('tag:')) throw invalid(`The filter '${name}' is invalid`);
  const key = name.slice('tag:'.length);
  return ({ tags = {} }) => (Object.hasOwn(tags, key) ? tags[key] : undefined);
}

export function filtered<T extends Listed>(items: T[], query: Query, filters: Filters<T>): T[] {
  const given = query.Filter ?? [];
  const values = given.flatMap(({ Value }) => Value);
  if (values.length > MAX_FILTER_VALUES) {
    const message = `The maximum number of filter values specified on a single call is ${MAX_FILTER_VALUES}`;
    throw new Ec2Error('FilterLimitExceeded', message);
  }
  if (values.some(({ length }) => length > MAX_FILTER_LENGTH)) {
    const message = `The maximum length for a filter value is ${MAX_FILTER_LENGTH} characters`;
    throw new Ec2Error('FilterLimitExceeded', message);
  }
  const tests = given.map(({ Name, Value }) => {
    const [read, matches] = [readerOf(Name, filters), matcherOf(Value)];
    const passes = (value: Value) => value !== undefined && matches(String(value));
    return (item: T) => {
      const value = read(item);
      return Array.isArray(value) ? value.some(passes) : passes(value);
    };
  });
  return items.filter((item) => tests.every((test) => test(item)));
}

export interface Page<T> {
  items: T[];
  nextToken?: string;
}

/** Cuts a page and then filters it, so that a page can be empty and still have a successor. */
export function paged<T extends Listed>(
  { settings, world }: Region,
  all: T[],
  query: Query,
  filters: Filters<T>,
): Page<T> {
  const { largeMaxResults, pagesUnasked, listOrder } = settings.unconfirmed;
  const { MaxResults: asked, NextToken: token } = query;
  const isTooLarge = largeMaxResults === 'refuse' && (asked ?? 0) > MOST_RESULTS;
  if (isTooLarge || (asked ?? Infinity) < LEAST_RESULTS) {
    throw invalid(
      `Value (${asked}) for parameter maxResults is invalid. Expecting a value from ${LEAST_RESULTS} to ${MOST_RESULTS}.`,
    );
  }
  const [, direction, after] =
    /^([<>])(.+)$/s.exec(Buffer.from(token ?? '', 'base64').toString()) ?? [];
  if (token && !after)
    throw new Ec2Error('InvalidPaginationToken', 'The pagination token is not valid.');
  const isReversed = after ? direction === '<' : listOrder === 'varying' && world.random() < 0.5;
  const rest = all
    .filter(({ id }) => !after || (isReversed ? id < after : id > after))
    .sort((one, other) => (one.id < other.id === isReversed ? 1 : -1));
  if (asked === undefined && !token && !pagesUnasked)
    return { items: filtered(rest, query, filters) };

  const covered = rest.slice(0, settings.pageSize);
  const found = filtered(covered, query, filters);
  const items = found.slice(0, Math.min(asked ?? MOST_RESULTS, MOST_RESULTS));
  const last = (items.length < found.length ? items : covered).at(-1);
  if (!last || last === rest.at(-1)) return { items };
  return { items, nextToken: Buffer.from((isReversed ? '<' : '>') + last.id).toString('base64') };
}

export function seenById<T extends Resource>(collection: Collection<T>, id: string): T {
  const found = collection.seen(id);
  if (!found) throw collection.notFound(id);
  return found;
}

/** One id that the read does not see fails the whole call. */
export const seenByIds = <T extends Resource>(collection: Collection<T>, ids: string[]): T[] =>
  [...new Set(ids)].map((id) => seenById(collection, id));

/** Answers a Describe action that takes ids, filters and pages. */
export function listed<T extends Resource>(
  region: Region,
  collection: Collection<T>,
  ids: string[] | undefined,
  query: Query,
  filters: Filters<T>,
): Page<T> {
  if (!ids) return paged(region, collection.allSeen(), query, filters);
  if (query.MaxResults !== undefined)
    throw badCombination('The parameter maxResults cannot be used with a list of ids');
  return { items: filtered(seenByIds(collection, ids), query, filters) };
}
