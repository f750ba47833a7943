import { isDeepStrictEqual } from 'node:util';
import { Counter } from 'prom-client';
import type { Webhook } from '../../config/configuration.ts';
import { rest } from '../../app/forwarding/reading.ts';
import type { Service } from '../context.ts';
import { Courier } from './courier.ts';

const CHECK_MS = 500;

/** Keeps one courier at work for each webhook of the configuration, as that changes. */
export const deliverWebhooks: Service = async ({ engine, rehearsal, log, metrics }) => {
  if (rehearsal) return { stop: async () => {} };

  const { backend } = engine;
  const stopping = new AbortController();
  const couriers = new Map<string, Courier>();
  const attempts = new Counter({
    name: 'cloudctl_webhook_attempts_total',
    help: 'Attempts to deliver an event to a webhook.',
    labelNames: ['webhook', 'outcome'],
    registers: [metrics],
  });

  async function follow(hooks: Webhook[], start: string): Promise<void> {
    const outdated = [...couriers.values()].filter(
      (courier) => !hooks.some((hook) => isDeepStrictEqual(hook, courier.hook)),
    );
    await Promise.all(outdated.map((courier) => courier.stop()));
    for (const { hook } of outdated) couriers.delete(hook.name);

    for (const hook of hooks.filter(({ name }) => !couriers.has(name))) {
      const courier = new Courier({
        backend,
        hook,
        start,
        log: log.child({ webhook: hook.name }),
        onAttempt: (outcome) => attempts.inc({ webhook: hook.name, outcome }),
      });
      couriers.set(hook.name, courier);
    }
  }

  /** A new hook begins where the log ended before it was configured, so that it misses nothing. */
  async function watch(firstEnd: string): Promise<void> {
    let earlierEnd = firstEnd;
    while (!stopping.signal.aborted) {
      const end = await backend.events.end().catch(() => earlierEnd);
      await follow(engine.configuration.main.webhooks, earlierEnd);
      earlierEnd = end;
      await rest(CHECK_MS, stopping.signal);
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
