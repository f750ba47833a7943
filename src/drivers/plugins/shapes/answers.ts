/** These shapes describe what a plugin's driver answers, and how it fails. */
import { z } from 'zod';
import { HOOK_ORIGINS } from '../../../config/model/lifecycle.ts';
import { DEPLOY_STAGES, type MinionMark } from '../../../config/model/minion.ts';
import type { Difference, Replacement } from '../../contract/drift.ts';
import type { AccessReport, Listing, Machine, MachineRef } from '../../contract/driver.ts';
import type { Quota } from '../../contract/quotas.ts';
import type { Resource, ResourceRef } from '../../contract/resources.ts';
import type { FailureDetails, FailureKind } from '../../contract/errors.ts';
import { PART_KINDS, type AttachedPart, type Part, type Reuse } from '../../contract/parts.ts';
import type { Kept, Predecessor } from '../../contract/way-back.ts';
import { redact, toPlain } from '../../../events/serializer.ts';
import { flag, name, names, PLAIN, role, type EveryFieldOf } from './conform.ts';
import { DESTROY_OPTIONS } from './readings.ts';

const partNames = z.array(z.object({ kind: z.enum(PART_KINDS), name }));
const balancerMarks = z.object({ joined: names, left: names }).optional();

export const FAILURE: z.ZodType<{ kind: FailureKind; details: FailureDetails }> = z.object({
  kind: z.enum([
    'transient',
    'throttled',
    'no-capacity',
    'quota',
    'credential',
    'denied',
    'conflict',
    'not-found',
    'invalid',
  ]),
  details: z.object({
    definite: flag,
    unlessLate: flag,
    overdue: flag,
    remedy: z.string().optional(),
    quota: z.object({ metric: z.string() }).optional(),
    limit: z.object({ on: z.enum(['rate', 'operations']), size: z.number().optional() }).optional(),
  } satisfies EveryFieldOf<Omit<FailureDetails, 'cause'>>),
});

const MINION_MARK = z.object({
  id: z.string(),
  fingerprint: z.string(),
  master: z.string().optional(),
  retry: z.object({ stage: z.enum(DEPLOY_STAGES), digest: z.string() }).optional(),
} satisfies EveryFieldOf<MinionMark>);

export type Answers = ReturnType<typeof answersHiding>;

/** What a driver answers. Free text and free-form data pass the serializer, which hides `secrets`. */
export function answersHiding(secrets: readonly string[]) {
  const text = z.string().transform((value) => redact(value, secrets));
  const extra = z
    .unknown()
    .transform((value): unknown => toPlain(value, { secrets }))
    .pipe(z.record(z.string(), z.unknown()));

  const part = z.object({
    kind: z.enum(PART_KINDS),
    name: text,
    id: name.nullable(),
    note: text.optional(),
  } satisfies EveryFieldOf<Part>);
  const machine: z.ZodType<Machine> = z.object({
    id: name,
    incarnation: z.string().optional(),
    name,
    location: name,
    state: z.enum(['running', 'pending', 'stopped', 'suspended', 'unknown']),
    changing: z.boolean(),
    unfinished: flag,
    isSuccessor: flag,
    isLeaving: flag,
    unreachable: text.optional(),
    unknownAddresses: z.object({ reason: text, mayArrive: z.boolean() }).optional(),
    size: text,
    image: text.nullable(),
    publicIps: names,
    privateIps: names,
    labels: z.record(z.string(), text).optional(),
    tags: z.array(text).optional(),
    managed: z.boolean(),
    notReady: z.enum(['new', 'drained']).optional(),
    hooksFrom: z.enum(HOOK_ORIGINS).optional(),
    gaveUp: text.optional(),
    sshUser: text.optional(),
    isRestarting: z.literal(true).optional(),
    minion: z.union([z.literal('none'), MINION_MARK]).optional(),
    balancers: balancerMarks,
    pendingDeploy: z.enum(['install', 'inline']).optional(),
    lostOnStop: z.array(part).optional(),
    mapId: z.string().optional(),
    profile: z.string().optional(),
    onDestroy: DESTROY_OPTIONS,
    extra,
  } satisfies EveryFieldOf<Omit<Machine, 'saltFields'>>);
  const listing: z.ZodType<Listing> = z.object({
    machines: z.array(machine),
    unreachable: z.array(text),
  } satisfies EveryFieldOf<Listing>);
  const resourceRef = z.object({ kind: z.enum(['address', 'disk']), scope: name, name });
  const resource: z.ZodType<Resource> = resourceRef.extend({
    id: name,
    ready: z.boolean(),
    ip: z.string().optional(),
    role: role.optional(),
    users: names,
    mark: z.object({ machine: z.string(), write: z.string() }).optional(),
    leftBy: z.string().optional(),
    keptFor: z.string().optional(),
    extra: extra.optional(),
  } satisfies EveryFieldOf<Omit<Resource, Exclude<keyof ResourceRef, 'id'>>>);
  const quota: z.ZodType<Quota> = z.object({
    metric: name,
    scope: name,
    limit: z.number(),
    usage: z.number(),
  });
  const access: z.ZodType<AccessReport> = z.object({
    granted: z.array(text),
    denied: z.array(
      z.object({ permission: text, neededTo: text, remedy: text, isOptional: z.boolean() }),
    ),
    unchecked: text,
    hasManagedMachines: z.boolean(),
  });
  const value = z
    .unknown()
    .optional()
    .transform((one): unknown => toPlain(one, { secrets }) ?? null);
  const difference: z.ZodType<Difference> = z.object({
    field: name,
    wanted: value,
    found: value,
    remedy: z.enum(['in-place', 'restart', 'replace']),
    warning: text.optional(),
    loses: partNames.optional(),
    renewsHostKeys: z.boolean().optional(),
  } satisfies EveryFieldOf<Difference>);
  const replacement: z.ZodType<Replacement> = z.object({
    obstacle: text.optional(),
    inherited: partNames.optional(),
    losses: z.array(text),
  } satisfies EveryFieldOf<Replacement>);
  const attachedPart: z.ZodType<AttachedPart> = part.extend({
    goesWithMachine: z.boolean(),
    ips: z.array(z.string()).optional(),
  } satisfies EveryFieldOf<Omit<AttachedPart, keyof Part>>);
  const reuse: z.ZodType<Reuse> = z.object({
    obstacle: text.optional(),
    reused: z.array(part),
    notes: z.array(text),
  } satisfies EveryFieldOf<Reuse>);
  const kept = z.array(
    z.object({
      kind: z.enum(['machine', 'boot_disk', 'volume']),
      id: name,
      name,
      location: name,
      machine: name,
      mapId: name.optional(),
      balancers: balancerMarks,
    } satisfies EveryFieldOf<Kept>),
  );
  const predecessor: z.ZodType<Predecessor> = z.object({
    kept,
    description: PLAIN,
    isConfidential: flag,
  } satisfies EveryFieldOf<Predecessor>);

  return {
    names,
    kept,
    predecessor,
    texts: z.array(text),
    machine,
    /** The engine would take any machine that it is handed for the one that it asked about. */
    machineFor: ({ name: wanted, incarnation }: Omit<MachineRef, 'location'>) =>
      machine
        .refine((one) => one.name === wanted, `expected the machine "${wanted}"`)
        .refine(
          (one) => incarnation === undefined || one.incarnation === incarnation,
          `expected the incarnation "${incarnation}"`,
        ),
    listing,
    outcome: z.enum(['applied', 'failed', 'unseen']),
    access,
    differences: z.array(difference),
    replacement,
    parts: z.array(attachedPart),
    reuse,
    teardown: z.object({ script: z.string().optional(), outcome: text }),
    resourceRef,
    resource,
    resourceListing: z.object({ resources: z.array(resource), unreachable: z.array(text) }),
    volume: z.object({ name, image: text.nullable(), snapshot: text.nullable() }),
    quota,
    amount: z.object({ metric: name, scope: name, amount: z.number() }),
    /** The result of a function or a catalogue must not be cut short. */
    result: z.unknown().transform((value) => redact(value, secrets) ?? null),
  };
}
