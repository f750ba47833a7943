import type { DaemonConnection } from './connection.ts';
import { DaemonError } from './error.ts';
import type { EventOptions } from './options.ts';
import { ClientBackoff, RetryableFailure } from './retry.ts';
import { messagesIn } from './sse.ts';
import type { CloudEvent } from './types.ts';

export interface Subscription extends EventOptions {
  /** False ends the iteration at the end of the log. */
  follow?: boolean;
  /** Without `from`, starts this many events before the end of the log. */
  last?: number;
  /** Beats the connection's `retryMs` until the stream has opened. */
  firstRetryMs?: number;
  /** Called once, when no later event can be missed any more. */
  onOpen?: () => void;
  /** Called when the stream starts to flow, and when it breaks. */
  onFlow?: (isFlowing: boolean) => void;
  /** Picks the failures to wait out, besides those that always are. */
  mayPass?: (error: DaemonError) => boolean;
}

/** Every event once and in order, over as many connections as that takes. */
export async function* subscribe(
  connection: DaemonConnection,
  subscription: Subscription,
): AsyncGenerator<CloudEvent, void> {
  const { run, signal, onGap = refuseGap, onOpen, onFlow, mayPass } = subscription;
  let cursor = subscription.from ?? (run === undefined ? undefined : 'start');
  let backoff = new ClientBackoff(subscription.firstRetryMs ?? connection.retryMs);
  let isOpen = false;

  for (;;) {
    let isFlowing = false;
    try {
      const call = { path: pathOf(subscription, cursor), signal };
      const stream = connection.read(call, 'text/event-stream');
      for await (const { id, event, data } of messagesIn(stream)) {
        signal?.throwIfAborted();
        if (event === 'end') return;
        if (event === 'gap') onGap({ after: cursor ?? '' });
        if (id === undefined) continue;

        cursor = id;
        backoff = new ClientBackoff(connection.retryMs);
        if (!isOpen) onOpen?.();
        isOpen = true;
        if (!isFlowing) onFlow?.(true);
        isFlowing = true;
        if (event === undefined && data !== undefined) yield JSON.parse(data) as CloudEvent;
      }
      throw new RetryableFailure(connection.unreachable('the event stream ended'));
    } catch (error) {
      onFlow?.(false);
      const isPassing = error instanceof DaemonError && mayPass?.(error);
      await backoff.pauseAfter(isPassing ? new RetryableFailure(error) : error, signal);
    }
  }
}

function pathOf({ tag = [], run, last, follow }: Subscription, from: string | undefined): string {
  const query = new URLSearchParams();
  for (const glob of [tag].flat()) query.append('tag', glob);
  if (run !== undefined) query.set('run', run);
  if (from !== undefined) query.set('from', from);
  if (last !== undefined) query.set('last', String(last));
  if (follow === false) query.set('follow', 'false');
  return `v1/events?${query.toString()}`;
}

function refuseGap({ after }: { after: string }): never {
  throw new DaemonError('gap', `Some events after ${after} are no longer kept.`);
}
