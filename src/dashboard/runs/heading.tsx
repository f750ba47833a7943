import type { ComponentChildren } from 'preact';
import type { RunSummaryJson } from '../api.ts';
import { duration, moment } from '../ui/format.ts';
import { RunStatus, titleOf } from './words.tsx';

/** Says what was asked for, when and by whom. Its children are what can be done about it. */
export function Heading({ run, children }: { run: RunSummaryJson; children: ComponentChildren }) {
  return (
    <>
      <div class="toolbar">
        <h1>{titleOf(run)}</h1>
        <span role="status" aria-label="Run status">
          <RunStatus run={run} />
        </span>
        {children}
      </div>
      <p class="muted">
        {moment(run.created_at)} · {duration(run.created_at, run.finished_at)} · by{' '}
        {run.requested_by} · <code>{run.id}</code>
        {run.reason && ` · ${run.reason}`}
      </p>
    </>
  );
}
