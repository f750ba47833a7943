import { createHash, createHmac } from 'node:crypto';
import type { CloudRequest } from '../core/exchange.ts';

const AUTHORIZATION = /Credential=[^/]+\/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)$/;

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
const hmac = (key: string | Buffer, text: string) =>
  createHmac('sha256', key).update(text).digest();

/** Tells whether a request bears the Signature Version 4 that this secret gives. */
export function isSignedWith(
  secret: string,
  { method, url, headers, body }: CloudRequest,
): boolean {
  const [, scope = '', names = '', given] = AUTHORIZATION.exec(String(headers.authorization)) ?? [];
  const [path, query = ''] = url.split('?');
  const lines = names
    .split(';')
    .map((name) => `${name}:${String(headers[name]).trim().replace(/\s+/g, ' ')}\n`);
  const sorted = query.split('&').sort().join('&');
  const canonical = [method, path, sorted, lines.join(''), names, sha256(body ?? '')].join('\n');
  const signed = ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, sha256(canonical)].join('\n');
  const key = scope.split('/').reduce<string | Buffer>(hmac, `AWS4${secret}`);
  return hmac(key, signed).toString('hex') === given;
}
