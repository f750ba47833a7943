import { useMemo } from 'preact/hooks';
import {
  describeAbandoned,
  describeBudget,
  describeParts,
  shownVerbOf,
} from '../../base/plan-words.ts';
import type { PlanJson, PlanAction, QuotaJson } from '../api.ts';
import type { Column } from '../ui/columns.ts';
import { Search, Tally } from '../ui/filters.tsx';
import { count, figure, searchFor } from '../ui/format.ts';
import { Empty, Notice } from '../ui/notices.tsx';
import { useOpened, useParameter } from '../ui/route.ts';
import { Status } from '../ui/status.tsx';
import { Table } from '../ui/table.tsx';
import { ActionPanel, addressesOf, changesOf } from './action.tsx';
import { MadeOfList } from './made-of.tsx';
import { RunButton } from './run-button.tsx';

export interface Review {
  request: object;
  plan: PlanJson;
  /** However often this review is sent, it starts one run. */
  key: string;
}

/** What stands in the way comes first, and what needs no work last. */
const RANKS: Record<string, number> = { blocked: -1, keep: 1, absent: 1 };

const EITHER = new Intl.ListFormat('en', { type: 'disjunction' });

const COLUMNS: Column<PlanAction>[] = [
  { title: 'Action', text: verdictOn, draw: (row) => <Status value={verdictOn(row)} /> },
  { title: 'Machine', text: ({ name }) => name },
  {
    title: 'Why',
    kind: 'prose',
    text: (row) => row.error?.message ?? (changesOf(row) || row.reason),
  },
  { title: 'Loses', kind: 'prose', text: ({ loses }) => describeParts(loses) },
  {
    title: 'Addresses',
    priority: 'high',
    kind: 'prose',
    text: (row) => addressesOf(row).join(', '),
  },
  { title: 'Location', priority: 'low', text: ({ location }) => location ?? '' },
  { title: 'Wave', priority: 'medium', text: ({ wave }) => String(wave ?? '') },
];

interface ReviewProps {
  review: Review;
  isOutdated: boolean;
  onStarted: () => void;
}

export function PlanReview({ review, isOutdated, onStarted }: ReviewProps) {
  const { actions, made_of, warnings, quotas, playbooks, has_changes, complete } = review.plan;
  const [search, setSearch] = useParameter('search');
  const [verdict, setVerdict] = useParameter('action');
  const [openedKey, setOpened] = useOpened();
  const opened = actions.find((action) => keyOf(action) === openedKey);
  const rows = useMemo(() => {
    const matches = searchFor(search, wordsOf);
    const rankOf = (row: PlanAction) => RANKS[verdictOn(row)] ?? 0;
    return actions
      .filter((row) => !verdict || verdictOn(row) === verdict)
      .filter(matches)
      .sort((a, b) => rankOf(a) - rankOf(b) || (a.wave ?? 0) - (b.wave ?? 0));
  }, [actions, search, verdict]);

  const columns = useMemo(() => COLUMNS.filter(({ text }) => actions.some(text)), [actions]);
  const needed = [...new Set(actions.flatMap(({ needs }) => needs ?? []))];
  const budget = describeBudget(review.plan.budget, review.plan.out_of_service);
  return (
    <>
      <div class="toolbar">
        <Search label="Search the plan" value={search} onChange={setSearch} />
        <Tally
          label="Action"
          value={verdict}
          onChange={setVerdict}
          among={actions.map(verdictOn)}
        />
        {!isOutdated && <RunButton review={review} onStarted={onStarted} />}
      </div>
      <div class="remarks">
        {isOutdated && (
          <Notice tone="warn">The map or its options have changed. Show the plan again.</Notice>
        )}
        {!isOutdated && !has_changes && complete && (
          <Notice tone="good">
            {review.plan.action === 'destroy'
              ? 'None of the machines that the map lists exists.'
              : 'The clouds match the map.'}
          </Notice>
        )}
        {!complete && (
          <Notice tone="warn">
            The plan is incomplete: some machines are blocked, or could not be seen or compared.
          </Notice>
        )}
        {needed.length > 0 && (
          <Notice tone="warn">
            Some machines differ from the map. This plan leaves them so, since it does not{' '}
            {EITHER.format(needed)}.
          </Notice>
        )}
        {review.plan.abandoned_runs.map((run) => (
          <Notice key={run.id} tone="warn">
            {describeAbandoned(run).join(' ')}
          </Notice>
        ))}
        {warnings.map((warning) => (
          <Notice key={warning} tone="warn">
            {warning}
          </Notice>
        ))}
      </div>
      <Table
        label="Planned actions"
        columns={columns}
        rows={rows}
        filters={[search, verdict]}
        keyOf={keyOf}
        onOpen={(action) => setOpened(keyOf(action))}
      >
        <Empty title={actions.length > 0 ? 'No machine matches' : 'The map has no machines'} />
      </Table>
      {budget.length > 0 && <p>{budget.join(' ')}</p>}
      <MadeOfList groups={made_of} />
      {playbooks.length > 0 && <p>Then the playbooks: {playbooks.join(', ')}</p>}
      {quotas.length > 0 && <Quotas quotas={quotas} />}
      {opened && (
        <ActionPanel
          key={keyOf(opened)}
          action={opened}
          madeOf={made_of.find(({ machines }) => machines.includes(opened.name))}
          onClose={() => setOpened('')}
        />
      )}
    </>
  );
}

const wordsOf = (action: PlanAction) => COLUMNS.map(({ text }) => text(action)).join(' ');

const keyOf = ({ provider, location, name }: PlanAction) => [provider, location, name].join();

function verdictOn(entry: PlanAction): string {
  const { action, needs } = entry;
  if (!needs || action !== 'keep') return shownVerbOf(entry);
  return needs === 'prune' ? 'unlisted' : 'drifted';
}

function Quotas({ quotas }: { quotas: QuotaJson[] }) {
  return (
    <details open={quotas.some(({ limit, usage, needed }) => usage + needed > limit)}>
      <summary>Headroom in {count(quotas.length, 'quota')}</summary>
      <ul class="quotas">
        {quotas.map(({ provider, metric, scope, limit, usage, needed }) => (
          <li key={provider + metric + scope}>
            <span>
              {metric} <span class="muted">{scope}</span>
            </span>
            <meter
              max={limit}
              low={0.8 * limit}
              high={0.99 * limit}
              optimum={0}
              value={usage + needed}
              aria-hidden
            />
            <span class={usage + needed > limit ? 'fault' : 'muted'}>
              {figure(usage)} used + {figure(needed)} needed of {figure(limit)}
            </span>
          </li>
        ))}
      </ul>
    </details>
  );
}
