import { useEffect, useMemo, useState } from 'preact/hooks';
import type { CloudEvent } from '../../client/types.ts';
import { isGlob, tagMatcher } from '../../base/glob.ts';
import { path, type RunSummaryJson } from '../api.ts';
import { titleOf } from '../runs/words.tsx';
import { textIn, timeOf } from '../session/events.ts';
import { KEPT_EVENTS } from '../session/feed.ts';
import { useObserved, useResource, useSession, useTask } from '../session/hooks.ts';
import { problemOf } from '../session/session.ts';
import { Button } from '../ui/button.tsx';
import type { Column } from '../ui/columns.ts';
import { Search } from '../ui/filters.tsx';
import { asText, clock, count, figure, moment, searchFor } from '../ui/format.ts';
import { Empty, Failure, Loading, Notice } from '../ui/notices.tsx';
import { Facts, Panel } from '../ui/panel.tsx';
import { useOpened, useParameter } from '../ui/route.ts';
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
  const [search, setSearch] = useParameter('search');
  const [frozen, setFrozen] = useState<CloudEvent[]>();
  const [openedId, setOpened] = useOpened();
  useEffect(() => task.run(() => session.readEarlierEvents()), [session]);

  const events = frozen ?? feed.recent();
  const rows = events.filter(matcherOf(search));
  // An open event stays, even once newer ones have pushed it out.
  const opened = useMemo(
    () => events.find(({ id }) => id === openedId),
    [openedId, feed.hasEarlier],
  );
  const close = () => setOpened('');
  return (
    <div class="page">
      <section class="list">
        <div class="toolbar">
          <h1>Events</h1>
          <Search label="Search events" value={search} onChange={setSearch} />
          <Button onClick={() => setFrozen(frozen ? undefined : events)}>
            {frozen ? 'Resume' : 'Pause'}
          </Button>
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
          filters={[search]}
          keyOf={({ id }) => id}
          onOpen={({ id }) => setOpened(id)}
        >
          <NoRows hasEvents={events.length > 0} isLoading={!feed.hasEarlier && !task.error} />
        </Table>
      </section>
      {opened && <EventPanel key={opened.id} event={opened} onClose={close} />}
      {openedId && !opened && feed.hasEarlier && (
        <Panel title="No such event" onClose={close}>
          <p class="muted">It is not among the newest {count(KEPT_EVENTS, 'event')}.</p>
        </Panel>
      )}
    </div>
  );
}

function NoRows({ hasEvents, isLoading }: { hasEvents: boolean; isLoading: boolean }) {
  if (isLoading) return <Loading>Reading the latest events</Loading>;
  if (!hasEvents) return <Empty title="All is quiet">Events appear here as they happen.</Empty>;
  return (
    <Empty title="No event matches">
      Try fewer words, or a glob for the tag, such as <code>salt/cloud/*/created</code>.
    </Empty>
  );
}

function EventPanel({ event, onClose }: { event: CloudEvent; onClose: () => void }) {
  const run = textIn(event.data.run);
  return (
    <Panel title={event.tag} onClose={onClose}>
      <Facts of={{ Time: moment(timeOf(event)), Run: run && <RunLink id={run} /> }} />
      <pre>{JSON.stringify(event, null, 2)}</pre>
    </Panel>
  );
}

/** A pass of the reconciler gives its events an id too, and stores no run under it. */
function RunLink({ id }: { id: string }) {
  const { value, error } = useResource<RunSummaryJson>(path`v1/runs/${id}`, {
    isFinal: () => true,
  });
  if (problemOf(error)?.status === 404) return <>None is kept for this event.</>;
  return value || error ? <a href={path`#/runs/${id}`}>{value ? titleOf(value) : id}</a> : <>…</>;
}

const wordsOf = (event: CloudEvent) =>
  [...COLUMNS.map(({ text }) => text(event)), textIn(event.data.run)].join(' ');

/** It takes words as every search does. A word that is a glob may match the whole tag instead. */
function matcherOf(search: string): (event: CloudEvent) => boolean {
  const matchers = search.split(/\s+/).map((word) => {
    const isIn = searchFor(word, wordsOf);
    if (!isGlob(word)) return isIn;
    const matchesTag = tagMatcher(word.toLowerCase());
    return (event: CloudEvent) => matchesTag(event.tag.toLowerCase()) || isIn(event);
  });
  return (event) => matchers.every((matches) => matches(event));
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
