import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify';
import type { ZodTypeProvider } from 'fastify-type-provider-zod';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { DeclaredMaps } from '../app/reconcile/declared/declarations.ts';
import type { Runtime } from '../app/runtime.ts';
import type { ApiClient } from './kubernetes/api/client.ts';
import type { Readiness } from './readiness.ts';
import type { Reloader } from './reloader.ts';
import type { RunService } from './runs/service.ts';
import type { Streams } from './streams/streams.ts';
import type { Tokens } from './auth/tokens.ts';

/** The app is Fastify, with zod schemas giving the types of requests and responses. */
export type App = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  ZodTypeProvider
>;

export interface Limits {
  bodyBytes: number;
  /** The limit holds for each token, and for each address whose requests have no valid token. */
  requestsPerMinute: number;
  /** One daemon keeps at most this many event streams open. */
  subscribers: number;
  /** One token may hold this many of them. The default is a quarter. */
  subscribersPerToken?: number;
}

export const DEFAULT_LIMITS: Limits = {
  bodyBytes: 4 * 1024 * 1024,
  requestsPerMinute: 6000,
  subscribers: 1000,
};

/** Routes and background services work with these parts. */
export interface ServerContext {
  /** Its `configuration` is always the last good one, so read it afresh for each use. */
  runtime: Runtime;
  reloader: Reloader;
  /** Under `--emulate`, this is the origin of the emulator. */
  emulation?: string;
  /** This is the state directory, or the Redis URL without its password. */
  storeLocation: string;
  log: Logger;
  metrics: Registry;
  tokens: Tokens;
  runs: RunService;
  /** A front end declares maps here, and the daemon reconciles them beside the main file's. */
  declarations: DeclaredMaps;
  streams: Streams;
  /** Aborts when the daemon begins to drain. A response that stays open must end then. */
  stopping: AbortSignal;
  /** Makes a drain wait for work that is no task of a run. */
  seeThrough: <T>(work: Promise<T>) => Promise<T>;
  readiness: Readiness;
  limits: Limits;
  /** Only a daemon that is a Kubernetes operator has this. */
  kubernetes?: ApiClient;
}
