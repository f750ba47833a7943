import { once } from 'node:events';
import type { Command } from 'commander';
import { DEFAULT_LIMITS } from '../../server/context.ts';
import { newCommand, numberBetween, parseArguments } from '../arguments.ts';
import { EXIT } from '../exit.ts';
import { catchInterrupt } from '../interrupts.ts';
import { addKubernetesFlags, findApiServer, type KubernetesFlags } from '../kubernetes.ts';
import {
  addListenFlags,
  explainListenFailure,
  readTls,
  warnOfClearText,
  type ListenFlags,
} from '../listening.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { print } from '../streams.ts';

interface ServeFlags extends SettingFlags, ListenFlags, KubernetesFlags {
  port: number;
  worker: boolean;
  firstToken: boolean;
  maxBody: number;
  maxRate: number;
  maxSubscribers: number;
  maxSubscribersPerToken?: number;
}

export function define(): Command {
  const { bodyBytes, requestsPerMinute, subscribers } = DEFAULT_LIMITS;
  const limit = numberBetween(1, 2 ** 28, 'whole number');
  const command = newCommand('cloudctl serve').description(
    'Serve the REST API and the event streams, and carry out runs.',
  );
  addListenFlags(command, 'the port, or 0 for any free one', 8090)
    .option('--no-worker', 'leave the tasks of runs to "cloudctl worker"; needs Redis')
    .option('--no-first-token', 'make and print no admin token, where the output is a log')
    .optionsGroup('Limits:')
    .option('--max-body <bytes>', 'the size of a request body', limit, bodyBytes)
    .option('--max-rate <n>', 'requests a minute for each token', limit, requestsPerMinute)
    .option('--max-subscribers <n>', 'open event streams', limit, subscribers)
    .option('--max-subscribers-per-token <n>', 'those of one token (default: a quarter)', limit);
  return addSettingFlags(addKubernetesFlags(command));
}

export async function main(args: string[]): Promise<number> {
  const flags = parseArguments<ServeFlags>(define(), args).flags;
  const { host, port } = flags;
  const tls = readTls(flags);
  const connect = await findApiServer(flags);
  const [{ runServiceProcess }, { startDaemon }, { Tokens }, { openMetrics }] = await Promise.all([
    import('../service-process.ts'),
    import('../../server/daemon.ts'),
    import('../../server/auth/tokens.ts'),
    import('../../server/metrics.ts'),
  ]);
  const { metrics, ...observers } = openMetrics();
  const limits = {
    bodyBytes: flags.maxBody,
    requestsPerMinute: flags.maxRate,
    subscribers: flags.maxSubscribers,
    subscribersPerToken: flags.maxSubscribersPerToken,
  };

  const needsRedis = flags.worker
    ? undefined
    : 'With --no-worker, tasks go to workers through Redis.';
  await runServiceProcess(
    flags,
    { needsRedis, ...observers, leavesTasks: !flags.worker },
    async (serviceProcess) => {
      const { runtime, log } = serviceProcess;
      const interrupted = once(catchInterrupt(), 'abort');
      warnOfClearText(log, flags);
      const tokens = new Tokens(runtime.backend, process.env.CLOUDCTL_TOKEN);
      const kubernetes = connect?.(runtime.configuration, { log, metrics });
      const parts = { ...serviceProcess, metrics, tokens, limits, kubernetes };
      const daemon = await startDaemon({ ...parts, host, port, tls }).catch((error: unknown) =>
        explainListenFailure('daemon', error),
      );

      const firstToken = flags.firstToken && (await tokens.ensureFirst());
      if (firstToken)
        await print(`The first admin token, which is shown only once: ${firstToken}\n`);
      log.info({ url: daemon.url }, 'The daemon is ready.');
      await print(`cloudctl is listening on ${daemon.url}\n`);

      await interrupted;
      log.info('Stopping once the tasks in hand have ended. Interrupt again to leave at once.');
      await daemon.stop();
      await kubernetes?.close();
    },
  );
  return EXIT.done;
}
