/** Names accounts. The store's keys start with these names, so the form of `accountOf` is for ever. */
import { hexDigestOf } from '../../../base/digest.ts';
import type { Ec2Connection } from '../settings.ts';

/** The account of `--emulate`, which every provider reaches, since it reads no credential. */
export const EMULATED_ACCOUNT = 'ec2:emulator';

/** Names the account that an ARN belongs to. Another endpoint may have an account of the same id. */
export function accountOf({ endpoint }: Ec2Connection, arn: string): string | undefined {
  const [, partition, id] = /^arn:([\w-]+):(?:iam|sts)::(\d+):/.exec(arn) ?? [];
  return id && `ec2:${endpoint ?? partition}/${id}`;
}

/** Nothing but its key tells one tenant of a private cloud from another. */
export const tenantOf = (privateCloud: string, keyId: string): string =>
  `ec2:${privateCloud}/${hexDigestOf([keyId], 8)}`;

/** Stands for the account until AWS has named it. Providers with one credential share it. */
export function guessAccount(connection: Ec2Connection): string {
  const { privateCloud, endpoint = privateCloud, domain, credential, roleArn } = connection;
  const source = credential.kind === 'key' ? credential.id : credential.kind;
  return `ec2:unidentified:${hexDigestOf([endpoint, domain, source, roleArn], 8)}`;
}
