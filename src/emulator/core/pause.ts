/** Resolves after `ms`, which may be Infinity, or as soon as `signal` aborts. Uses the global timers. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const timer = ms === Infinity ? undefined : setTimeout(end, ms);
    signal?.addEventListener('abort', end);

    function end() {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    }
  });
}
