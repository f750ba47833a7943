import { z } from 'zod';
import type { AuditEntry, AuditPage } from '../../../client/audit.ts';
import { AUDIT_KINDS, AUDIT_OUTCOMES } from '../../../store/records/audit.ts';
import { Name } from './common.ts';
import { FailureBody } from './run.ts';

const Moment = z.iso.datetime({ offset: true });
const Text = z.string().nullable();

export const AuditQueryString = z.strictObject({
  machine: Name.optional().describe('A name, or a glob'),
  caller: Name.optional().describe("A token's name, a user, or a glob"),
  run: Name.optional(),
  kind: z.enum(AUDIT_KINDS).optional(),
  since: Moment.optional().describe('Entries of this time or later'),
  until: Moment.optional().describe('Entries before this time'),
  limit: z.coerce.number().int().min(1).max(1000).default(100),
  after: Name.optional().describe('The "next" of the page before'),
});

/** The fields stand in the order of `entryView`, so that `--server` prints the same JSON. */
const AuditEntryBody = z
  .object({
    id: z.string(),
    time: z.iso.datetime(),
    finished_at: z.iso.datetime().nullable().describe('Null for a write whose end is not stored'),
    kind: z.enum(AUDIT_KINDS),
    caller: Text.describe('Null for a request with no valid token'),
    operation: z.string(),
    detail: Text,
    outcome: z.enum(AUDIT_OUTCOMES),
    error: FailureBody.nullable(),
    run: Text,
    machine: Text,
    map_id: Text,
    provider: Text,
    account: Text,
    location: Text,
    address: Text.describe('Where a refused request came from'),
    count: z.int().describe('How many refusals the entry stands for. Otherwise 1'),
  })
  .meta({ id: 'AuditEntry' }) satisfies z.ZodType<AuditEntry>;

export const AuditPageBody = z.object({
  entries: z.array(AuditEntryBody),
  next: Text.describe('Pass it as "after" for the next page. Even an empty page may have one'),
}) satisfies z.ZodType<AuditPage>;
