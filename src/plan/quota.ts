import type { Quota } from '../drivers/driver.ts';
import type { QuotaAmount } from '../drivers/errors.ts';

export interface Shortfall extends Quota {
  needed: number;
}

/** The quotas of one account that the demands would exceed together. */
export function shortfalls(demands: QuotaAmount[], quotas: Quota[]): Shortfall[] {
  const needs = new Map<string, number>();
  for (const { metric, scope, amount } of demands) {
    needs.set(`${scope}/${metric}`, (needs.get(`${scope}/${metric}`) ?? 0) + amount);
  }
  return quotas
    .map((quota) => ({ ...quota, needed: needs.get(`${quota.scope}/${quota.metric}`) ?? 0 }))
    .filter(({ needed, usage, limit }) => needed > 0 && limit >= 0 && usage + needed > limit);
}

export function describeShortfall(provider: string, shortfall: Shortfall): string {
  const { metric, scope, needed, limit, usage } = shortfall;
  const free = Math.max(0, limit - usage);
  return (
    `Quota ${metric} (${scope}, provider "${provider}") falls short by ${needed - free}: ` +
    `the plan needs ${needed}, and ${free} of ${limit} are free.`
  );
}
