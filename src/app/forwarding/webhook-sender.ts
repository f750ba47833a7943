import type { Logger } from 'pino';
import { Backoff, sleep } from '../../base/time.ts';
import type { Backend, Lease } from '../../store/backend.ts';
import { LeaseLostError } from '../../store/errors.ts';
import type { UsableWebhook, Webhook } from '../../config/main/webhooks.ts';
import { Table } from '../../store/records/table.ts';
import type { StoredEvent } from '../../events/event.ts';
import { tagMatcher } from '../../base/glob.ts';
import { readOn } from './reading.ts';
import { send } from './webhook-request.ts';

/** This stored table holds, by a hook's name, the id of the last event that it needs no more. */
export const webhookCursors = new Table<string>('webhooks');

const PAGE_SIZE = 200;
const GATHER_MS = 50;
const STANDBY_MS = 1000;
const RETRY_BACKOFF = { firstMs: 1000, longestMs: Infinity, limitMs: Infinity };
/** This caps what a receiver asks for in Retry-After, too. */
const LONGEST_PAUSE_MS = 5 * 60_000;

export interface WebhookSenderOptions {
  backend: Backend;
  hook: Webhook;
  /** Delivery begins here if the store has never heard of the hook. */
  start: string;
  log: Logger;
  onAttempt: (outcome: 'delivered' | 'failed') => void;
}

/** Delivers one hook's events in order and at least once, while this daemon has the hook's lease. */
export class WebhookSender {
  readonly hook: Webhook;
  private readonly options: WebhookSenderOptions;
  private readonly stopping = new AbortController();
  private readonly working: Promise<void>;

  constructor(options: WebhookSenderOptions) {
    this.hook = options.hook;
    this.options = options;
    this.working = this.work();
  }

  /** Lets an attempt in hand end, so that its event is not sent again. */
  stop(): Promise<void> {
    this.stopping.abort();
    return this.working;
  }

  private async work(): Promise<void> {
    const { backend, hook, log } = this.options;
    const { signal } = this.stopping;
    if ('problem' in hook) log.error(`This daemon cannot serve the webhook: ${hook.problem}`);

    let lease: Lease | undefined;
    while (!signal.aborted) {
      try {
        lease ??= await backend.leases.acquire(`webhook/${hook.name}`);
        if (lease) {
          // Even a hook that cannot be served gets its cursor, so that its events wait for it.
          const cursor = await this.cursor(lease);
          if (!('problem' in hook)) await this.follow(hook, lease, cursor);
          break;
        }
      } catch (err) {
        if (err instanceof LeaseLostError) lease = undefined;
        else log.warn({ err }, 'The webhook waits for the store.');
      }
      await sleep(STANDBY_MS, signal);
    }
    if (lease) await backend.leases.release(lease).catch(() => undefined);
  }

  private async cursor(lease: Lease): Promise<string> {
    const { backend, hook, start } = this.options;
    const cursor = (await webhookCursors.get(backend.store, hook.name)) ?? start;
    await this.save(lease, cursor);
    return cursor;
  }

  private async follow(hook: UsableWebhook, lease: Lease, start: string): Promise<void> {
    const { backend, log } = this.options;
    const { signal } = this.stopping;
    const matchers = hook.tags.map(tagMatcher);
    let after = start;
    while (!signal.aborted) {
      const { events, gap, cursor } = await readOn(backend.events, after, PAGE_SIZE);
      if (gap) log.error({ after }, 'Retention removed events before the webhook came to them.');
      const wanted = events.filter(({ tag }) => matchers.some((matches) => matches(tag)));
      // The lease may have passed on while this process was paused.
      if (wanted.length > 0) await backend.store.commit({ guards: [lease] });
      for (const event of wanted) {
        if (!(await this.deliver(hook, lease, event))) return;
        await this.save(lease, event.id);
      }
      if (cursor !== (wanted.at(-1)?.id ?? after)) await this.save(lease, cursor);
      after = cursor;
      await backend.events.waitBeyond(after, signal);
      await sleep(events.length === PAGE_SIZE ? 0 : GATHER_MS, signal);
    }
  }

  /** Never gives up. Resolves to false when told to stop first. */
  private async deliver(hook: UsableWebhook, lease: Lease, event: StoredEvent): Promise<boolean> {
    const { backend, log, onAttempt } = this.options;
    const { signal } = this.stopping;
    const backoff = new Backoff(RETRY_BACKOFF);
    for (let attempt = 1; !signal.aborted; attempt++) {
      if (attempt > 1) await backend.store.commit({ guards: [lease] });
      const refusal = await send(hook, event);
      onAttempt(refusal ? 'failed' : 'delivered');
      if (!refusal) return true;
      const fields = { event: event.id, run: event.data.run, attempt };
      log.warn(fields, `The webhook's receiver did not take an event: ${refusal.cause}.`);
      const pauseMs = Math.max(backoff.nextPauseMs(), refusal.retryAfterMs ?? 0);
      await sleep(Math.min(LONGEST_PAUSE_MS, pauseMs), signal);
    }
    return false;
  }

  private save(lease: Lease, cursor: string): Promise<void> {
    const writes = [webhookCursors.put(this.hook.name, cursor)];
    return this.options.backend.store.commit({ guards: [lease], writes });
  }
}
