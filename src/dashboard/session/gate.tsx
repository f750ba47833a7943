import type { ComponentChildren } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { isToken } from '../../client/connection.ts';
import { Failure, Loading } from '../ui/notices.tsx';
import { useFocus } from '../ui/focus.ts';
import { SessionContext, useTask } from './hooks.ts';
import { problemOf, DashboardSession } from './session.ts';

const TOKEN_KEY = 'cloudctl-token';

/** Shows its children once the daemon has taken a token, which is kept until the tab closes. */
export function Gate({ children }: { children: ComponentChildren }) {
  const [session, setSession] = useState<DashboardSession>();
  const [isRestoring, setRestoring] = useState(true);
  const [reason, setReason] = useState<Error>();

  function leave(why?: Error) {
    // An outage says nothing about the token, so it is kept for another try.
    if (!why || problemOf(why)?.status === 401) sessionStorage.clear();
    setSession(undefined);
    setReason(why);
  }

  async function enter(token: string) {
    setReason(undefined);
    if (!isToken(token)) throw new Error('That is not a token.');
    setSession(await DashboardSession.open(token, leave));
    sessionStorage.setItem(TOKEN_KEY, token);
  }

  const kept = sessionStorage.getItem(TOKEN_KEY);
  function restore() {
    setRestoring(true);
    const entering = kept ? enter(kept) : Promise.resolve();
    void entering.catch(leave).finally(() => setRestoring(false));
  }
  useEffect(restore, []);

  if (session) return <SessionContext.Provider value={session}>{children}</SessionContext.Provider>;
  if (isRestoring) return <Loading>Reaching the daemon</Loading>;
  return <SignIn reason={reason} onToken={enter} onRetry={kept ? restore : undefined} />;
}

interface SignInProps {
  reason: Error | undefined;
  onToken: (token: string) => Promise<void>;
  /** Tries the token that the tab has kept. */
  onRetry?: () => void;
}

function SignIn({ reason, onToken, onRetry }: SignInProps) {
  const field = useFocus<HTMLInputElement>();
  const task = useTask();
  const submit = (event: Event) => {
    event.preventDefault();
    task.run(() => onToken(field.current?.value ?? ''));
  };
  return (
    <form class="sign-in" onSubmit={submit}>
      <h1 class="brand">
        <img src="dashboard/icon.svg" alt="" /> cloudctl
      </h1>
      <label>
        Token
        <input ref={field} type="password" autocomplete="off" required />
      </label>
      <Failure error={task.error ?? reason} onRetry={onRetry} />
      <button class="primary">{task.isBusy ? 'Signing in…' : 'Sign in'}</button>
      <p class="muted">
        It is kept until this tab closes. To make one, run{' '}
        <code>cloudctl token create NAME --role read</code>.
      </p>
    </form>
  );
}
