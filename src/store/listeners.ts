import type { Unsubscribe } from './backend.ts';

/** Callbacks by topic. They carry hints, so one that throws disturbs neither sender nor others. */
export class Listeners<Message> {
  private readonly byTopic = new Map<string, Set<(message: Message) => void>>();

  add(topic: string, listener: (message: Message) => void): Unsubscribe {
    const listeners = this.byTopic.get(topic) ?? new Set();
    this.byTopic.set(topic, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.byTopic.delete(topic);
    };
  }

  has(topic: string): boolean {
    return this.byTopic.has(topic);
  }

  topics(): string[] {
    return [...this.byTopic.keys()];
  }

  tell(topic: string, message: Message): void {
    for (const listener of this.byTopic.get(topic) ?? []) {
      try {
        listener(message);
      } catch {
        // The hint is lost, which every listener allows for.
      }
    }
  }
}
