import { createHash } from 'node:crypto';
import { getProxyForUrl } from 'proxy-from-env';
import { Agent, fetch, ProxyAgent } from 'undici';
import { hideSecrets } from '../base/secrets.ts';
import { DeployError, messageOf } from './error.ts';

const TIME_LIMIT_MS = 60_000;
const MAX_BYTES = 16 * 1024 * 1024;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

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
  const proxy = LOOPBACK.test(url.hostname) ? '' : getProxyForUrl(url.origin);
  const dispatcher = proxy ? new ProxyAgent(proxy) : new Agent();
  try {
    const response = await fetch(url, { dispatcher, signal: AbortSignal.timeout(TIME_LIMIT_MS) });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of response.body ?? []) {
      size += chunk.length;
      if (size > MAX_BYTES) throw new Error('it is larger than 16 MiB');
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  } catch (error) {
    const reason = messageOf((error instanceof Error && error.cause) || error);
    throw new DeployError(`Cannot download ${shown(url)}: ${hideSecrets(reason, [], 500)}.`);
  } finally {
    await dispatcher.destroy();
  }
}

/** Without credentials or a signed query. */
function shown({ origin, pathname }: URL): string {
  return origin + pathname;
}
