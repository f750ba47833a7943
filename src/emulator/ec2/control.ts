import { z } from 'zod';
import type { CloudRequest, CloudResponse } from '../core/exchange.ts';
import { ACTIONS } from './actions/index.ts';
import type { Ec2Cloud } from './cloud.ts';
import { Ec2Error } from './model/errors.ts';
import { DEFAULT_SETTINGS, type Ec2CloudSettings, type Ec2Options } from './model/options.ts';
import { SWITCHES } from './model/unconfirmed.ts';
import { SEED } from './seed.ts';

const amount = z.number().nonnegative();
const count = z.int().nonnegative();
const text = z.string();
const texts = z.array(text);
const actionName = z.enum(Object.values(ACTIONS).flatMap((actions) => Object.keys(actions)));
const some = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject(shape).partial();
/** Returns a structure that may have each key of `example`. */
const keysOf = (example: object, value: z.ZodType) =>
  some(Object.fromEntries(Object.keys(example).map((key) => [key, value])));

const grant = some({ actions: texts, regions: texts });
const account = text.regex(/^\d{12}$/);

const scriptedFault = some({
  name: text,
  region: text,
  times: count,
  code: text,
  status: z.int().min(400).max(599),
  message: text,
  loseReply: z.boolean(),
  hang: z.boolean(),
  arrivesAfterMs: amount,
  failsLate: text,
  takesEffect: z.boolean(),
}).extend({ method: actionName });

const OPTIONS = some({
  seed: z.int(),
  timings: keysOf(DEFAULT_SETTINGS.timings, amount),
  lag: keysOf(DEFAULT_SETTINGS.lag, amount).extend({ isMonotonic: z.boolean().optional() }),
  acceptAny: z.boolean(),
  documentationIps: z.boolean(),
  regions: texts,
  credentials: z.record(text, grant.extend({ account, secret: text.optional() })),
  roles: z.record(text, grant),
  quotas: some({
    instances: count,
    vcpus: count,
    spotVcpus: count,
    addresses: count,
    interfaces: count,
    volumeGb: count,
  }),
  outOfStock: texts,
  outOfStockLate: texts,
  unsupported: texts,
  outages: texts,
  consoleText: z.string(),
  hostKeys: z.array(text.regex(/^[!-~]+ [!-~]+$/)),
  faultRates: keysOf(DEFAULT_SETTINGS.faultRates, amount.max(1)),
  faults: z.array(scriptedFault),
  throttles: z.boolean(),
  buckets: z.partialRecord(actionName, z.strictObject({ size: amount, perSecond: amount })),
  pageSize: z.int().positive(),
  unconfirmed: some(
    Object.fromEntries(Object.entries(SWITCHES).map(([name, values]) => [name, z.literal(values)])),
  ),
  callLogSize: count,
} satisfies Record<keyof Ec2CloudSettings, z.ZodType>);

const ACT = z.strictObject({
  action: actionName,
  parameters: z.record(text, z.unknown()).default({}),
  region: text,
  account: account.optional(),
  lags: z.boolean().optional(),
});

type Endpoints = Record<string, (cloud: Ec2Cloud, body: unknown) => object | void>;

/** `--emulate` serves only these. */
export const EMULATION_ENDPOINTS: Endpoints = {
  'POST /emulator/ec2/assume'(cloud, body) {
    for (const seed of z.array(SEED).parse(body)) cloud.assume(seed);
  },
};

const ENDPOINTS: Endpoints = {
  ...EMULATION_ENDPOINTS,
  'POST /emulator/ec2/configure': (cloud, body) =>
    cloud.configure(OPTIONS.parse(body) as Ec2Options),
  'POST /emulator/ec2/seed': (cloud, body) => cloud.seed(SEED.parse(body)),
  'POST /emulator/ec2/act'(cloud, body) {
    const { action, parameters, ...where } = ACT.parse(body);
    return cloud.act(action, parameters, where);
  },
  'POST /emulator/ec2/preempt': (cloud, body) =>
    cloud.preempt(z.strictObject({ name: text }).parse(body).name),
  'GET /emulator/ec2/snapshot': (cloud) => cloud.snapshot(),
  'GET /emulator/ec2/history': (cloud) => cloud.history(),
  'GET /emulator/ec2/calls': (cloud) => cloud.calls(),
  'DELETE /emulator/ec2/calls': (cloud) => cloud.clearCalls(),
};

const refusal = (status: number, message: string): CloudResponse => ({
  status,
  body: JSON.stringify({ error: { code: status, message } }),
});

/** The cloud's own methods over HTTP. They need no signature, meet no fault and are not logged. */
export function control(
  cloud: Ec2Cloud,
  { method, url, body }: CloudRequest,
  endpoints = ENDPOINTS,
): CloudResponse {
  const endpoint = endpoints[`${method} ${url.replace(/\?.*/, '')}`];
  if (!endpoint) return refusal(404, `Use one of: ${Object.keys(endpoints).join(', ')}.`);
  try {
    return { status: 200, body: JSON.stringify(endpoint(cloud, JSON.parse(body || '{}')) ?? {}) };
  } catch (error) {
    if (error instanceof Ec2Error) return refusal(400, `${error.code}: ${error.message}`);
    if (error instanceof z.ZodError) return refusal(400, z.prettifyError(error));
    if (error instanceof SyntaxError) return refusal(400, `The body is not JSON: ${error.message}`);
    throw error;
  }
}
