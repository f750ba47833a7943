import type { CallInfo } from '../../contract/host.ts';
import type { Action } from './actions.ts';

/** EC2 limits each action of an account in each region. */
export const callInfo = (action: Action, region: string): CallInfo => ({
  method: action,
  bucket: `${region}/${action}`,
});
