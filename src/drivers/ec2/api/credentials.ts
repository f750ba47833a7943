import type { Ec2Connection } from '../settings.ts';
import { DriverError } from '../../contract/errors.ts';
import { wordsOf } from './failures.ts';
import type { RequestHandler } from './handler.ts';
import type { Keys } from './sdk.ts';

const RENEW_BEFORE_MS = 5 * 60_000;
/** Keys that name no end are read again after this long, since their file may have changed. */
const REREAD_MS = 5 * 60_000;
const RETRY_MS = 30_000;
const METADATA = { timeout: 2000, maxRetries: 2 };

/** The SDK would otherwise write to the console. */
const ignore = () => undefined;
const logger = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** Says where a provider's own keys come from, for a sentence about them. */
export function describeSource({ credential }: Ec2Connection): string {
  if (credential.kind === 'key') return '`id` and `key`';
  if (credential.kind === 'instance-role')
    return "this host's role (use-instance-role-credentials)";
  return "the credential in AWS's variables, in ~/.aws or of this host's role";
}

/** Reads the provider's own keys, before any role is assumed. */
export async function readKeys(
  alias: string,
  { credential, region }: Ec2Connection,
  requestHandler: RequestHandler,
): Promise<Keys> {
  if (credential.kind === 'key') {
    const { id: accessKeyId, secret: secretAccessKey, sessionToken } = credential;
    return { accessKeyId, secretAccessKey, sessionToken };
  }
  try {
    if (credential.kind === 'instance-role') return await readInstanceRole();
    const { defaultProvider } = await import('@aws-sdk/credential-provider-node');
    const clients = { clientConfig: { requestHandler }, parentClientConfig: { region } };
    return await defaultProvider({ ...METADATA, ...clients, logger })();
  } catch (error) {
    if (error instanceof DriverError) throw error.with({ definite: true });
    const [lack, remedy] =
      credential.kind === 'instance-role'
        ? [
            'has `id: use-instance-role-credentials`, but this host gave no role',
            'Give the host an instance profile, or set `id` and `key`.',
          ]
        : [
            "has no `id` and `key`, and AWS's variables, ~/.aws and this host's role gave no credential",
            'Set `id` and `key`, or AWS_PROFILE.',
          ];
    const why = wordsOf(withoutInput(error), []).replace(/\.$/, '');
    throw new DriverError('credential', `Provider "${alias}" ${lack}: ${why}. ${remedy}`, {
      definite: true,
      remedy,
    });
  }
}

async function readInstanceRole(): Promise<Keys> {
  // The SDK heeds this variable only in its chain.
  const disabled = process.env['AWS_EC2_METADATA_DISABLED'];
  if (disabled && disabled !== 'false') throw new Error('AWS_EC2_METADATA_DISABLED is set');
  const { fromInstanceMetadata } = await import('@smithy/credential-provider-imds');
  return fromInstanceMetadata({ ...METADATA, logger })();
}

/** A parser's message quotes its input, which here holds the keys. */
const withoutInput = (error: unknown): unknown =>
  error instanceof SyntaxError ? new Error('the answer was not JSON') : error;

/** Keeps keys until they are due for renewal, and uses them to their end while that fails. */
export class KeyCache {
  private keys?: Keys;
  private renewAt = 0;
  private loading?: Promise<Keys>;

  get secrets(): string[] {
    return [this.keys?.secretAccessKey ?? [], this.keys?.sessionToken ?? []].flat();
  }

  async get(load: () => Promise<Keys>): Promise<Keys> {
    if (this.keys && Date.now() < this.renewAt) return this.keys;
    return (this.loading ??= this.renew(load).finally(() => (this.loading = undefined)));
  }

  /** AWS has refused the keys, so the next call reads them again. */
  doubt(): void {
    this.renewAt = 0;
  }

  private async renew(load: () => Promise<Keys>): Promise<Keys> {
    try {
      this.keys = await load();
      const end = this.keys.expiration?.getTime();
      const dueAt = end === undefined ? Date.now() + REREAD_MS : end - RENEW_BEFORE_MS;
      this.renewAt = Math.max(dueAt, Date.now() + RETRY_MS);
    } catch (error) {
      const leftMs = (this.keys?.expiration?.getTime() ?? 0) - Date.now();
      if (!this.keys || leftMs < 2 * RETRY_MS) throw error;
      this.renewAt = Date.now() + RETRY_MS;
    }
    return this.keys;
  }
}
