import { hexDigestOf } from '../../../base/digest.ts';
import { Ec2Error, invalid } from './errors.ts';
import type { Instance } from './records.ts';
import type { Region } from './world.ts';

export interface ClientToken {
  /** The ids that an earlier request with this token made. It is empty if there was none. */
  earlier: string[];
  /** Ties the token to this request and to what it made, which may be nothing. */
  bind(ids: string[]): void;
}

const keyOf = ({ prefix }: Region, scope: string, token: string) => `${prefix}${scope}/${token}`;

/**
 * Looks a request's token up, and refuses it if it came with other parameters before. It is known
 * only within `scope`, which is the action's name, or the zone for a launch that names one.
 */
export function readToken(
  region: Region,
  scope: string,
  request: { ClientToken?: string },
): ClientToken {
  const { ClientToken: token } = request;
  if (!token) return { earlier: [], bind() {} };
  if (!/^[ -~]{1,64}$/.test(token))
    throw invalid(`Value (${token}) for parameter clientToken is not up to 64 ASCII characters.`);
  const key = keyOf(region, scope, token);
  const digest = hexDigestOf(request, 32);
  const stored = region.world.tokens.get(key);
  const use = (stored?.forgottenAt ?? Infinity) > region.now ? stored : undefined;
  if (use && use.digest !== digest) {
    const message =
      'Arguments on this idempotent request are inconsistent with arguments used in previous request(s).';
    throw new Ec2Error('IdempotentParameterMismatch', message);
  }
  return { earlier: use?.ids ?? [], bind: (ids) => region.world.tokens.put(key, { digest, ids }) };
}

export function forgetTokenLater(region: Region, { id, clientToken, zone }: Instance): void {
  if (!clientToken) return;
  const forgottenAt = region.now + region.settings.unconfirmed.tokenMemoryMs;
  for (const key of [zone, 'RunInstances'].map((scope) => keyOf(region, scope, clientToken))) {
    const use = region.world.tokens.get(key);
    if (use?.ids.includes(id)) region.world.tokens.put(key, { ...use, forgottenAt });
  }
}
