import { Option } from 'commander';
import type { EventLog } from '../../backends/backend.ts';
import { BadCursorError } from '../../backends/errors.ts';
import { encode } from '../../events/codec.ts';
import type { CloudEvent } from '../../events/event.ts';
import { tagMatcher } from '../../events/glob.ts';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { badInput, EXIT } from '../exit.ts';
import { catchInterrupt } from '../interrupts.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { print, say, sayWarning } from '../streams.ts';

const PAGE_SIZE = 1000;

const ENCODERS = {
  json: (event: CloudEvent) => Buffer.from(`${JSON.stringify(event)}\n`),
  msgpack: encode,
};

interface EventFlags extends SettingFlags {
  from?: string;
  follow?: boolean;
  tag?: string;
  output: keyof typeof ENCODERS;
}

export async function main(args: string[]): Promise<number> {
  const command = newCommand('cloudctl events')
    .description('Print the event log.')
    .option('--from <start|id>', 'begin at the start, or after that event', nonEmpty)
    .option('--follow', 'wait for new events; with no --from, print only those')
    .option('--tag <glob>', 'only the events whose tag matches', nonEmpty)
    .addOption(
      new Option('--out, --output <format>', 'an event a line, or maps back to back')
        .choices(Object.keys(ENCODERS))
        .default('json'),
    );
  const { flags } = parseArguments<EventFlags>(addSettingFlags(command), args);

  const { withRecords } = await import('../workspace.ts');
  try {
    return await withRecords(flags, (backend) => printEvents(backend.events, flags));
  } catch (error) {
    throw error instanceof BadCursorError ? badInput(error.message) : error;
  }
}

async function printEvents(log: EventLog, flags: EventFlags): Promise<number> {
  const matches = tagMatcher(flags.tag ?? '*');
  const encodeEvent = ENCODERS[flags.output];
  const interrupt = catchInterrupt();
  // Taken before the first read, so that an event that follows an empty read is not missed.
  const end = await log.end();
  let cursor = flags.from === 'start' ? undefined : flags.from;
  if (flags.follow && flags.from === undefined) {
    cursor = end;
    say('Waiting for new events.');
  }

  let toldOfGap = false;
  while (!interrupt.aborted) {
    const { events, gap } = await log.read(cursor, PAGE_SIZE);
    if (gap && !toldOfGap) {
      sayWarning(`Some events after ${cursor} are no longer kept. Going on from the oldest one.`);
    }
    // The cursor stays where it is while the log is empty, and so does its gap.
    toldOfGap = gap && events.length === 0;
    cursor = events.at(-1)?.id ?? cursor;

    const wanted = events.filter(({ tag }) => matches(tag));
    const isRead = await print(Buffer.concat(wanted.map((event) => encodeEvent(event))));
    if (!isRead) return EXIT.done;
    if (events.length === PAGE_SIZE) continue;
    if (!flags.follow) return EXIT.done;
    await log.waitBeyond(cursor ?? end, interrupt);
  }
  return EXIT.interrupted;
}
