import { setImmediate as nextTurn } from 'node:timers/promises';
import { DAY_MS } from '../../base/time.ts';
import { tagMatcher } from '../../base/glob.ts';
import { coversMap } from '../../base/scope.ts';
import type { AuditEntry as AuditEntryView, AuditPage, AuditQuery } from '../../client/audit.ts';
import type { Configuration } from '../../config/configuration.ts';
import { Redactor } from '../../engine/index.ts';
import type { Backend } from '../../store/backend.ts';
import {
  auditDays,
  auditEntriesOf,
  idFloorOf,
  splitAuditKey,
  type AuditEntry,
} from '../../store/records/audit.ts';
import type { Caller } from '../scope/caller.ts';

/** A search lets the process do its other work after each such number of entries. */
const READ_AT_ONCE = 500;
/** A page ends with the day in which it has passed this many entries, so that its request ends soon. */
const MOST_SEARCHED = 50_000;

/** Gives one page of the trail, newest first. A `reader` with a scope gets only its own part. */
export async function readAudit(
  { backend: { store }, configuration }: { backend: Backend; configuration: Configuration },
  query: AuditQuery,
  reader?: Caller,
): Promise<AuditPage> {
  const { limit = 100 } = query;
  const { mayMatch, matches, overlaps } = filterOf(query);
  const redactor = new Redactor(configuration);
  const entries: AuditEntryView[] = [];
  let searched = 0;

  for (const day of (await auditDays.keys(store)).filter(overlaps).sort().reverse()) {
    if (searched >= MOST_SEARCHED) return { entries, next: idFloorOf(Date.parse(day) + DAY_MS) };
    const table = auditEntriesOf(day);
    const keys = (await table.keys(store)).sort().reverse();
    searched += keys.length;
    for (let start = 0; start < keys.length; start += READ_AT_ONCE) {
      // The embedded store answers without waiting, and so would never give anything else a turn.
      await nextTurn();
      const likely = keys.slice(start, start + READ_AT_ONCE).filter(mayMatch);
      for (const entry of await table.getMany(store, likely)) {
        if (!entry || !matches(entry) || !isShownTo(reader, entry)) continue;
        if (entries.length === limit) return { entries, next: entries.at(-1)?.id ?? null };
        entries.push(entryView(entry, redactor));
      }
    }
  }
  return { entries, next: null };
}

/** A search passes over a day by `overlaps`, over a key by `mayMatch`, and over an entry by `matches`. */
function filterOf({ machine, caller, run, kind, since, until, after }: AuditQuery) {
  const floorOf = (time: string) => idFloorOf(Math.max(0, Date.parse(time)));
  const from = since === undefined ? '' : floorOf(since);
  const [before = '~'] = [until === undefined ? [] : floorOf(until), after ?? []].flat().sort();
  const isMachine = remembering(tagMatcher(machine ?? '*'));
  const isName = tagMatcher(caller ?? '*');
  const isCaller = remembering((one) => namesOf(one).some(isName));
  return {
    overlaps: (day: string) => floorOf(day) < before && idFloorOf(Date.parse(day) + DAY_MS) > from,
    mayMatch(this: void, key: string): boolean {
      const { id, machine: name } = splitAuditKey(key);
      if (id < from || id >= before) return false;
      return machine === undefined || name === undefined || isMachine(name);
    },
    matches: (entry: AuditEntry): boolean =>
      (machine === undefined ||
        [entry.machine ?? [], entry.mentions ?? []].flat().some(isMachine)) &&
      (caller === undefined || (entry.caller !== undefined && isCaller(entry.caller))) &&
      (run === undefined || entry.run === run) &&
      (kind === undefined || entry.kind === kind),
  };
}

/** A trail has many entries, but few machines and callers. */
function remembering(test: (text: string) => boolean): (text: string) => boolean {
  const answers = new Map<string, boolean>();
  return (text) => {
    const answer = answers.get(text) ?? test(text);
    answers.set(text, answer);
    return answer;
  };
}

/** `ann@host (as root)` is also found as `ann@host`, `ann` and `root`. */
function namesOf(caller: string): string[] {
  const [, ...parts] = /^((.+)@\S+)(?: \(as (.+)\))?$/.exec(caller) ?? [];
  return [caller, ...parts.filter(Boolean)];
}

function isShownTo(reader: Caller | undefined, { kind, caller, mapId }: AuditEntry): boolean {
  if (!reader?.scope) return true;
  if (kind === 'refusal') return caller === reader.name;
  return kind !== 'token' && coversMap(reader.scope, mapId);
}

/** The text is redacted again, since the files may have gained a secret. */
function entryView(entry: AuditEntry, redactor: Redactor): AuditEntryView {
  const { id, at, endedAt, kind, detail, error } = entry;
  const finishedAt = endedAt ?? (kind === 'write' ? undefined : at);
  return {
    id,
    time: new Date(at).toISOString(),
    finished_at: finishedAt === undefined ? null : new Date(finishedAt).toISOString(),
    kind,
    caller: entry.caller ?? null,
    operation: entry.operation,
    detail: detail === undefined ? null : redactor.message(detail),
    outcome: entry.outcome,
    error: error ? { kind: error.kind, message: redactor.message(error.message) } : null,
    run: entry.run ?? null,
    machine: entry.machine ?? null,
    map_id: entry.mapId ?? null,
    provider: entry.provider ?? null,
    account: entry.account ?? null,
    location: entry.location || null,
    address: entry.address ?? null,
    count: entry.count ?? 1,
  };
}
