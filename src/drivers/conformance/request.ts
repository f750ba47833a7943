import { randomUUID } from 'node:crypto';
import type { Intent, Write } from '../contract/driver.ts';
import { isFailure } from '../contract/errors.ts';
import { timeoutsOf } from '../kit/timeouts.ts';
import { Backoff } from '../../base/time.ts';
import { stored } from './host.ts';

/** One intent, kept from attempt to attempt as the engine keeps it. */
export class RepeatableWrite {
  readonly intent: Intent = { id: randomUUID() };
  isRecorded = false;

  nextWrite(): Write {
    return {
      ...structuredClone(this.intent),
      repeated: this.isRecorded,
      warn: () => undefined,
      record: async (checkpoint = this.intent.checkpoint) => {
        this.intent.checkpoint = stored('The checkpoint', checkpoint);
        this.isRecorded = true;
      },
    };
  }

  /** Sends it again after a passing failure whose outcome is unknown. */
  async send<T>(attempt: (write: Write) => Promise<T>): Promise<T> {
    const limitMs = timeoutsOf({}).retryMs;
    const backoff = new Backoff({ firstMs: 250, longestMs: 10_000, limitMs });
    for (;;) {
      try {
        return await attempt(this.nextWrite());
      } catch (error) {
        const mayPass =
          isFailure(error, 'transient', 'throttled') && !error.definite && !error.details.overdue;
        if (!mayPass || !(await backoff.pause())) throw error;
      }
    }
  }
}
