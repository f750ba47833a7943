import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { pause } from '../../client/retry.ts';
import { path, type LogPageJson } from '../api.ts';
import { useSession } from '../session/hooks.ts';
import { problemOf } from '../session/session.ts';
import { Failure } from '../ui/notices.tsx';

const KEPT_CHARACTERS = 200_000;
const POLL_MS = 1000;

interface OutputProps {
  run: string;
  name: string;
  isOver: boolean;
}

export function Output(props: OutputProps) {
  const denial = useSession().denial('Reading output');
  return denial ? <p class="muted">{denial}</p> : <Tail {...props} />;
}

/** Follows the end of the output, unless the reader has scrolled away from it. */
function Tail(props: OutputProps) {
  const { text, error } = useOutput(props);
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [text]);

  return (
    <>
      <Failure error={error} />
      {text === undefined && !error && <p class="muted">Reading…</p>}
      {text === '' && <p class="muted">{props.isOver ? 'There is none.' : 'None so far.'}</p>}
      {text?.length === KEPT_CHARACTERS && (
        <p class="muted">
          This is its end. <code>cloudctl logs</code> has more.
        </p>
      )}
      {text && (
        <pre
          ref={box}
          class="output"
          tabIndex={0}
          onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
            isAtEnd.current = scrollTop + clientHeight >= scrollHeight - 4;
          }}
        >
          {text}
        </pre>
      )}
    </>
  );
}

function useOutput({ run, name, isOver }: OutputProps) {
  const session = useSession();
  const [state, setState] = useState<{ text?: string; error?: Error }>({});
  useEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;
    async function follow() {
      let text = '';
      let from = 0;
      while (!signal.aborted) {
        try {
          const address = path`v1/machines/${name}/logs?run=${run}&from=${from}`;
          const page = await session.get<LogPageJson>(address, signal);
          text = (text + page.text).slice(-KEPT_CHARACTERS);
          from = page.next;
          setState({ text });
          if (page.finished) return;
        } catch (error) {
          if (signal.aborted) return;
          const hasNone = problemOf(error)?.status === 404;
          setState(hasNone ? { text } : { text: text || undefined, error: error as Error });
          if (hasNone && isOver) return;
        }
        await pause(POLL_MS, signal);
      }
    }
    void follow();
    return () => leaving.abort();
  }, [session, run, name, isOver]);
  return state;
}
