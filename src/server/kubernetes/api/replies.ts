/** What an API server answers. A proxy may answer in its place, so nothing is taken on trust. */
import { z } from 'zod';
import { parseJson } from '../../../base/json.ts';
import { ApiError, type Resource } from './types.ts';

const Version = z.object({ resourceVersion: z.string().min(1) });

export const ResourceReply: z.ZodType<Resource> = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: Version.extend({
    name: z.string(),
    namespace: z.string(),
    uid: z.string(),
    generation: z.number(),
    creationTimestamp: z.string(),
    deletionTimestamp: z.string().optional(),
    finalizers: z.array(z.string()).optional(),
    annotations: z.record(z.string(), z.string()).optional(),
  }),
  spec: z.unknown().optional(),
  status: z.unknown().optional(),
});

export const ListReply = z.object({
  metadata: Version.extend({ continue: z.string().optional() }),
  items: z.array(ResourceReply),
});

export const StatusReply = z.object({
  kind: z.literal('Status'),
  code: z.number(),
  message: z.string().optional(),
  details: z
    .object({
      name: z.string().optional(),
      causes: z.array(z.object({ reason: z.string().optional() })).optional(),
    })
    .optional(),
});

export const WatchEvent = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED']), object: ResourceReply }),
  z.object({ type: z.literal('BOOKMARK'), object: z.object({ metadata: Version }) }),
  z.object({ type: z.literal('ERROR'), object: StatusReply }),
]);

export function readReply<T>(type: z.ZodType<T>, text: string): T {
  const { data, error } = type.safeParse(parseJson(text));
  if (!error) return data;
  throw new ApiError('The answer is not one that an API server gives. Check the address.');
}

/** The API server itself said that the resource which a request names does not exist. */
export class NoSuchResource extends ApiError {}

const ADVICE: Record<number, string> = {
  401: 'It does not accept the credential.',
  403: 'Grant this account the rules of kubernetes/rbac.yml.',
  404: 'If the address is right, the CRD is missing: apply kubernetes/crd.yml.',
};

/** `said` is the body of the reply, if that is a `Status`. */
export function refusal(code: number, said?: z.infer<typeof StatusReply>): ApiError {
  const answer = `The API server answered ${code}${said?.message ? `: ${said.message}` : ''}.`;
  if (code === 404 && said?.details?.name) return new NoSuchResource(answer, code);
  // A namespace that is being deleted takes no event, whatever the rights.
  const isClosing = said?.details?.causes?.some(({ reason }) => reason === 'NamespaceTerminating');
  const advice = isClosing ? undefined : ADVICE[code];
  return new ApiError(advice ? `${answer} ${advice}` : answer, code);
}
