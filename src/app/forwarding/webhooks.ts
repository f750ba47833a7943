import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import type { Webhook } from '../../config/main/webhooks.ts';
import { sleep } from '../../base/time.ts';
import type { Runtime } from '../runtime.ts';
import { WebhookSender } from './webhook-sender.ts';

const CHECK_MS = 500;

/** Keeps one sender at work for each webhook of the configuration, as that changes. */
export async function deliverWebhooks(
  runtime: Runtime,
  log: Logger,
  onAttempt: (webhook: string, outcome: 'delivered' | 'failed') => void,
): Promise<{ stop(): Promise<void> }> {
  const { backend } = runtime;
  const stopping = new AbortController();
  const senders = new Map<string, WebhookSender>();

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
        onAttempt: (outcome) => onAttempt(hook.name, outcome),
      });
      senders.set(hook.name, sender);
    }
  }

  /** A new hook begins where the log ended before it was configured, so that it misses nothing. */
  async function watch(firstEnd: string): Promise<void> {
    let earlierEnd = firstEnd;
    while (!stopping.signal.aborted) {
      const end = await backend.events.end().catch(() => earlierEnd);
      await follow(runtime.configuration.main.webhooks, earlierEnd);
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
}
