import type { Command } from 'commander';
import type { HistoryEntryView } from '../../app/api/run.ts';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { EXIT, Exit } from '../exit.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { addFormatFlag, type FormatFlags, printJson, printLines } from '../render/format.ts';
import { machineStory, runHeading } from '../render/story.ts';

export function define(): Command {
  const command = newCommand('cloudctl why')
    .description('Tell what each recent run did about a machine, oldest first.')
    .argument('<name>', "the machine's name", nonEmpty);
  return addSettingFlags(addFormatFlag(command));
}

export async function main(args: string[]): Promise<number> {
  const { flags, operands } = parseArguments<SettingFlags & FormatFlags>(define(), args);
  const [name = ''] = operands;

  const { openService } = await import('../service.ts');
  const { service } = await openService(flags);
  const history = await service.history(name);
  if (history.length === 0) {
    throw new Exit(
      EXIT.failed,
      `No run in this store has a machine named "${name}". "cloudctl -Q" lists what exists.`,
    );
  }

  if (flags.output === 'json') await printJson(history);
  else await printLines([history.map(entryText).join('\n\n')]);
  return EXIT.done;
}

/** A run's second machine of one name, in another account, is `NAME#2`. */
function entryText({ run, machine }: HistoryEntryView, index: number, all: HistoryEntryView[]) {
  const nth = index - all.findIndex((entry) => entry.run.id === run.id) + 1;
  const id = nth > 1 ? `${machine.name}#${nth}` : machine.name;
  return [...runHeading(run), ...machineStory({ ...machine, id })].join('\n');
}
