import { ComputeError } from './errors.ts';
import { regionOfScope, type ProjectScope } from './format.ts';
import type { RateGroup, RateLimits } from './options.ts';

const METRICS: Record<RateGroup, string> = {
  writes: 'default',
  reads: 'read_requests',
  lists: 'list_requests',
  operationReads: 'operation_read_requests',
  heavyReads: 'heavy_weight_read_requests',
};

export class RateCounter {
  private window = 0;
  private readonly used = new Map<string, number>();

  /** Counts a call, or throws when its group has had its share of this window. */
  admit(limits: RateLimits, group: RateGroup, { project, scope }: ProjectScope): void {
    const limit = limits[group];
    if (limit === undefined) return;
    const window = Math.floor(Date.now() / limits.windowMs);
    if (window !== this.window) this.used.clear();
    this.window = window;

    const region = regionOfScope(scope);
    const key = `${project}/${region}/${group}`;
    const used = this.used.get(key) ?? 0;
    if (used < limit) {
      this.used.set(key, used + 1);
      return;
    }
    const metric = `compute.googleapis.com/${METRICS[group]}${region === 'global' ? '' : '_per_region'}`;
    const message = `Quota exceeded for quota metric '${metric}' of service 'compute.googleapis.com' for consumer 'projects/${project}'.`;
    throw new ComputeError(limits.status, message, 'rateLimitExceeded', {
      reason: 'RATE_LIMIT_EXCEEDED',
      metadata: {
        service: 'compute.googleapis.com',
        consumer: `projects/${project}`,
        quota_metric: metric,
        quota_location: region,
        quota_limit_value: String(limit),
      },
    });
  }
}
