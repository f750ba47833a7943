import type { ProviderReading } from '../../../config/model/dialect.ts';
import { guessAccount } from '../api/account.ts';
import type { Ec2Connection } from '../settings.ts';
import { readRegion } from './placement.ts';
import type { KeyReader } from './reader.ts';

const VERSION_KEYS = ['aws_api_version', 'ec2_api_version'];
export const PROVIDER_KEYS = [
  'id',
  'key',
  'session_token',
  'role_arn',
  'location',
  'endpoint',
  'service_url',
  'api_endpoint',
  'read_lag',
  'rename_on_destroy',
  'owner',
  ...VERSION_KEYS,
];

const DEFAULT_REGION = 'us-east-1';
const API_VERSION = '2016-11-15';
const INSTANCE_ROLE = 'use-instance-role-credentials';
const READ_LAG = { usual: 300, most: 3600 };
const ROLE = /^arn:aws[a-z-]*:iam::\d{12}:role\/\S+$/;
const HOST = /^[a-z\d](?:[a-z\d.-]*[a-z\d])?(?::\d{1,5})?$/i;
/** The SDK finds the hosts under these by itself. */
const USUAL_DOMAINS = ['amazonaws.com', 'amazonaws.com.cn'];
const USUAL_HOST = /^ec2\.(?:([a-z\d-]+)\.)?amazonaws\.com(?:\.cn)?$/;

export function readProvider(keys: KeyReader): ProviderReading<Ec2Connection> | undefined {
  const connection: Ec2Connection = {
    ...readRegionAndHost(keys),
    endpoint: readOrigin(keys),
    domain: readDomain(keys),
    credential: readCredential(keys),
    roleArn: readRole(keys),
    readLagMs: (keys.integerWithin('read_lag', 0, READ_LAG.most) ?? READ_LAG.usual) * 1000,
    renameOnDestroy: keys.boolean('rename_on_destroy') ?? true,
    imageOwner: keys.text('owner') ?? 'amazon',
  };
  for (const key of VERSION_KEYS) {
    if ((keys.text(key) ?? API_VERSION) === API_VERSION) continue;
    keys.warnNoEffect(key, `cloudctl speaks version ${API_VERSION} of the API. Remove "${key}".`);
  }
  if (keys.failed) return undefined;
  const { region } = connection;
  return { account: guessAccount(connection), identity: 'guessed', region, connection };
}

/** `endpoint` is EC2's host in one region, and most files give it that region's usual one. */
function readRegionAndHost(
  keys: KeyReader,
): Pick<Ec2Connection, 'region' | 'regionHost' | 'privateCloud'> {
  const region = readRegion(keys);
  const [, before = '', path] =
    /^([^/]+)((?:\/[\w.~-]+)+)\/?$/.exec(keys.text('endpoint') ?? '') ?? [];
  if (path && isHost(before)) {
    return {
      region: region ?? DEFAULT_REGION,
      privateCloud: `https://${before.toLowerCase()}${path}`,
    };
  }
  const host = readHost(keys, 'endpoint', 'ec2-fips.us-east-1.amazonaws.com');
  const usual = USUAL_HOST.exec(host ?? '');
  if (!usual) return { region: region ?? DEFAULT_REGION, regionHost: host };

  const [, regionOfHost = DEFAULT_REGION] = usual;
  if (region && region !== regionOfHost) {
    keys.conflict(
      'endpoint',
      `"endpoint" is in ${regionOfHost}, but "location" is ${region}. Remove "endpoint": the region implies it.`,
    );
  }
  return { region: regionOfHost };
}

function readDomain(keys: KeyReader): string | undefined {
  const domain = readHost(keys, 'service_url', 'amazonaws.com');
  return domain && !USUAL_DOMAINS.includes(domain) ? domain : undefined;
}

const isHost = (text: string): boolean => HOST.test(text) && URL.canParse(`https://${text}`);

function readHost(keys: KeyReader, key: string, example: string): string | undefined {
  const host = keys.text(key);
  if (host === undefined || isHost(host)) {
    return host?.toLowerCase();
  }
  keys.invalid(
    key,
    `"${key}" must be a host's name, such as ${example}. A whole origin goes in "api_endpoint".`,
  );
  return undefined;
}

function readOrigin(keys: KeyReader): string | undefined {
  // An sdb lookup that found nothing gives null. Taking that for AWS would be a guess.
  if (keys.source.raw('api_endpoint') === undefined) return undefined;
  const text = keys.string('api_endpoint') ?? '';
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin;
  keys.invalid(
    'api_endpoint',
    '"api_endpoint" must be an origin such as http://127.0.0.1:8089, with no path, query or ' +
      "password. Remove the key to use Amazon's own.",
  );
  return undefined;
}

function readCredential(keys: KeyReader): Ec2Connection['credential'] {
  const [id, secret, sessionToken] = ['id', 'key', 'session_token'].map((key) => keys.text(key));
  if (id && secret && ![id, secret].includes(INSTANCE_ROLE)) {
    return { kind: 'key', id, secret, ...(sessionToken && { sessionToken }) };
  }
  if (sessionToken) {
    keys.conflict('session_token', '"session_token" needs the "id" and "key" that came with it.');
  }
  if ([id, secret].includes(INSTANCE_ROLE)) return { kind: 'instance-role' };

  // An empty lookup must not lead to whichever account this host happens to be logged in to.
  if (['id', 'key'].some((key) => keys.source.raw(key) !== undefined)) {
    const lacking = id ? 'key' : 'id';
    keys.error(
      lacking,
      'Missing key',
      `"${lacking}" has no value. Set both "id" and "key", or remove both to use the credentials that the AWS SDK finds.`,
    );
  }
  return { kind: 'default-chain' };
}

function readRole(keys: KeyReader): string | undefined {
  if (keys.source.raw('role_arn') === undefined) return undefined;
  const arn = keys.string('role_arn');
  if (arn && ROLE.test(arn)) return arn;
  keys.invalid(
    'role_arn',
    '"role_arn" must look like arn:aws:iam::123456789012:role/NAME. Remove the key to assume no role.',
  );
  return undefined;
}
