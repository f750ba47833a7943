import type { RunSummary } from '../store/records/run-state.ts';

/**
 * A run, its retries and theirs are all after the same work, which is done once one succeeds. The
 * result gives the id of that retry for each run that did not succeed itself.
 */
export function successfulRetries(summaries: Map<string, RunSummary>): Map<string, string> {
  const firstOf = (id: string): string => {
    const { retryOf, subject = '' } = summaries.get(id) ?? {};
    const retried = retryOf ?? /^retry of (\S+)$/.exec(subject)?.[1];
    return retried === undefined ? id : firstOf(retried);
  };
  const runs = [...summaries.values()];
  const succeeded = runs.filter(({ status }) => status === 'succeeded');
  const byFirst = new Map(succeeded.map(({ id }) => [firstOf(id), id]));

  const retries = new Map<string, string>();
  for (const { id, status } of runs) {
    const retry = byFirst.get(firstOf(id));
    if (retry !== undefined && status !== 'succeeded') retries.set(id, retry);
  }
  return retries;
}
