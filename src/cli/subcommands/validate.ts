import type { Command } from 'commander';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { reportDiagnostics } from '../diagnostics.ts';
import { EXIT } from '../exit.ts';
import { addConfigFlag } from '../settings.ts';
import { print } from '../streams.ts';
import { plural } from '../text.ts';

export function define(): Command {
  const command = newCommand('cloudctl validate')
    .description('Check the configuration, and a map if one is given, with no call to a cloud.')
    .option('-m, --map <file>', 'the map to check', nonEmpty);
  return addConfigFlag(command);
}

export async function main(args: string[]): Promise<number> {
  const { flags } = parseArguments<{ configDir?: string; map?: string }>(define(), args);

  const { readConfiguration } = await import('../workspace.ts');
  const configuration = readConfiguration(flags);
  const map = flags.map === undefined ? undefined : configuration.readMap(flags.map);
  reportDiagnostics(map?.diagnostics ?? configuration.diagnostics('everything'));

  await print(
    map
      ? `${flags.map} is valid: ${plural(map.specs.length, 'machine')}.\n`
      : `${configuration.directory} is valid: ${plural(configuration.providers.length, 'provider')}.\n`,
  );
  return EXIT.done;
}
