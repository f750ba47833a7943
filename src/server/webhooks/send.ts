import { createHmac } from 'node:crypto';
import { request } from 'undici';
import type { UsableWebhook } from '../../config/configuration.ts';
import type { CloudEvent } from '../../events/event.ts';

export interface Refusal {
  cause: string;
  /** What the receiver asked for in Retry-After. */
  retryAfterMs?: number;
}

/** One attempt, signed as Standard Webhooks has it. Undefined when the receiver has the event. */
export async function send(hook: UsableWebhook, event: CloudEvent): Promise<Refusal | undefined> {
  const body = JSON.stringify(event);
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signature = createHmac('sha256', Buffer.from(hook.key, 'base64'))
    .update(`${event.id}.${timestamp}.${body}`)
    .digest('base64');
  const signal = AbortSignal.timeout(Math.ceil(hook.timeout * 1000));

  try {
    // Unlike fetch, this follows no redirect.
    const response = await request(hook.url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        'user-agent': 'cloudctl',
        'webhook-id': event.id,
        'webhook-timestamp': timestamp,
        'webhook-signature': `v1,${signature}`,
      },
      body,
      signal,
    });
    // The status is the answer, whatever becomes of the body.
    await response.body.dump().catch(() => undefined);
    if (response.statusCode < 300) return undefined;
    return {
      cause: `it answered ${response.statusCode}`,
      retryAfterMs: Number(response.headers['retry-after']) * 1000 || undefined,
    };
  } catch (error) {
    return { cause: signal.aborted ? `no answer came in ${hook.timeout} s` : describe(error) };
  }
}

/** A failure at each of a host's addresses has a code, but no message. */
function describe(error: unknown): string {
  const { message, code } = error as NodeJS.ErrnoException;
  return message || String(code);
}
