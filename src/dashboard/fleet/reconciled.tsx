import type { ReconciledMap } from '../../client/types.ts';
import { path } from '../api.ts';
import { useResource, useSession, useTask } from '../session/hooks.ts';
import { ReadFailure } from '../session/read-failure.tsx';
import { Button } from '../ui/button.tsx';
import { clock, count, moment, someOf } from '../ui/format.ts';
import { Failure } from '../ui/notices.tsx';
import { Status } from '../ui/status.tsx';

/** The maps that the daemon keeps true. With none, it takes no room. */
export function ReconciledMaps() {
  const session = useSession();
  const task = useTask();
  const { value, error, reload } = useResource<{ maps: ReconciledMap[] }>('v1/reconcile', {
    on: ({ tag }) => /^cloudctl\/(reconcile|run)\/|\/(drift(ed|_cleared)|(not_)?ready)$/.test(tag),
    everyMs: 10_000,
  });
  if (!value) return <ReadFailure error={error} onRetry={reload} />;
  if (value.maps.length === 0) return null;

  // The list scrolls, and a map that fails must not be out of sight.
  const maps = [...value.maps].sort((a, b) => Number(!a.error) - Number(!b.error));
  const toggle = ({ name, paused }: ReconciledMap) =>
    task.run(async () => {
      await session.post(path`v1/reconcile/${name}/${paused ? 'resume' : 'pause'}`);
      reload();
    });
  return (
    <>
      <ul class="strip" aria-label="Reconciled maps">
        {maps.map((map) => (
          <li key={map.name}>
            <span title={map.declared_by ? `Declared by ${map.declared_by}` : undefined}>
              <span class="muted">{map.tearing_down ? 'Tearing down' : 'Reconciling'}</span>{' '}
              <b>{map.name}</b>
            </span>
            <Status value={map.paused ? 'paused' : map.state} />
            <span class="muted remark">{remarkOn(map)}</span>
            {map.last_run && <a href={`#/runs/${map.last_run}`}>Last run</a>}
            {!session.denial('Pausing') && (
              <Button class="plain" onClick={() => toggle(map)}>
                {map.paused ? 'Resume' : 'Pause'}
              </Button>
            )}
          </li>
        ))}
      </ul>
      <Failure error={task.error} />
      <ReadFailure error={error} onRetry={reload} />
    </>
  );
}

function remarkOn(map: ReconciledMap): string {
  const { last_checked_at, drifted, stopped, unowned, spared, failures, error } = map;
  const remarks = [last_checked_at ? `Checked at ${clock(last_checked_at)}` : 'Not checked yet'];
  if (error) remarks.push(error);
  if (drifted.length > 0) remarks.push(`Drifted: ${someOf(drifted, 5)}`);
  if (map.rolling.length > 0) remarks.push(`Rolling: ${someOf(map.rolling, 5)}`);
  if (map.awaiting_window.length > 0) {
    const opening = map.window_opens_at ? ` of ${moment(map.window_opens_at)}` : '';
    remarks.push(`Waiting for the window${opening}: ${someOf(map.awaiting_window, 5)}`);
  }
  if (map.not_ready.length > 0) remarks.push(`Not ready: ${someOf(map.not_ready, 5)}`);
  if (map.healing.length > 0) remarks.push(`Being healed: ${someOf(map.healing, 5)}`);
  if (stopped.length > 0) remarks.push(`Left stopped: ${someOf(stopped, 5)}`);
  if (unowned.length > 0) remarks.push(`Left alone until adopted: ${someOf(unowned, 5)}`);
  if (spared.length > 0)
    remarks.push(`Not destroyed, since they may be another map's: ${someOf(spared, 5)}`);
  if (failures > 0) remarks.push(`${count(failures, 'failure')} in a row`);
  return remarks.join(' · ');
}
