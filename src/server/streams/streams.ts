import type { FastifyRequest } from 'fastify';
import { Gauge } from 'prom-client';
import { coversAll } from '../../base/scope.ts';
import type { StoredEvent } from '../../events/event.ts';
import { sleep } from '../../base/time.ts';
import type { ServerContext } from '../context.ts';
import { tokenOf } from '../auth/guard.ts';
import { HttpProblem } from '../problem.ts';
import { Hub } from './hub.ts';
import { Subscriber, type StreamSubscription, type Outlet } from './subscriber.ts';

const HEARTBEAT_MS = 10_000;
const TOKEN_CHECK_MS = 1000;
/** One token gets this share of the streams, so that its stuck readers leave room for everyone else. */
const TOKENS_SHARE = 1 / 4;

type StreamsContext = Pick<
  ServerContext,
  'runtime' | 'tokens' | 'log' | 'metrics' | 'limits' | 'stopping'
>;

export interface StreamRequest extends Omit<StreamSubscription, 'after'> {
  /** It is `start`, an event's id, or undefined for new events only. */
  from?: string;
  /** Without `from`, the stream starts this many events before the end of the log. */
  last?: number;
}

/** Holds a daemon's open event streams. They end when it drains, and when their token is revoked. */
export class Streams {
  private readonly context: StreamsContext;
  private readonly hub: Hub;
  /** Each subscriber is kept with its token. */
  private readonly subscribers = new Map<Subscriber, string>();

  private constructor(context: StreamsContext, start: string) {
    const { runtime, log, metrics, stopping } = context;
    this.context = context;
    this.hub = new Hub(runtime.backend.events, (err) => {
      log.warn({ err }, 'The event log cannot be read.');
    });

    const gauge: Gauge = new Gauge({
      name: 'cloudctl_subscribers',
      help: 'Open event streams.',
      registers: [metrics],
      collect: () => gauge.set(this.subscribers.size),
    });
    const heartbeats = setInterval(() => {
      for (const subscriber of this.subscribers.keys()) subscriber.heartbeat();
    }, HEARTBEAT_MS);
    stopping.addEventListener('abort', () => {
      clearInterval(heartbeats);
      for (const subscriber of this.subscribers.keys()) subscriber.end('stopping');
    });
    void this.hub.follow(start, stopping);
    void this.watchTokens();
  }

  static async open(context: StreamsContext): Promise<Streams> {
    return new Streams(context, await context.runtime.backend.events.end());
  }

  /**
   * Gives the request a place until its connection closes, or rejects while it can still be told
   * why. Resolves to the function that starts the stream.
   */
  async admit(
    request: FastifyRequest,
    { from, last, ...subscription }: StreamRequest,
  ): Promise<(outlet: Outlet) => void> {
    const { limits, stopping } = this.context;
    const after = await this.cursorFor(from, last);
    const { socket } = request.raw;
    if (socket.destroyed) throw new HttpProblem(400, 'The connection has closed.');
    if (stopping.aborted) throw new HttpProblem(503, 'The daemon is stopping.');
    if (this.subscribers.size >= limits.subscribers) {
      throw new HttpProblem(503, `This daemon serves at most ${limits.subscribers} event streams.`);
    }

    const secret = tokenOf(request) ?? '';
    const { subscribersPerToken = Math.ceil(limits.subscribers * TOKENS_SHARE) } = limits;
    const own = [...this.subscribers.values()].filter((one) => one === secret);
    if (own.length >= subscribersPerToken) {
      throw new HttpProblem(
        429,
        `The token "${request.caller.name}" has ${own.length} event streams open, which is its limit. Close some.`,
      );
    }

    const { scope } = request.caller;
    const wants = (event: StoredEvent) => coversAll(scope, event.maps) && subscription.wants(event);
    const subscriber = new Subscriber(this.hub, socket, { ...subscription, after, wants });
    this.subscribers.set(subscriber, secret);
    socket.once('close', () => this.subscribers.delete(subscriber));
    return (outlet) => {
      subscriber.feed(outlet).catch((err: unknown) => {
        request.log.warn({ err }, 'An event stream failed.');
        subscriber.end('failed');
      });
    };
  }

  private async cursorFor(from?: string, last?: number): Promise<string | undefined> {
    const { events } = this.context.runtime.backend;
    if (from === undefined) return last ? events.beforeNewest(last) : events.end();
    if (from === 'start') return undefined;
    // Only the log can tell what is an id.
    await events.read(from, 1);
    return from;
  }

  private async watchTokens(): Promise<void> {
    const { tokens, stopping } = this.context;
    while (!stopping.aborted) {
      const revoked = new Set<string>();
      const checks = [...new Set(this.subscribers.values())].map(async (secret) => {
        if (!(await tokens.authenticate(secret))) revoked.add(secret);
      });
      // A store that cannot be read revokes nothing, and gives no events either.
      await Promise.allSettled(checks);
      for (const [subscriber, secret] of this.subscribers) {
        if (revoked.has(secret)) subscriber.end('revoked');
      }
      await sleep(TOKEN_CHECK_MS, stopping);
    }
  }
}
