import type { Command } from 'commander';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { EXIT } from '../exit.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { print, sayWarning } from '../streams.ts';

export function define(): Command {
  const command = newCommand('cloudctl console')
    .description('Print what a machine has written to its serial console.')
    .argument('<name>', "the machine's name", nonEmpty);
  return addSettingFlags(command);
}

export async function main(args: string[]): Promise<number> {
  const { flags, operands } = parseArguments<SettingFlags>(define(), args);
  const [name = ''] = operands;

  const { openService } = await import('../service.ts');
  const { findOnlyTarget } = await import('../salt/targets.ts');
  const { service } = await openService(flags);
  const target = await findOnlyTarget(service, name);
  const text = await (await service.calls()).readConsole(target, target.machine);

  if (text === '') sayWarning(`The console of ${name} is empty so far. It may lag by minutes.`);
  else await print(text.endsWith('\n') ? text : `${text}\n`);
  return EXIT.done;
}
