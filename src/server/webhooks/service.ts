import { isDeepStrictEqual } from 'node:util';
import { Counter } from 'prom-client';
import type { Webhook } from '../../config/main/webhooks.ts';
import { sleep } from '../../base/time.ts';
import type { BackgroundService } from '../context.ts';
import { WebhookSender } from '../../app/forwarding/webhook-sender.ts';

const CHECK_MS = 500;

/** Keeps one sender at work for each webhook of the configuration, as that changes. */
export const deliverWebhooks: BackgroundService = async ({ engine, rehearsal, log, metrics }) => {
  if (rehearsal) return { stop: async () => {} };

  const { backend } = engine;
  const stopping = new AbortController();
  const senders = new Map<string, WebhookSender>();
  const attempts = new Counter({
    name: 'cloudctl_webhook_attempts_total',
    help: 'Attempts to deliver an event to a webhook.',
    labelNames: ['webhook', 'outcome'],
    registers: [metrics],
  });

  async function follow(hooks: Webhook[], start: string): Promise<void> {
    const outdated = [...senders.values()].filter(
      (sender) => !hooks.some((hook) => isDeepStrictEqual(hook, sender.hook)),
    );
    await Promise.all(outdated.map((sender) => sender.stop()));
    for (const { hook } of outdated) senders.delete(hook.name);

    for (const hook of hooks.filter(({ name }) => !senders.has(name))) {
      const sender = new WebhookSender({
        backend,
        hook,
        start,
        log: log.child({ webhook: hook.name }),
        onAttempt: (outcome) => attempts.inc({ webhook: hook.name, outcome }),
      });
      senders.set(hook.name, sender);
    }
  }

  /** A new hook begins where the log ended before it was configured, so that it misses nothing. */
  async function watch(firstEnd: string): Promise<void> {
    let earlierEnd = firstEnd;
    while (!stopping.signal.aborted) {
      const end = await backend.events.end().catch(() => earlierEnd);
      await follow(engine.configuration.main.webhooks, earlierEnd);
      earlierEnd = end;
      await sleep(CHECK_MS, stopping.signal);
    }
    await follow([], earlierEnd);
  }

  const watching = watch(await backend.events.end());
  return {
    stop() {
      stopping.abort();
      return watching;
    },
  };
};
