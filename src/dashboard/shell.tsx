import { useEffect, useMemo } from 'preact/hooks';
import type { Daemon } from './api.ts';
import { EventsPage } from './events/page.tsx';
import { Fleet } from './fleet/fleet.ts';
import { FleetPage } from './fleet/page.tsx';
import { PlanPage } from './plan/page.tsx';
import { RunList } from './runs/list.tsx';
import { RunPage } from './runs/page.tsx';
import { useObserved, useResource, useSession } from './session/hooks.ts';
import { Shortcuts } from './shortcuts.tsx';
import { Empty, Notice } from './ui/notices.tsx';
import { useRoute } from './ui/route.ts';
import { Status } from './ui/status.tsx';

const PAGES = new Map([
  ['fleet', 'Fleet'],
  ['runs', 'Runs'],
  ['events', 'Events'],
  ['plan', 'Plan'],
]);

export function Shell() {
  const session = useSession();
  const fleet = useMemo(() => new Fleet(session), [session]);
  const { page, id } = useRoute();
  useEffect(() => {
    document.title = `${PAGES.get(page) ?? 'Not found'} · cloudctl`;
  }, [page]);

  return (
    <>
      <Header page={page} />
      <main>
        {page === 'fleet' && <FleetPage fleet={fleet} />}
        {page === 'runs' && (id ? <RunPage key={id} id={id} /> : <RunList />)}
        {page === 'events' && <EventsPage />}
        {/* It stays mounted, so that a look at another page does not lose a pasted map. */}
        <PlanPage isShown={page === 'plan'} />
        {!PAGES.has(page) && <Empty title="No such page">Choose one above.</Empty>}
      </main>
    </>
  );
}

function Header({ page }: { page: string }) {
  const session = useSession();
  const { state } = useObserved(session.feed);
  const { name, role, maps } = session.caller;
  const daemon = useResource<Daemon>('v1/daemon', { everyMs: 60_000 });
  return (
    <header>
      <div class="bar">
        <span class="brand">
          <img src="dashboard/icon.svg" alt="" /> cloudctl
        </span>
        <nav aria-label="Pages">
          {[...PAGES].map(([key, title]) => (
            <a key={key} href={`#/${key}`} aria-current={key === page ? 'page' : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <span role="status" aria-label="Connection">
          <Status value={state} />
        </span>
        <span class="muted wide-only">
          {[name, role, maps?.join(' ')].filter(Boolean).join(' · ')}
        </span>
        <Shortcuts pages={[...PAGES.keys()]} />
        <button class="plain" onClick={() => session.end()}>
          Sign out
        </button>
      </div>
      {daemon.value?.emulated && (
        <Notice tone="busy">
          <b>Emulation.</b> This daemon uses the emulator, and touches no real machine.
        </Notice>
      )}
      {state === 'reconnecting' && (
        <Notice tone="warn">The daemon does not answer. What you see may be out of date.</Notice>
      )}
      {daemon.value?.configuration === 'stale' && (
        <Notice tone="warn">
          An edit of the daemon's files has errors, which its log gives. It uses the last good ones.
        </Notice>
      )}
    </header>
  );
}
