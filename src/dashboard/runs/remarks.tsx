/** What the page of a run says above its machines. */
import type { RunMachine } from '../../client/types.ts';
import { path, type RunSummaryJson } from '../api.ts';
import { Notice } from '../ui/notices.tsx';
import { hasEnded } from './live-run.ts';
import { addressCount } from './words.tsx';

/** A retry and its original link to each other, however each has ended. */
export function Relatives({ run: { retry_of, retries = [] } }: { run: RunSummaryJson }) {
  const link = (id: string) => (
    <a key={id} href={path`#/runs/${id}`}>
      {id}
    </a>
  );
  if (!retry_of && retries.length === 0) return null;
  return (
    <p class="actions muted">
      {retry_of && <>It is a retry of {link(retry_of)}</>}
      {retries.length > 0 && <>It was retried by {retries.map(link)}</>}
    </p>
  );
}

/** An address that a machine at work has yet to use is not left over. */
export function UnusedAddresses({ machines }: { machines: RunMachine[] }) {
  const addresses = machines
    .filter(hasEnded)
    .flatMap(({ name, unused_addresses }) => unused_addresses.map((one) => `${one} (for ${name})`));
  if (addresses.length === 0) return null;
  return (
    <Notice tone="warn">
      <b>
        This run left {addressCount(addresses.length)} reserved and unused, which may be billed:
      </b>{' '}
      {addresses.join(', ')}. <code>cloudctl orphans</code> lists what is still reserved.
    </Notice>
  );
}
