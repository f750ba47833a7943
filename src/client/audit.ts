/** The audit trail's JSON, and the path that asks for it. */

export interface AuditQuery {
  /** A name, or a glob. */
  machine?: string;
  /** A token's name, a user, or a glob. */
  caller?: string;
  run?: string;
  kind?: AuditEntry['kind'];
  /** Entries of this time or later, in ISO 8601. */
  since?: string;
  /** Entries before this time. */
  until?: string;
  /** From 1 to 1000, and 100 unless given. */
  limit?: number;
  /** The `next` of the page before. */
  after?: string;
}

/** Times are ISO 8601, in UTC. */
export interface AuditEntry {
  id: string;
  time: string;
  /** Null for a write that is under way, or whose process was killed. */
  finished_at: string | null;
  /** A write to a cloud, a change of a token, a cancel, pause or resume, or a refused request. */
  kind: 'write' | 'token' | 'control' | 'refusal';
  /** Null for a request with no valid token. */
  caller: string | null;
  operation: string;
  detail: string | null;
  outcome: 'succeeded' | 'failed' | 'unknown' | 'refused';
  error: { kind: string; message: string } | null;
  run: string | null;
  machine: string | null;
  map_id: string | null;
  provider: string | null;
  account: string | null;
  location: string | null;
  /** Where a refused request came from. */
  address: string | null;
  /** How many refusals the entry stands for. Otherwise 1. */
  count: number;
}

export interface AuditPage {
  /** Newest first. */
  entries: AuditEntry[];
  /** Null on the last page. A page that is short, or even empty, need not be the last. */
  next: string | null;
}

export function auditPath(query: AuditQuery): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(
    given.map(([key, value]) => [key, String(value)] as [string, string]),
  );
  return `v1/audit?${search.toString()}`;
}
