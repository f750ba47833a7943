import { ComputeError, invalid, unreachable } from './errors.ts';
import { comparisonsOf, invalidFilter, matches, parseFilter, type Filter } from './filter.ts';
import { fingerprint, linkTo, nameOf, unlessEmpty } from './format.ts';
import { isUnreachable, listedRegions, listedZones } from './locations.ts';
import { fieldType } from './schema.ts';
import type { Source } from './sources.ts';
import type { WireOperation, WireResource } from './wire.ts';
import type { ComputeCall, ComputeWorld } from './world.ts';

const MAX_RESULTS = 500;

/** The last item of a page. */
type Position = [scope: string, cursor: string];

interface Query {
  size: number;
  newestFirst: boolean;
  filter?: Filter;
  /** Ties a page token to the list, order and filter that it came from. */
  signature: string;
  after?: Position;
}

function readQuery(world: ComputeWorld, call: ComputeCall, source: Source): Query {
  const filter = call.query.get('filter')?.trim() ?? '';
  const orderBy = call.query.get('orderBy') ?? '';
  const maxResults = call.query.get('maxResults') ?? '0';
  if (filter && orderBy) {
    throw new ComputeError(
      400,
      'Specifying both a list filter and sort order is not currently supported',
    );
  }
  if (!['', 'name', 'creationTimestamp desc'].includes(orderBy)) {
    throw invalid(
      'orderBy',
      orderBy,
      "Sorting is supported only by 'name' or 'creationTimestamp desc'.",
    );
  }
  if (!/^\d+$/.test(maxResults))
    throw invalid('maxResults', maxResults, 'Must be an integer from 0 to 500.');

  const signature = fingerprint([call.method, call.project, call.scope, filter, orderBy]);
  const token = call.query.get('pageToken');
  return {
    size: Math.min(Number(maxResults) || MAX_RESULTS, MAX_RESULTS, world.settings.pageSize),
    newestFirst: orderBy.endsWith('desc'),
    filter: filter ? readFilter(world, source, filter) : undefined,
    signature,
    after: token ? readToken(token, signature) : undefined,
  };
}

function readFilter(world: ComputeWorld, source: Source, text: string): Filter | undefined {
  if (text.length > world.settings.unconfirmed.maxFilterLength) throw invalidFilter(text);
  const filter = parseFilter(text);
  const fields = comparisonsOf(filter).map(({ field }) => field.replace(/\..*/, ''));
  if (!fields.every((field) => fieldType(source.message, field))) throw invalidFilter(text);
  return source.admit ? source.admit(world, filter, text) : filter;
}

const writeToken = (signature: string, position: Position) =>
  Buffer.from([signature, ...position].join(' ')).toString('base64url');

function readToken(token: string, signature: string): Position {
  const [given, scope = '', cursor] = Buffer.from(token, 'base64url').toString().split(' ');
  if (given !== signature || !cursor)
    throw invalid('pageToken', token, 'Supplied restart token is invalid.');
  return [scope, cursor];
}

function isListedYet(
  { now, settings }: ComputeWorld,
  item: WireResource & Partial<WireOperation>,
): boolean {
  const { listLagMs } = settings.unconfirmed;
  return (
    listLagMs === 0 ||
    now - Date.parse(item.insertTime ?? item.creationTimestamp ?? '') >= listLagMs
  );
}

/** Reads one page, going through the scopes in ascending order. */
function readPage(world: ComputeWorld, call: ComputeCall, source: Source, scopes: string[]) {
  const { size, newestFirst, filter, signature, after } = readQuery(world, call, source);
  const found = new Map<string, WireResource[]>();
  let count = 0;
  let last: Position | undefined;
  for (const scope of scopes.filter((each) => !after || each >= after[0])) {
    const walk = { newestFirst, after: scope === after?.[0] ? after[1] : undefined };
    const entries = source.walk(world, { project: call.project, scope }, walk, filter);
    const items: WireResource[] = [];
    found.set(scope, items);
    for (const [cursor, item] of entries) {
      if ((filter && !matches(filter, item)) || !isListedYet(world, item)) continue;
      if (last && count === size) return { found, nextPageToken: writeToken(signature, last) };
      items.push(item);
      count += 1;
      last = [scope, cursor];
    }
  }
  return { found };
}

function envelope({ project, scope }: ComputeCall, { message, plural }: Source, suffix: string) {
  const path = ['projects', project, scope, plural].filter(Boolean).join('/');
  const kind = message.charAt(0).toLowerCase() + message.slice(1);
  return { kind: `compute#${kind}${suffix}`, id: path, selfLink: linkTo(path) };
}

export function list(world: ComputeWorld, call: ComputeCall, source: Source) {
  const { found, nextPageToken } = readPage(world, call, source, [call.scope]);
  return {
    ...envelope(call, source, 'List'),
    items: unlessEmpty(found.get(call.scope)),
    nextPageToken,
  };
}

function scopeWarning(code: string, message: string, scope: string) {
  return { warning: { code, message, data: [{ key: 'scope', value: scope }] } };
}

export function aggregatedList(
  world: ComputeWorld,
  call: ComputeCall,
  source: Source,
  kind: 'zones' | 'regions',
) {
  const { settings } = world;
  const locations = kind === 'zones' ? listedZones(settings) : listedRegions(settings);
  const listed = locations.map((location) => `${kind}/${location}`);
  const occupied = source.scopes?.(world, call.project) ?? listed;
  const scopes = [...new Set([...listed, ...occupied])].sort();
  if (source.plural === 'addresses') scopes.unshift('global');

  const unreachables = scopes.filter((scope) => isUnreachable(settings, scope));
  if (unreachables[0] && call.query.get('returnPartialSuccess')?.toLowerCase() !== 'true') {
    throw unreachable(nameOf(unreachables[0]));
  }
  const answering = occupied.filter((scope) => !unreachables.includes(scope)).sort();
  const { found, nextPageToken } = readPage(world, call, source, answering);

  const contentOf = (scope: string) => {
    const items = unlessEmpty(found.get(scope));
    if (items) return { [source.plural]: items };
    return unreachables.includes(scope)
      ? scopeWarning('UNREACHABLE', `The scope '${scope}' could not be reached.`, scope)
      : scopeWarning('NO_RESULTS_ON_PAGE', `No results for the scope '${scope}'.`, scope);
  };
  return {
    ...envelope(call, source, 'AggregatedList'),
    items: Object.fromEntries(scopes.map((scope) => [scope, contentOf(scope)])),
    nextPageToken,
    unreachables: unlessEmpty(unreachables),
  };
}
