import { type Command, Option } from 'commander';
import { encode } from '../../events/codec.ts';
import type { StoredEvent } from '../../events/event.ts';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { EXIT } from '../exit.ts';
import { catchInterrupt } from '../interrupts.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { print, say, sayWarning } from '../streams.ts';

const ENCODERS = {
  json: (event: StoredEvent) => Buffer.from(`${JSON.stringify(event)}\n`),
  msgpack: encode,
};

interface EventFlags extends SettingFlags {
  from?: string;
  follow?: boolean;
  tag?: string;
  output: keyof typeof ENCODERS;
}

export function define(): Command {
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
  return addSettingFlags(command);
}

export async function main(args: string[]): Promise<number> {
  const { flags } = parseArguments<EventFlags>(define(), args);

  const { follow = false, from = follow ? undefined : 'start', tag } = flags;
  const encodeEvent = ENCODERS[flags.output];

  const { openService } = await import('../service.ts');
  const { service } = await openService(flags);
  const signal = catchInterrupt();
  await service.events(
    { from, follow, tag, signal },
    {
      opened() {
        if (from === undefined) say('Waiting for new events.');
      },
      gap(after) {
        sayWarning(`Some events after ${after} are no longer kept. Going on from the oldest one.`);
      },
      read: (events) => print(Buffer.concat(events.map((event) => encodeEvent(event)))),
    },
  );
  return signal.aborted ? EXIT.interrupted : EXIT.done;
}
