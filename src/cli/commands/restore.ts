import type { Command } from 'commander';
import { localCaller } from '../../app/audit/local-caller.ts';
import { someOf } from '../../base/wording.ts';
import { newCommand, nonEmpty, parseArguments } from '../arguments.ts';
import { EXIT } from '../exit.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { say } from '../streams.ts';

interface RestoreFlags extends SettingFlags {
  withoutSealKey?: boolean;
}

export function define(): Command {
  const command = newCommand('cloudctl restore')
    .description('Fill an empty store, embedded or in Redis, from a backup of either kind.')
    .argument('<file>', 'what "cloudctl backup" wrote', nonEmpty)
    .option('--without-seal-key', 'go on although the seal.key of the old store is lost');
  return addSettingFlags(command);
}

export async function main(args: string[]): Promise<number> {
  const { flags, operands } = parseArguments<RestoreFlags>(define(), args);
  const options = { caller: localCaller(), withoutSealKey: flags.withoutSealKey };
  const [{ withBackupRequest }, { restoreBackup }] = await Promise.all([
    import('../backup-request.ts'),
    import('../../app/backup/restore.ts'),
  ]);

  const outcome = 'Nothing was restored.';
  await withBackupRequest(flags, operands, outcome, async (request, location, { reconcile }) => {
    const reconciledMaps = reconcile.map(({ name }) => name);
    const restored = await restoreBackup({ ...request, ...options, reconciledMaps });
    const { takenAt, cancelledRuns, pausedMaps } = restored;
    say(`Restored the backup of ${new Date(takenAt).toISOString()} to the store at ${location}.`);
    if (cancelledRuns.length > 0) {
      say(`Cancelled the runs that were unfinished then: ${someOf(cancelledRuns)}.`);
    }
    if (pausedMaps.length > 0) {
      say(
        `Paused reconciling ${pausedMaps.join(', ')}. Stop again the machines that were stopped ` +
          'since then, and run "cloudctl reconcile resume MAP" for each.',
      );
    }
    say('A token that was revoked since then is valid again. Check "cloudctl token list".');
  });
  return EXIT.done;
}
