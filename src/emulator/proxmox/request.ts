import { unescape } from 'node:querystring';
import type { CloudRequest } from '../core/exchange.ts';
import { ClusterError, failure, invalid } from './errors.ts';
import type { ClusterSettings } from './options.ts';

/** Every value is text, as in a form. */
export type RequestParameters = Record<string, string>;

const API_ROOT = '/api2/json';

export function header({ headers }: CloudRequest, name: string): string {
  return String(headers[name] ?? '');
}

/** The path below the API's root, decoded. */
export function pathOf({ url }: CloudRequest): string | undefined {
  const [path = ''] = url.split('?');
  if (!path.startsWith(`${API_ROOT}/`)) return undefined;
  return unescape(path.slice(API_ROOT.length)).replace(/\/$/, '');
}

export function readParameters(
  request: CloudRequest,
  settings: ClusterSettings,
): RequestParameters {
  const { method, url, body = '' } = request;
  if (header(request, 'transfer-encoding')) {
    throw new ClusterError(501, 'chunked transfer encoding not supported');
  }
  if (body && method !== 'POST' && method !== 'PUT') {
    throw new ClusterError(501, `Unexpected content for method '${method}'`);
  }
  if (Buffer.byteLength(body) > settings.maxBodyBytes)
    throw new ClusterError(501, 'for data too large');

  const query = readForm(/\?(.*)/.exec(url)?.[1] ?? '');
  if (!body) return query;
  const type = header(request, 'content-type');
  if (type.startsWith('application/json')) return { ...query, ...readJson(body) };
  if (type && !type.startsWith('application/x-www-form-urlencoded')) {
    throw new ClusterError(506, `upload 'Content-Type '${type}' not implemented`);
  }
  return { ...query, ...readForm(body) };
}

/** The server parts fields at `;` too, and drops what follows a second `=`. */
function readForm(text: string): RequestParameters {
  const fields = new Map<string, string>();
  for (const field of text.split(/[&;]/).filter(Boolean)) {
    const [key = '', value = ''] = field
      .replaceAll('+', ' ')
      .split('=')
      .map((part) => unescape(part));
    fields.set(key, fields.has(key) ? `${fields.get(key)}\0${value}` : value);
  }
  return Object.fromEntries(fields);
}

function readJson(body: string): RequestParameters {
  let parsed: unknown;
  try {
    parsed = JSON.parse(body);
  } catch {
    throw failure('malformed JSON string');
  }
  if (typeof parsed !== 'object' || !parsed || Array.isArray(parsed)) {
    throw failure('Not a HASH reference');
  }
  const given = Object.entries(parsed).filter(([, value]) => value !== null);
  return Object.fromEntries(given.map(([key, value]) => [key, asText(key, value)]));
}

function asText(key: string, value: unknown): string {
  if (typeof value === 'boolean') return value ? '1' : '0';
  if (typeof value === 'string' || typeof value === 'number') return String(value);
  const got = Array.isArray(value) ? 'ARRAY' : 'HASH';
  throw invalid({ [key]: `type check ('string') failed - got ${got}` });
}
