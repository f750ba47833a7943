import { profileResult } from '../../../app/api/salt-results.ts';
import { apply } from '../apply.ts';
import type { Invocation } from '../invocation.ts';

export function createFromProfile(invocation: Invocation, profile: string): Promise<number> {
  return apply(invocation, { request: { action: 'create', profile }, result: profileResult });
}
