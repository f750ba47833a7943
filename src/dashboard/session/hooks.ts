import { createContext } from 'preact';
import { useContext, useEffect, useRef, useState } from 'preact/hooks';
import { pause } from '../../client/retry.ts';
import type { CloudEvent } from '../../client/types.ts';
import type { Observable } from './observable.ts';
import type { DashboardSession } from './session.ts';

const SHORTEST_REST_MS = 500;
/** A large answer is asked for less often, so that watching takes a small share of the daemon. */
const REST_PER_READ = 4;

export const SessionContext = createContext<DashboardSession | undefined>(undefined);

export function useSession(): DashboardSession {
  const session = useContext(SessionContext);
  if (!session) throw new Error('There is no session outside the gate.');
  return session;
}

/** Draws the component again whenever the subject changes. */
export function useObserved<Subject extends Observable>(subject: Subject): Subject {
  const [, setCount] = useState(0);
  useEffect(() => subject.observe(() => setCount((count) => count + 1)), [subject]);
  return subject;
}

interface Freshness<Value> {
  /** Picks the events after which it is read again. */
  on?: (event: CloudEvent) => boolean;
  everyMs?: number;
  /** Whether it can no longer change. */
  isFinal?: (value: Value) => boolean;
}

/** What a path answers, kept fresh with one request at a time. A failure keeps the last value. */
export function useResource<Value>(path: string, { on, everyMs, isFinal }: Freshness<Value> = {}) {
  const session = useSession();
  const [state, setState] = useState<{ value?: Value; error?: Error }>({});
  const wake = useRef(() => {});

  useEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;
    async function keepFresh() {
      while (!signal.aborted) {
        const woken = new Promise<void>((resolve) => (wake.current = resolve));
        const began = performance.now();
        try {
          const value = await session.get<Value>(path, signal);
          setState({ value });
          if (isFinal?.(value)) return;
        } catch (error) {
          if (!signal.aborted) setState(({ value }) => ({ value, error: error as Error }));
        }
        const tookMs = performance.now() - began;
        await pause(Math.max(SHORTEST_REST_MS, REST_PER_READ * tookMs), signal);
        await woken;
      }
    }
    void keepFresh();

    const timer = everyMs && setInterval(() => document.hidden || wake.current(), everyMs);
    const stopListening = session.feed.listen((news) => {
      if (typeof news === 'string' || on?.(news)) wake.current();
    });
    return () => {
      leaving.abort();
      clearInterval(timer);
      stopListening();
    };
  }, [session, path]);

  return { ...state, reload: () => wake.current() };
}

/** Work that the user asked for. A second press while it goes on does nothing. */
export function useTask() {
  const [state, setState] = useState<{ isBusy: boolean; error?: Error }>({ isBusy: false });
  function run(work: () => Promise<unknown>): void {
    if (state.isBusy) return;
    setState({ isBusy: true });
    work().then(
      () => setState({ isBusy: false }),
      (error: Error) => setState({ isBusy: false, error }),
    );
  }
  return { ...state, run };
}
