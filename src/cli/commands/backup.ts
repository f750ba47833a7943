import type { Command } from 'commander';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { EXIT } from '../exit.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { say } from '../streams.ts';

export function define(): Command {
  const command = newCommand('cloudctl backup')
    .description('Write the store to a file, as it is at one moment. The daemon may go on working.')
    .argument('<file>', 'a new file, or an earlier backup of this store', nonEmpty);
  return addSettingFlags(command);
}

export async function main(args: string[]): Promise<number> {
  const { flags, operands } = parseArguments<SettingFlags>(define(), args);
  const [{ withBackupRequest }, { takeBackup }] = await Promise.all([
    import('../backup-request.ts'),
    import('../../app/backup/take.ts'),
  ]);

  await withBackupRequest(flags, operands, 'No backup was written.', async (request, location) => {
    const { sealKey } = await takeBackup(request);
    say(`Wrote the store at ${location} to ${request.file}.`);
    if (sealKey) say(`The backup does not hold ${request.sealKeyFile}. Keep a copy of that apart.`);
  });
  return EXIT.done;
}
