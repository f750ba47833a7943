import type { Transport } from '../../../base/http.ts';
import type { Provider } from '../../../config/model/spec.ts';
import { DriverError } from '../../contract/errors.ts';
import type { DriverHost } from '../../contract/host.ts';
import { accountOf, EMULATED_ACCOUNT, tenantOf } from './account.ts';
import { regionOf } from '../machine.ts';
import type { Ec2Connection } from '../settings.ts';
import { describeSource, KeyCache, readKeys } from './credentials.ts';
import { failureOf } from './failures.ts';
import { answeredByAws, requestHandler } from './handler.ts';
import { RegionApi } from './region.ts';
import { ec2Client, stsClient, type ClientOptions, type Keys } from './sdk.ts';

/** The emulator always accepts these, so an emulation reads no credential. */
const EMULATION_KEYS: Keys = { accessKeyId: 'emulator', secretAccessKey: 'emulator' };

const IDENTIFYING = { method: 'GetCallerIdentity', bucket: 'sts' };

interface ProviderKeys {
  own: KeyCache;
  role: KeyCache;
  caller?: { keyId: string; arn: string };
}

/** A provider's keys outlive a run, and go when its configuration is loaded anew. */
const caches = new WeakMap<Ec2Connection, ProviderKeys>();

export interface Ec2ApiOptions {
  provider: Pick<Provider<Ec2Connection>, 'alias' | 'connection'>;
  host: DriverHost;
  transport: Transport;
}

/** One provider's way to AWS. It makes no call, and reads no credential, until one is due. */
export class Ec2Api {
  readonly connection: Ec2Connection;
  readonly host: DriverHost;
  private readonly alias: string;
  private readonly transport: Transport;
  private readonly regions = new Map<string, RegionApi>();
  private readonly keys: ProviderKeys;

  constructor({ provider: { alias, connection }, host, transport }: Ec2ApiOptions) {
    this.alias = alias;
    this.connection = connection;
    this.host = host;
    this.transport = transport;
    this.keys = caches.get(connection) ?? { own: new KeyCache(), role: new KeyCache() };
    caches.set(connection, this.keys);
  }

  /** `location` is a region, or a zone that stands for its region. */
  in(location: string): RegionApi {
    const name = regionOf(location);
    let region = this.regions.get(name);
    if (!region) {
      const options = this.clientOptions(name, () => this.currentKeys());
      const { regionHost, privateCloud, region: own } = this.connection;
      options.endpoint ??= privateCloud;
      if (regionHost && name === own) options.endpoint ??= `https://${regionHost}`;
      const client = ec2Client(options);
      region = new RegionApi({
        name,
        host: this.host,
        readLagMs: this.connection.readLagMs,
        send: (action, input) =>
          client(action, input).catch((error: unknown) => {
            throw this.failure(error, `ec2:${action}`, name, secretsIn(input));
          }),
      });
      this.regions.set(name, region);
    }
    return region;
  }

  /** Gives the way of another alias of the account, whose own region that is. */
  ofAliasIn(region: string): Ec2Api | undefined {
    const { host, transport } = this;
    const provider = host.aliases?.().find((one) => one.region === region);
    if (!provider || region === this.connection.region) return undefined;
    return new Ec2Api({ provider: provider as Provider<Ec2Connection>, host, transport });
  }

  /** Names the account, with a call only for a key that has not been seen. A role names its own. */
  async identifyAccount(): Promise<string> {
    if (this.host.rehearsal) return EMULATED_ACCOUNT;
    const { roleArn, region, privateCloud } = this.connection;
    if (privateCloud) return tenantOf(privateCloud, roleArn ?? (await this.ownKeys()).accessKeyId);
    const arn = roleArn ?? (await this.host.read(IDENTIFYING, () => this.caller()));
    const account = accountOf(this.connection, arn);
    if (account) return account;
    throw new DriverError('invalid', `STS in ${region} named no account for "${this.alias}".`);
  }

  private async caller(): Promise<string> {
    const keys = await this.ownKeys();
    if (this.keys.caller?.keyId === keys.accessKeyId) return this.keys.caller.arn;
    const { region } = this.connection;
    const sts = stsClient(this.clientOptions(region, async () => keys));
    const { Arn: arn } = await sts.getCallerIdentity().catch((error: unknown) => {
      throw this.failure(error, 'sts:GetCallerIdentity', region).with({ definite: false });
    });
    if (arn) this.keys.caller = { keyId: keys.accessKeyId, arn };
    return arn ?? '';
  }

  private clientOptions(region: string, credentials: () => Promise<Keys>): ClientOptions {
    const { endpoint, domain } = this.connection;
    const { rehearsal, requestTimeoutMs } = this.host;
    return {
      region,
      endpoint: rehearsal ?? endpoint,
      domain,
      credentials,
      requestHandler: requestHandler(answeredByAws(this.transport), requestTimeoutMs),
    };
  }

  private async currentKeys(): Promise<Keys> {
    if (this.host.rehearsal) return EMULATION_KEYS;
    const { roleArn } = this.connection;
    return roleArn ? this.keys.role.get(() => this.assume(roleArn)) : this.ownKeys();
  }

  private ownKeys(): Promise<Keys> {
    const handler = requestHandler(this.transport, this.host.requestTimeoutMs);
    return this.keys.own.get(() => readKeys(this.alias, this.connection, handler));
  }

  /** A failure is definite, since the call that needs the keys is never sent. */
  private async assume(roleArn: string): Promise<Keys> {
    const { region } = this.connection;
    try {
      const sts = stsClient(this.clientOptions(region, () => this.ownKeys()));
      const { Credentials: given } = await sts.assumeRole(roleArn);
      if (!given?.AccessKeyId || !given.SecretAccessKey) throw new Error('STS gave no keys.');
      return {
        accessKeyId: given.AccessKeyId,
        secretAccessKey: given.SecretAccessKey,
        sessionToken: given.SessionToken,
        expiration: given.Expiration,
      };
    } catch (error) {
      const { kind, message, details } = this.failure(error, 'sts:AssumeRole', region);
      throw new DriverError(
        kind === 'transient' || kind === 'throttled' ? 'transient' : 'credential',
        `Provider "${this.alias}" could not assume its \`role_arn\`: ${message}`,
        { definite: true, remedy: details.remedy },
      );
    }
  }

  private failure(error: unknown, permission: string, region: string, sent: string[] = []) {
    const { own, role } = this.keys;
    const failure = failureOf(error, {
      permission,
      region,
      credentialRemedy: `Check ${describeSource(this.connection)} for provider "${this.alias}".`,
      secrets: [...own.secrets, ...role.secrets, ...sent],
    });
    if (failure.kind === 'credential') for (const cache of [own, role]) cache.doubt();
    return failure;
  }
}

function secretsIn({ UserData }: object & { UserData?: unknown }): string[] {
  return typeof UserData === 'string' ? [UserData] : [];
}
