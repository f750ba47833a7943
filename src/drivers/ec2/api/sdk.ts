/** AWS's SDK, set up so that it reads none of its own settings and sends each call once. */
import { EC2Client, type EC2ClientConfig } from '@aws-sdk/client-ec2';
import { AssumeRoleCommand, GetCallerIdentityCommand, STSClient } from '@aws-sdk/client-sts';
import type { Ec2Connection } from '../settings.ts';
import { COMMANDS, type Action, type Input, type Output } from './actions.ts';
import type { RequestHandler } from './handler.ts';

export type * from '@aws-sdk/client-ec2';

const NO_WARNING = 'AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED';
const ROLE_SESSION = { RoleSessionName: 'cloudctl', DurationSeconds: 3600 };

export interface Keys {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken?: string;
  expiration?: Date;
}

export interface ClientOptions extends Pick<Ec2Connection, 'region' | 'endpoint' | 'domain'> {
  credentials: () => Promise<Keys>;
  requestHandler: RequestHandler;
}

export type Ec2Client = <A extends Action>(action: A, input: Input<A>) => Promise<Output<A>>;

export function ec2Client(options: ClientOptions): Ec2Client {
  const client = new EC2Client(configOf('ec2', options));
  return (action, input) => {
    const Command = COMMANDS[action] as new (input: unknown) => unknown;
    return client.send(new Command(input) as never) as never;
  };
}

export function stsClient(options: ClientOptions) {
  const config = { ...configOf('sts', options), useGlobalEndpoint: false };
  const client = new STSClient(config);
  return {
    assumeRole: (RoleArn: string) =>
      client.send(new AssumeRoleCommand({ RoleArn, ...ROLE_SESSION })),
    getCallerIdentity: () => client.send(new GetCallerIdentityCommand({})),
  };
}

/** The SDK looks in the environment and in ~/.aws for each of these that it is not given. */
function configOf(service: string, { endpoint, domain, ...options }: ClientOptions) {
  return {
    ...options,
    endpoint: endpoint ?? (domain && `https://${service}.${options.region}.${domain}`),
    ignoreConfiguredEndpointUrls: true,
    useDualstackEndpoint: false,
    useFipsEndpoint: false,
    // A resend is the engine's to decide, since it may make a second address.
    maxAttempts: 1,
    retryMode: 'standard',
    defaultsMode: 'standard',
    authSchemePreference: [],
    disableClockSkewCorrection: true,
    userAgentAppId: 'cloudctl',
    cacheMiddleware: true,
  } satisfies EC2ClientConfig;
}

/**
 * A process's first client warns that later SDKs need a later Node, which does not concern a pinned
 * one. The credential chain makes clients too, so this one comes first. Hooks must not inherit the variable.
 */
function spendWarning(): void {
  const before = process.env[NO_WARNING];
  process.env[NO_WARNING] = 'true';
  new STSClient({}).destroy();
  if (before === undefined) delete process.env[NO_WARNING];
  else process.env[NO_WARNING] = before;
}
spendWarning();
