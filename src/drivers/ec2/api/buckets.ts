/** EC2 has a token bucket for each action of an account in each region. These are its published ones. */
import type { CallInfo, TokenLimit } from '../../contract/host.ts';
import type { Action } from './actions.ts';

const LIMITS: [RegExp, TokenLimit][] = [
  [/^(Run|Start)Instances$/, { size: 5, perSecond: 2 }],
  [/^(Describe|Get)/, { size: 100, perSecond: 20 }],
  [/^(Create|Delete)Tags$/, { size: 100, perSecond: 10 }],
  [/^TerminateInstances$/, { size: 100, perSecond: 5 }],
  [/^(Create|Delete)(Volume|NetworkInterface|Snapshot)$/, { size: 100, perSecond: 5 }],
];
const OTHER_WRITES: TokenLimit = { size: 50, perSecond: 5 };

export const callInfo = (action: Action, region: string): CallInfo => ({
  method: action,
  bucket: `${region}/${action}`,
  tokens: LIMITS.find(([pattern]) => pattern.test(action))?.[1] ?? OTHER_WRITES,
});
