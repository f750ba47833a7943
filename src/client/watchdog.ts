export class Silence extends Error {
  override readonly name = 'Silence';
}

/** Aborts one request when the caller does, or when its other end stays silent. */
export class Watchdog {
  private readonly controller = new AbortController();
  private readonly silenceMs: number;
  private readonly caller: AbortSignal | undefined;
  private readonly passOn = (): void => this.controller.abort(this.caller?.reason);

  constructor(silenceMs: number, caller?: AbortSignal) {
    caller?.throwIfAborted();
    this.silenceMs = silenceMs;
    this.caller = caller;
    // Node 20 never frees what `AbortSignal.any` ties to a long-lived signal.
    caller?.addEventListener('abort', this.passOn);
  }

  get signal(): AbortSignal {
    return this.controller.signal;
  }

  /** Only time spent in here counts, so a slow consumer is not taken for a dead connection. */
  async watch<T>(step: Promise<T>): Promise<T> {
    const bark = () => this.controller.abort(new Silence(`silent for ${this.silenceMs} ms`));
    const timer = Number.isFinite(this.silenceMs) ? setTimeout(bark, this.silenceMs) : undefined;
    try {
      return await step;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Drops the connection, if it is still in use. */
  close(): void {
    this.caller?.removeEventListener('abort', this.passOn);
    this.controller.abort();
  }
}
