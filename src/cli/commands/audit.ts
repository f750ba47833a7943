import { InvalidArgumentError, Option, type Command } from 'commander';
import type { AuditEntry, AuditQuery } from '../../client/audit.ts';
import { AUDIT_KINDS } from '../../store/records/audit.ts';
import { durationMsOf, newCommand, nonEmpty, numberBetween, parseArguments } from '../arguments.ts';
import { badInput, EXIT } from '../exit.ts';
import { addFormatFlag, paint, table, type FormatFlags } from '../render/format.ts';
import type { Colour } from '../render/paint.ts';
import { localTimeOf } from '../render/story.ts';
import { clip } from '../render/text.ts';
import type { AuditReader } from '../service.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { print, say } from '../streams.ts';

type AuditFlags = SettingFlags & FormatFlags & Omit<AuditQuery, 'after'>;

const PAGE_SIZE = 1000;
const TITLES = ['TIME', 'CALLER', 'MACHINE', 'RUN', 'OUTCOME', 'WHAT'];
const COLOURS: Record<AuditEntry['outcome'], Colour> = {
  succeeded: 'green',
  failed: 'red',
  unknown: 'yellow',
  refused: 'red',
};

export function define(): Command {
  const command = newCommand('cloudctl audit')
    .description('List the writes to clouds, token changes and refusals, newest first.')
    .option('--machine <glob>', 'only the entries about such a machine', nonEmpty)
    .option('--caller <glob>', "only those of such a token's name or user", nonEmpty)
    .option('--run <id>', 'only those of that run or action', nonEmpty)
    .addOption(new Option('--kind <kind>', 'only those of that kind').choices(AUDIT_KINDS))
    .option('--since <time>', 'from that date or time, or from so long ago, such as 7d', moment)
    .option('--until <time>', 'before that date or time, or before so long ago', moment)
    .option('--limit <count>', 'only the newest ones', numberBetween(1, 1e9, 'whole number'));
  return addSettingFlags(addFormatFlag(command));
}

export async function main(args: string[]): Promise<number> {
  const { flags } = parseArguments<AuditFlags>(define(), args);
  const { machine, caller, run, kind, since, until, limit, output } = flags;
  if (since && until && since >= until) throw badInput('--since must be earlier than --until.');

  const { openService } = await import('../service.ts');
  const { service } = await openService(flags);
  await service.withAudit((read) => {
    const pages = pagesOf(read, { machine, caller, run, kind, since, until, limit });
    return output === 'json' ? printAsJson(pages) : printAsText(pages);
  });
  return EXIT.done;
}

/** A date or time with no offset is local, as the table's times are. */
function moment(text: string): string {
  const ago = durationMsOf(text);
  if (ago !== undefined) return new Date(Math.max(0, Date.now() - ago)).toISOString();
  const [, day = '', time = '00:00'] =
    /^([12]\d{3}-\d\d-\d\d)(?:[T ](\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:\d\d)?))?$/.exec(text) ?? [];
  const date = new Date(`${day}T${time}`);
  // A Date would take 30 February for a day in March.
  if (!Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day)) {
    return date.toISOString();
  }
  throw new InvalidArgumentError(
    'Give a date such as 2027-01-31, a time such as "2027-01-31 14:05", or an age such as 90m, 12h or 7d.',
  );
}

/** A year's trail need not fit in memory, so it is printed a page at a time. */
async function* pagesOf(read: AuditReader, { limit = Infinity, ...query }: AuditQuery) {
  let after: string | undefined;
  for (let left = limit; left > 0;) {
    const { entries, next } = await read({ ...query, after, limit: Math.min(left, PAGE_SIZE) });
    if (entries.length > 0) yield entries;
    if (next === null) return;
    left -= entries.length;
    after = next;
  }
}

async function printAsJson(pages: AsyncIterable<AuditEntry[]>): Promise<void> {
  let isFirst = true;
  for await (const entries of pages) {
    const items = JSON.stringify(entries, undefined, 4).slice(1, -2);
    if (!(await print((isFirst ? '[' : ',') + items))) return;
    isFirst = false;
  }
  await print(isFirst ? '[]\n' : '\n]\n');
}

async function printAsText(pages: AsyncIterable<AuditEntry[]>): Promise<void> {
  let isFirst = true;
  for await (const entries of pages) {
    const lines = table(TITLES, entries.map(cellsOf)).slice(isFirst ? 0 : 1);
    if (!(await print(`${lines.join('\n')}\n`))) return;
    isFirst = false;
  }
  if (isFirst) say('The audit trail has no such entries.');
}

function cellsOf(entry: AuditEntry): string[] {
  const { time, caller, machine, run, outcome } = entry;
  const plain = [caller, machine, run].map((text) => clip(text ?? '-', Infinity));
  const ending = paint(COLOURS[outcome], outcome);
  return [localTimeOf(time), ...plain, ending, clip(describe(entry), Infinity)];
}

function describe({ kind, operation, detail, address, count, error, finished_at }: AuditEntry) {
  const what = [
    kind !== 'refusal' && operation,
    detail,
    address && `from ${address}`,
    count > 1 && `(${count} times)`,
    finished_at === null && '(begun, with no end recorded)',
  ].filter(Boolean);
  return what.join(' ') + (error ? `: ${error.message}` : '');
}
