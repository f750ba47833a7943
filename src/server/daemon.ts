import { setMaxListeners } from 'node:events';
import { Worker } from '../engine/index.ts';
import { ensureStoreId } from '../store/records/identity.ts';
import { buildApp, type Tls } from './app.ts';
import type { ServerContext, BackgroundService } from './context.ts';
import { WorkerLog } from './worker-log.ts';
import { countRuns, measureDaemon } from './metrics.ts';
import { PostedMapReader } from './posted/reader.ts';
import { Readiness } from './readiness.ts';
import { reconcileMaps } from './reconcile/service.ts';
import { RunService } from './runs/service.ts';
import { startSweeper } from './runs/sweeper.ts';
import { forwardToSalt } from './salt-api/forwarding.ts';
import { Streams } from './streams/streams.ts';
import { deliverWebhooks } from './webhooks/service.ts';

const SERVICES: BackgroundService[] = [startSweeper, deliverWebhooks, forwardToSalt, reconcileMaps];

/** Once the tasks in hand have ended, a request that is still open gets this long. */
const LAST_REQUESTS_MS = 5000;
const REAP_MS = 100;

export interface DaemonOptions extends Omit<
  ServerContext,
  'runs' | 'streams' | 'stopping' | 'readiness' | 'seeThrough'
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
  const { engine, log } = parts;
  await ensureStoreId(engine.backend.store);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const reader = new PostedMapReader();
  const workerLog = new WorkerLog(log, countRuns(parts.metrics));
  const runs = new RunService({ engine, reader, log, workerLog, stopping: stopping.signal });
  const readiness = new Readiness(engine.backend.store, stopping.signal);
  const streams = await Streams.open({ ...parts, stopping: stopping.signal });
  const inHand = new Set<Promise<unknown>>();
  const seeThrough = <T>(work: Promise<T>) => {
    inHand.add(work);
    return work.finally(() => inHand.delete(work));
  };
  const context: ServerContext = {
    ...parts,
    runs,
    streams,
    readiness,
    seeThrough,
    stopping: stopping.signal,
  };

  const app = await buildApp(context, tls);
  measureDaemon(app, context);
  const services = await Promise.all(SERVICES.map((start) => start(context)));
  await app.listen({ host, port });
  const member = new Worker(engine, workerLog);
  await member.start();

  return {
    url: app.listeningOrigin,
    async stop() {
      stopping.abort();
      const closed = app.close();
      // A connection that falls idle from now on would stay open for its next request.
      const reaper = setInterval(() => app.server.closeIdleConnections(), REAP_MS);
      await member.stop();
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
