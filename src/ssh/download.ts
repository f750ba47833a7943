import { createHash } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { messageOf } from '../base/errors.ts';
import { HttpClient } from '../base/http.ts';
import { hideSecrets } from '../base/secrets.ts';
import { DeployError } from './error.ts';

const TIME_LIMIT_MS = 60_000;
const MAX_BYTES = 16 * 1024 * 1024;
const MAX_REDIRECTS = 20;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);

const client = new HttpClient({ idleMs: 1000 });

/** The file at `address`, provided that it matches the `.sha256` file beside it. */
export async function downloadChecked(address: string): Promise<Buffer> {
  if (!/^https?:\/\//.test(address) || !URL.canParse(address)) {
    throw new DeployError('bootstrap_script_url must be an http or https URL.');
  }
  const url = new URL(address);
  const checksumUrl = new URL(url);
  checksumUrl.pathname += '.sha256';

  const content = await download(url);
  const checksums = await download(checksumUrl);
  const published = /^\s*([\da-f]{64})\b/i.exec(checksums.toString())?.[1]?.toLowerCase();
  if (!published) throw new DeployError(`${shown(checksumUrl)} holds no SHA-256 checksum.`);
  const actual = createHash('sha256').update(content).digest('hex');
  if (actual !== published) {
    throw new DeployError(
      `${shown(url)} has the checksum ${actual}, but its .sha256 file says ${published}. Nothing was saved.`,
    );
  }
  return content;
}

async function download(url: URL): Promise<Buffer> {
  try {
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of await openFollowingRedirects(url)) {
      size += chunk.length;
      if (size > MAX_BYTES) throw new Error('it is larger than 16 MiB');
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    const reason = hideSecrets(messageOf(error), [], 500);
    throw new DeployError(`Cannot download ${shown(url)}: ${reason}.`);
  }
}

async function openFollowingRedirects(start: URL): Promise<IncomingMessage> {
  const signal = AbortSignal.timeout(TIME_LIMIT_MS);
  const headers = { 'user-agent': 'cloudctl' };
  let url = start;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const reply = await client.open({ method: 'GET', url: url.href, headers, signal });
    const { statusCode = 0 } = reply;
    if (statusCode >= 200 && statusCode < 300) return reply;
    reply.destroy();
    const { location } = reply.headers;
    if (!REDIRECTS.has(statusCode) || !location)
      throw new Error(`the server answered ${statusCode}`);
    url = new URL(location, url);
  }
  throw new Error('it redirects too often');
}

/** Returns the URL without its credentials or its query, which may be signed. */
function shown({ origin, pathname }: URL): string {
  return origin + pathname;
}
