import { z } from 'zod';
import type { CloudRequest, CloudResponse } from '../core/exchange.ts';
import type { ComputeCloud } from './cloud.ts';
import { ComputeError } from './errors.ts';
import type { ComputeSeed } from './inspection.ts';
import type { ComputeOptions, ComputeSettings } from './options.ts';
import { METHODS } from './routes.ts';

const amount = z.number().nonnegative();
const count = z.int().nonnegative();
const chance = amount.max(1);
const text = z.string();
const texts = z.record(text, text);
const methodName = z.enum(['token', ...METHODS]);
const some = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();

const scriptedFault = some({
  name: text,
  times: count,
  status: z.int().min(400).max(599),
  reason: text,
  operationError: text,
  message: text,
  loseReply: z.boolean(),
  hang: z.boolean(),
  takesEffect: z.boolean(),
}).extend({ method: methodName });

const OPTIONS: z.ZodType<ComputeOptions> = some({
  seed: z.int(),
  timings: some({
    requestMs: amount,
    addressMs: amount,
    instanceMs: amount,
    deleteMs: amount,
    waitMs: amount,
  }),
  acceptAny: z.boolean(),
  documentationIps: z.boolean(),
  images: z.array(z.strictObject({ project: text, name: text, family: text.optional() })),
  snapshots: z.array(z.strictObject({ project: text, name: text })),
  subnetworks: z.array(z.strictObject({ project: text, region: text, network: text, name: text })),
  quotas: z.record(text, amount),
  outOfStock: z.array(text),
  stockOutLeavesDisk: z.boolean(),
  consoleText: z.string(),
  hostKeys: z.array(z.string().regex(/^\S+ \S+$/)),
  unreachableZones: z.array(text),
  faultRates: some({
    errorBefore: chance,
    errorAfter: chance,
    resetAfter: chance,
    nonJson: chance,
    hang: chance,
    operationError: chance,
  }),
  faults: z.array(scriptedFault),
  rateLimits: some({
    windowMs: z.number().positive(),
    status: z.literal([403, 429]),
    writes: count,
    reads: count,
    lists: count,
    operationReads: count,
    heavyReads: count,
  }),
  operationsInFlight: z.record(
    text.refine((name) => METHODS.includes(name)),
    count,
  ),
  tokenLifetimeMs: amount,
  refuseCredentials: z.boolean(),
  barrier: z.enum(['scopes', 'billing', 'perimeter']).nullable(),
  projectMetadata: z.record(text, z.string()),
  operationRetentionMs: amount,
  requestIdMemoryMs: amount,
  pageSize: z.int().positive(),
  unconfirmed: some({
    operationFilters: z.enum(['honour', 'ignore', 'refuse']),
    maxFilterLength: count,
    listLagMs: amount,
    addressLabelsOnInsert: z.enum(['keep', 'drop']),
    ipWhileReserving: z.enum(['hidden', 'shown']),
    deleteAddressInUse: z.enum(['allow', 'refuse']),
    existingDisk: z.enum(['attach', 'refuse']),
    deletedPoolMember: z.enum(['keep', 'drop']),
  }),
  callLogSize: count,
} satisfies Record<keyof ComputeSettings, z.ZodType>);

const seedAddress = some({
  address: text,
  description: text,
  addressType: z.enum(['EXTERNAL', 'INTERNAL']),
  networkTier: z.enum(['PREMIUM', 'STANDARD']),
}).extend({ name: text, region: text });

const seedInstance = some({
  machineType: text,
  status: z.enum(['RUNNING', 'TERMINATED']),
  address: text.nullable(),
  description: text,
  labels: texts,
  metadata: texts,
  tags: z.array(text),
  deletionProtection: z.boolean(),
}).extend({ name: text, zone: text });

const seedGroup = some({
  members: z.array(text),
  managed: z.boolean(),
  drainSeconds: count.max(3600),
}).extend({ name: text, zone: text });

const SEED: z.ZodType<ComputeSeed> = some({
  project: text,
  addresses: z.array(seedAddress),
  instances: z.array(seedInstance),
  targetPools: z.array(some({ members: z.array(text) }).extend({ name: text, region: text })),
  instanceGroups: z.array(seedGroup),
});

const INSTANCE_NAME = some({ project: text }).extend({ zone: text, name: text });

const ENDPOINTS: Record<string, (cloud: ComputeCloud, body: string) => object | void> = {
  'POST /emulator/configure': (cloud, body) => cloud.configure(OPTIONS.parse(JSON.parse(body))),
  'POST /emulator/seed': (cloud, body) => cloud.seed(SEED.parse(JSON.parse(body))),
  'POST /emulator/preempt': (cloud, body) => cloud.preempt(INSTANCE_NAME.parse(JSON.parse(body))),
  'GET /emulator/snapshot': (cloud) => cloud.snapshot(),
  'GET /emulator/balancers': (cloud) => cloud.balancers(),
  'GET /emulator/history': (cloud) => cloud.history(),
  'GET /emulator/calls': (cloud) => cloud.calls(),
  'DELETE /emulator/calls': (cloud) => cloud.clearCalls(),
};

/** The cloud's own methods over HTTP. They need no token, meet no fault and are not logged. */
export function control(
  cloud: ComputeCloud,
  { method, url, body = '' }: CloudRequest,
): CloudResponse {
  const endpoint = ENDPOINTS[`${method} ${url.replace(/\?.*/, '')}`];
  if (!endpoint)
    return new ComputeError(404, `Use one of: ${Object.keys(ENDPOINTS).join(', ')}.`).response;
  try {
    return { status: 200, body: JSON.stringify(endpoint(cloud, body) ?? {}) };
  } catch (error) {
    if (error instanceof ComputeError) return error.response;
    if (error instanceof z.ZodError) return new ComputeError(400, z.prettifyError(error)).response;
    if (error instanceof SyntaxError)
      return new ComputeError(400, `The body is not JSON: ${error.message}`).response;
    throw error;
  }
}
