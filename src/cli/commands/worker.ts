import { once } from 'node:events';
import type { Command } from 'commander';
import { newCommand, parseArguments } from '../arguments.ts';
import { badInput, EXIT } from '../exit.ts';
import { catchInterrupt } from '../interrupts.ts';
import {
  addListenFlags,
  explainListenFailure,
  readTls,
  warnOfClearText,
  type ListenFlags,
} from '../listening.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';

interface WorkerFlags extends SettingFlags, ListenFlags {
  port?: number;
}

export function define(): Command {
  const command = newCommand('cloudctl worker').description(
    'Take the tasks of every run from Redis, and finish runs whose command has died.',
  );
  addListenFlags(command, 'serve /metrics, /healthz and /readyz on this port');
  return addSettingFlags(command);
}

export async function main(args: string[]): Promise<number> {
  const command = define();
  const { flags } = parseArguments<WorkerFlags>(command, args);
  const { host, port } = flags;
  const tls = readTls(flags);
  if (port === undefined && (tls || command.getOptionValueSource('host') === 'cli')) {
    throw badInput('--host, --tls-cert and --tls-key need --port.');
  }
  const [{ runServiceProcess }, { startWorkerProcess }, { openMetrics }] = await Promise.all([
    import('../service-process.ts'),
    import('../../server/worker.ts'),
    import('../../server/metrics.ts'),
  ]);
  const { metrics, ...observers } = openMetrics();

  const needsRedis = 'A worker takes its tasks from Redis.';
  await runServiceProcess(flags, { needsRedis, ...observers }, async (serviceProcess) => {
    const { log } = serviceProcess;
    const interrupted = once(catchInterrupt(), 'abort');
    warnOfClearText(log, flags);
    const worker = await startWorkerProcess({
      ...serviceProcess,
      metrics,
      environmentToken: process.env.CLOUDCTL_TOKEN,
      listen: port === undefined ? undefined : { host, port, tls },
    }).catch((error: unknown) => explainListenFailure('worker', error));
    log.info({ url: worker.url }, 'The worker is ready.');

    await interrupted;
    log.info('Stopping once the tasks in hand have ended. Interrupt again to leave at once.');
    await worker.stop();
  });
  return EXIT.done;
}
