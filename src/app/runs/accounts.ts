import type { Configuration } from '../../config/configuration.ts';
import { accessOf } from '../../engine/index.ts';
import { asksProvider, parseQuery, type ProviderName } from '../../plan/targets.ts';
import type { Runtime } from '../runtime.ts';
import { checkRequest, type CheckedRequest } from './request.ts';

/**
 * Has the accounts that a command's request uses identified, and reads its machines again if they
 * have changed by that. A daemon has no need of this, since it knows all of its accounts.
 */
export async function withAccounts(
  runtime: Runtime,
  checked: CheckedRequest,
): Promise<CheckedRequest> {
  const before = runtime.configuration;
  await runtime.identify(providersUsedBy(checked, before));
  const { configuration } = runtime;
  return configuration === before ? checked : checkRequest(configuration, checked.request);
}

function providersUsedBy(
  { request, selection }: CheckedRequest,
  configuration: Configuration,
): ProviderName[] {
  const { names = [], profile, hard, prune, dry_run, inspect } = request;
  const all = configuration.providers.map(accessOf);
  if (selection) {
    const { specs, prerequisites, wholeMap = [], mapId, isWholeMap } = selection;
    const seeksStrays = prune || (dry_run && inspect !== false && request.action === 'create');
    if (hard || (seeksStrays && isWholeMap && mapId !== undefined)) return all;
    return [...specs, ...prerequisites, ...wholeMap];
  }
  const own = profile === undefined ? undefined : configuration.describeProfile(profile);
  if (own) return [accessOf(own.provider)];
  const queries = names.map((word) => parseQuery(word, all));
  return all.filter((one) => queries.some((query) => asksProvider(query, one)));
}
