/** These shapes list the members that a plugin's definition, driver and offering must have. */
import { z } from 'zod';
import { flag, names } from './conform.ts';

const method = z.custom((value) => typeof value === 'function', 'expected a function');
const methods = (...keys: string[]) => Object.fromEntries(keys.map((key) => [key, method]));

export const DEFINITION = z.object({
  dialect: z.object({
    providerKeys: names,
    machineKeys: names,
    referenceKeys: names.optional(),
    defaultKeyFile: z.string().optional(),
    alwaysLogsIn: flag,
    ignoresMainFile: flag,
    posted: z.object({ keys: names, check: method }).optional(),
    ...methods('readProvider', 'readMachine', 'readDestroyOptions'),
  }),
  open: method,
  keyFilesOf: method.optional(),
  offering: method.optional(),
  hasNoCloud: flag,
  handlesRehearsal: flag,
});

export const DRIVER = z.object({
  replayWindowMs: z.number().nonnegative().or(z.literal(Infinity)),
  ...methods('list', 'find', 'check', 'create', 'destroy', 'power', 'outcomeOf'),
  lateArrivalMs: z.number().nonnegative().optional(),
  readLagMs: z.number().nonnegative().optional(),
  identifyAccount: method.optional(),
  isGone: method.optional(),
  namesakesOf: method.optional(),
  detail: method.optional(),
  partsOf: method.optional(),
  keptDisksAtRisk: method.optional(),
  checkDestroy: method.optional(),
  checkStop: method.optional(),
  consoleOf: method.optional(),
  reuseOf: method.optional(),
  imagesOf: method.optional(),
  markVolumes: method.optional(),
  setMarks: method.optional(),
  checkAccess: method.optional(),
  deploys: z.object({ ...methods('markDeployed', 'hostKeysOf'), loginWarnings: method.optional() }),
  drift: z
    .object({
      ...methods('compare', 'update', 'adopt', 'replacementOf'),
      shutDown: method.optional(),
      obstacleToUpdate: method.optional(),
      hardwareOf: method.optional(),
      restoreHardware: method.optional(),
      wasPreempted: method.optional(),
    })
    .optional(),
  wayBack: z
    .object({
      ...methods('describe', 'setAside', 'successorOf', 'putBack'),
      ...methods('listKept', 'discard', 'markFinished'),
      inherit: method.optional(),
      reinstate: method.optional(),
    })
    .optional(),
  balancers: z
    .object({
      ...methods('resolve', 'membershipsOf', 'join', 'leave'),
      drainSecondsOf: method.optional(),
    })
    .optional(),
  addressing: z
    .object({
      ...methods('wantedBy', 'keyHolding'),
      holdFor: method.optional(),
      rangesOf: method.optional(),
      floating: z.object({ key: z.string(), ...methods('withStandIn', 'attach') }).optional(),
    })
    .optional(),
  shell: z
    .object({
      teardownOf: method,
      howToForget: z.string(),
      rebootScript: z.string(),
      bootedWithinScript: method.optional(),
    })
    .optional(),
  resources: z
    .object({
      ...methods('find', 'findAddressByIp', 'heldBy', 'list'),
      ...methods('volumesOf', 'reserve', 'release'),
      disksOf: method.optional(),
      describeStrays: method.optional(),
    })
    .optional(),
  quotas: z
    .object({
      ...methods('demandOf', 'demandOfAddress', 'scopesOf', 'read'),
      turnoverOf: method.optional(),
    })
    .optional(),
});

const callable = z.object({
  parameters: z.record(
    z.string(),
    z.object({
      expected: z.string(),
      required: z.boolean(),
      default: z.string().optional(),
      read: method,
    }),
  ),
  takesOthers: flag,
  readsOnly: flag,
  check: method.optional(),
  run: method,
});

export const OFFERING = z.object({
  functions: z.record(z.string(), callable),
  actions: z.record(z.string(), callable),
  omitted: z.record(z.string(), z.string()),
  catalogue: method,
});
