import { useEffect, useState } from 'preact/hooks';
import type { CloudEvent } from '../../client/types.ts';
import { tagMatcher } from '../../base/glob.ts';
import { path } from '../api.ts';
import { textIn, timeOf } from '../session/events.ts';
import { KEPT_EVENTS } from '../session/feed.ts';
import { useObserved, useSession, useTask } from '../session/hooks.ts';
import type { Column } from '../ui/columns.ts';
import { Search } from '../ui/filters.tsx';
import { asText, clock, count, figure, moment } from '../ui/format.ts';
import { Empty, Failure, Loading, Notice } from '../ui/notices.tsx';
import { Facts, Panel } from '../ui/panel.tsx';
import { useParameter } from '../ui/route.ts';
import { Status, toneOf } from '../ui/status.tsx';
import { Table } from '../ui/table.tsx';

const SHOWN_ELSEWHERE = ['_stamp', 'event', 'run'];

const COLUMNS: Column<CloudEvent>[] = [
  { title: 'Time', kind: 'code', text: (event) => clock(timeOf(event)), sortKey: timeOf },
  {
    title: 'Tag',
    kind: 'code',
    text: ({ tag }) => tag,
    draw: (event) => <Status value={event.tag} tone={toneOf(outcomeIn(event))} />,
  },
  { title: 'Event', priority: 'medium', text: ({ data }) => asText(data.event) },
  { title: 'Fields', priority: 'low', kind: 'prose', text: fieldsOf },
];

export function EventsPage() {
  const session = useSession();
  const feed = useObserved(session.feed);
  const task = useTask();
  const [filter, setFilter] = useParameter('tag');
  const [frozen, setFrozen] = useState<CloudEvent[]>();
  const [opened, setOpened] = useState<CloudEvent>();
  useEffect(() => task.run(() => session.readEarlierEvents()), [session]);

  const events = frozen ?? feed.recent();
  const matches = matcherOf(filter.trim());
  const rows = events.filter(({ tag }) => matches(tag));
  return (
    <div class="page">
      <section class="list">
        <div class="toolbar">
          <h1>Events</h1>
          <Search label="Filter by tag" value={filter} onChange={setFilter} />
          <button onClick={() => setFrozen(frozen ? undefined : events)}>
            {frozen ? 'Resume' : 'Pause'}
          </button>
          <span class="muted push">
            {frozen && 'Paused · '}
            {rows.length < events.length && `${figure(rows.length)} of `}
            {events.length === KEPT_EVENTS && 'the newest '}
            {count(events.length, 'event')}
          </span>
        </div>
        <Failure error={task.error} />
        {feed.hasGap && (
          <Notice tone="warn">Some events were missed: the daemon no longer kept them.</Notice>
        )}
        <Table
          label="Events"
          columns={COLUMNS}
          rows={rows}
          filters={[filter]}
          keyOf={({ id }) => id}
          onOpen={setOpened}
        >
          <NoRows hasEvents={events.length > 0} isLoading={!feed.hasEarlier && !task.error} />
        </Table>
      </section>
      {opened && <EventPanel key={opened.id} event={opened} onClose={() => setOpened(undefined)} />}
    </div>
  );
}

function NoRows({ hasEvents, isLoading }: { hasEvents: boolean; isLoading: boolean }) {
  if (isLoading) return <Loading>Reading the latest events</Loading>;
  if (!hasEvents) return <Empty title="All is quiet">Events appear here as they happen.</Empty>;
  return (
    <Empty title="No tag matches">
      Give a part of a tag, or a glob such as <code>salt/cloud/*/created</code>.
    </Empty>
  );
}

function EventPanel({ event, onClose }: { event: CloudEvent; onClose: () => void }) {
  const run = textIn(event.data.run);
  return (
    <Panel title={event.tag} onClose={onClose}>
      <Facts
        of={{ Time: moment(timeOf(event)), Run: run && <a href={path`#/runs/${run}`}>{run}</a> }}
      />
      <pre>{JSON.stringify(event, null, 2)}</pre>
    </Panel>
  );
}

function matcherOf(filter: string): (tag: string) => boolean {
  return /[*?[]/.test(filter) ? tagMatcher(filter) : (tag) => tag.includes(filter);
}

function outcomeIn({ tag, data }: CloudEvent): string {
  return textIn(data.status) ?? tag.slice(tag.lastIndexOf('/') + 1);
}

function fieldsOf({ tag, data }: CloudEvent): string {
  return Object.entries(data)
    .filter(([key]) => !SHOWN_ELSEWHERE.includes(key))
    .filter(([key, value]) => key !== 'name' || !tag.includes(`/${asText(value)}/`))
    .map(([key, value]) => `${key}=${asText(value)}`)
    .join(' ');
}
