import { setMaxListeners } from 'node:events';
import { DeclaredMaps } from '../app/reconcile/declared/declarations.ts';
import { startWorker } from '../app/runs/lifecycle.ts';
import { ensureStoreId } from '../store/records/identity.ts';
import { buildApp, type Tls } from './app.ts';
import type { ServerContext } from './context.ts';
import { startServices } from './services.ts';
import { WorkerLog } from './worker-log.ts';
import { countRuns, measureDaemon } from './metrics.ts';
import { PostedMapReader } from './posted/reader.ts';
import { Readiness } from './readiness.ts';
import { RunService } from './runs/service.ts';
import { Streams } from './streams/streams.ts';

/** Once the tasks in hand have ended, a request that is still open gets this long. */
const LAST_REQUESTS_MS = 5000;
const REAP_MS = 100;

export interface DaemonOptions extends Omit<
  ServerContext,
  'runs' | 'declarations' | 'streams' | 'stopping' | 'readiness' | 'seeThrough'
> {
  host: string;
  port: number;
  tls?: Tls;
}

export interface RunningDaemon {
  url: string;
  /** Takes nothing new, and resolves once the requests and tasks in hand have ended. */
  stop(): Promise<void>;
}

export async function startDaemon({
  host,
  port,
  tls,
  ...parts
}: DaemonOptions): Promise<RunningDaemon> {
  const { runtime, log } = parts;
  await ensureStoreId(runtime.backend.store);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const reader = new PostedMapReader();
  const workerLog = new WorkerLog(log, countRuns(parts.metrics));
  const runs = new RunService({ runtime, reader, log, workerLog, stopping: stopping.signal });
  const readiness = new Readiness({
    ...parts,
    who: 'daemon',
    store: runtime.backend.store,
    stopping: stopping.signal,
  });
  const streams = await Streams.open({ ...parts, stopping: stopping.signal });
  const inHand = new Set<Promise<unknown>>();
  const seeThrough = <T>(work: Promise<T>) => {
    inHand.add(work);
    return work.finally(() => inHand.delete(work));
  };
  const context: ServerContext = {
    ...parts,
    runs,
    declarations: new DeclaredMaps(runtime, reader),
    streams,
    readiness,
    seeThrough,
    stopping: stopping.signal,
  };

  const app = await buildApp(context, tls);
  measureDaemon(app, context);
  const services = await startServices(context);
  await app.listen({ host, port });
  const worker = await startWorker(runtime, workerLog);
  if (context.kubernetes) {
    const { startOperator } = await import('./kubernetes/operator.ts');
    services.push(startOperator(context, context.kubernetes));
  }

  return {
    url: app.listeningOrigin,
    async stop() {
      stopping.abort();
      const closed = app.close();
      // A connection that falls idle from now on would stay open for its next request.
      const reaper = setInterval(() => app.server.closeIdleConnections(), REAP_MS);
      await worker.stop();
      await Promise.allSettled(inHand);
      const cutOff = setTimeout(() => app.server.closeAllConnections(), LAST_REQUESTS_MS);
      await closed;
      clearTimeout(cutOff);
      clearInterval(reaper);
      workerLog.close();
      await Promise.all([reader.close(), ...services.map((service) => service.stop())]);
    },
  };
}
