/** EC2's token buckets, with the figures that AWS publishes. */
import { Ec2Error } from './model/errors.ts';
import type { Bucket, Ec2CloudSettings } from './model/options.ts';
import type { QueryRequest } from './query.ts';

const bucket = (size: number, perSecond: number): Bucket => ({ size, perSecond });

const REQUESTS: [actions: RegExp, Bucket][] = [
  [/^(Run|Start)Instances$/, bucket(5, 2)],
  [/^TerminateInstances$/, bucket(100, 5)],
  [/^(Describe|Get)/, bucket(100, 20)],
  [/^(Create|Delete)Tags$/, bucket(100, 10)],
  [/^(Create|Delete)(Volume|NetworkInterface|Snapshot)$/, bucket(100, 5)],
];
const OTHER_WRITES = bucket(50, 5);
const BARE_READS = bucket(50, 10);

/** These actions also take a token for each instance, from a second bucket. */
const INSTANCES: Record<string, Bucket> = {
  RunInstances: bucket(1000, 2),
  StartInstances: bucket(1000, 2),
  StopInstances: bucket(1000, 20),
  TerminateInstances: bucket(1000, 20),
};

function drawsOf(settings: Ec2CloudSettings, { action, parameters }: QueryRequest) {
  const isBare = action.startsWith('Describe') && Object.keys(parameters).length === 0;
  const published = isBare ? BARE_READS : REQUESTS.find(([names]) => names.test(action))?.[1];
  const limit = settings.buckets[action] ?? published ?? OTHER_WRITES;
  const draws = [{ name: isBare ? 'bare' : 'requests', limit, tokens: 1 }];
  const { InstanceId: ids, MaxCount } = parameters;
  const tokens = Array.isArray(ids) ? ids.length : Number(MaxCount);
  if (INSTANCES[action]) draws.push({ name: 'instances', limit: INSTANCES[action], tokens });
  return draws;
}

/** Each account has buckets for each region and action. A refused call takes nothing. */
export class Buckets {
  private readonly levels = new Map<string, { tokens: number; at: number }>();

  admit(settings: Ec2CloudSettings, account: string, request: QueryRequest): void {
    if (!settings.throttles || request.service !== 'ec2') return;
    const at = Date.now();
    const after = drawsOf(settings, request).map(({ name, limit, tokens }) => {
      const key = `${account}/${request.region}/${request.action}/${name}`;
      const level = this.levels.get(key) ?? { tokens: limit.size, at };
      const refilled = level.tokens + ((at - level.at) * limit.perSecond) / 1000;
      return { key, tokens: Math.min(limit.size, refilled) - tokens };
    });
    // The margin allows for the rounding of many small refills.
    if (after.some(({ tokens }) => tokens < -1e-9)) {
      const { throttleStatus } = settings.unconfirmed;
      throw new Ec2Error('RequestLimitExceeded', 'Request limit exceeded.', throttleStatus);
    }
    for (const { key, tokens } of after) this.levels.set(key, { tokens, at });
  }
}
