import { startWorker } from '../app/runs/lifecycle.ts';
import type { Tls } from './app.ts';
import { Tokens } from './auth/tokens.ts';
import type { ServerContext } from './context.ts';
import { countRuns, measureConfiguration } from './metrics.ts';
import { Readiness } from './readiness.ts';
import { startSweeping } from './sweeping.ts';
import { WorkerLog } from './worker-log.ts';

interface WorkerOptions extends Pick<ServerContext, 'runtime' | 'reloader' | 'log' | 'metrics'> {
  environmentToken?: string;
  listen?: { host: string; port: number; tls?: Tls };
}

interface RunningWorker {
  url?: string;
  /** Takes nothing new, and resolves once the tasks in hand have ended. */
  stop(): Promise<void>;
}

export async function startWorkerProcess(options: WorkerOptions): Promise<RunningWorker> {
  const { runtime, log, metrics, environmentToken, listen } = options;
  const { backend } = runtime;
  const stopping = new AbortController();
  const readiness = new Readiness({
    ...options,
    who: 'worker',
    store: backend.store,
    stopping: stopping.signal,
  });
  const workerLog = new WorkerLog(log, countRuns(metrics));
  measureConfiguration(options);

  const parts = { ...options, readiness, tokens: new Tokens(backend, environmentToken) };
  // A worker that cannot listen takes no task, and one that need not is spared loading Fastify.
  const port = listen && (await (await import('./worker-port.ts')).openWorkerPort(parts, listen));
  const worker = await startWorker(runtime, workerLog).catch(async (error: unknown) => {
    await port?.close();
    throw error;
  });
  const sweeping = await startSweeping(options);

  return {
    url: port?.url,
    async stop() {
      stopping.abort();
      await worker.stop();
      await sweeping.stop();
      workerLog.close();
      await port?.close();
    },
  };
}
