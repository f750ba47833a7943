import { Failure } from '../ui/notices.tsx';
import { useObserved, useSession } from './hooks.ts';

/** A reading that the page made by itself has failed. In an outage the header says so for all. */
export function ReadFailure(props: { error: Error | undefined; onRetry?: () => void }) {
  const { state } = useObserved(useSession().feed);
  return state === 'reconnecting' ? null : <Failure {...props} />;
}
