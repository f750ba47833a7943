import type { Command } from 'commander';
import type { HistoryEntry } from '../../app/runs/history.ts';
import { historyEntryView } from '../../app/api/run.ts';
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
  const story = await service.story(name);
  if (story.length === 0) {
    throw new Exit(
      EXIT.failed,
      `No run in this store has a machine named "${name}". "cloudctl -Q" lists what exists.`,
    );
  }

  if (flags.output === 'json') await printJson(story.map(historyEntryView));
  else await printLines([story.map(entryText).join('\n\n')]);
  return EXIT.done;
}

function entryText({ run, machine }: HistoryEntry): string {
  return [...runHeading(run), ...machineStory(machine)].join('\n');
}
