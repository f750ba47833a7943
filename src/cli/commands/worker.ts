import { once } from 'node:events';
import type { Command } from 'commander';
import { Worker } from '../../engine/index.ts';
import { FleetLog } from '../../server/fleet-log.ts';
import { newCommand, parseArguments } from '../arguments.ts';
import { EXIT } from '../exit.ts';
import { catchInterrupt } from '../interrupts.ts';
import type { Resident } from '../resident.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';

export function define(): Command {
  const command = newCommand('cloudctl worker').description(
    'Take the tasks of every run from Redis, and finish runs whose command has died.',
  );
  return addSettingFlags(command);
}

export async function main(args: string[]): Promise<number> {
  const { flags } = parseArguments<SettingFlags>(define(), args);

  const { runResident } = await import('../resident.ts');
  await runResident(flags, { needsRedis: 'A worker takes its tasks from Redis.' }, work);
  return EXIT.done;
}

async function work({ engine, log }: Resident): Promise<void> {
  const interrupted = once(catchInterrupt(), 'abort');
  const fleetLog = new FleetLog(log);
  const member = new Worker(engine, fleetLog);
  await member.start();
  log.info('The worker is ready.');

  await interrupted;
  log.info('Stopping once the tasks in hand have ended. Interrupt again to leave at once.');
  await member.stop();
  fleetLog.close();
}
