import mask from 'json-mask';
import type { CloudRequest } from '../core/exchange.ts';

/** Keeps what the `fields` parameter or the field mask header names, and drops all the rest. */
export function partialResponse(result: object, { headers }: CloudRequest, query: URLSearchParams) {
  const fields = query.get('fields') ?? headers['x-goog-fieldmask'];
  if (!fields) return result;
  const paths = String(fields)
    .replaceAll(' ', '')
    .replaceAll('.', '/')
    .replace(/\bitems\/(zones|regions)\//g, 'items/*/');
  return mask(result, paths) ?? {};
}
