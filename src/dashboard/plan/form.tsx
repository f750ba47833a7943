import type { PlanOption } from '../api.ts';
import { useResource, useSession } from '../session/hooks.ts';
import { CodeBox } from '../ui/code-box.tsx';
import { Failure, Notice } from '../ui/notices.tsx';
import { EMPTY_DRAFT, hasMap, type Draft } from './draft.ts';

const MODIFICATIONS: { option: PlanOption; title: string; effect: string }[] = [
  { option: 'update', title: 'Update', effect: 'Correct drift in place, or by a stop and a start' },
  { option: 'replace', title: 'Replace', effect: 'Rebuild machines that cannot be updated' },
  { option: 'prune', title: 'Prune', effect: 'Destroy machines that have left the map' },
];

const EXAMPLE = '# cloudctl-map: shop\nPROFILE:\n  - web1\n  - web2';

interface MapFormProps {
  draft: Draft;
  onChange: (draft: Draft) => void;
  onSubmit: () => void;
}

export function MapForm({ draft, onChange, onSubmit }: MapFormProps) {
  const session = useSession();
  const denial = session.denial('Pasting a map, or running one,');
  const modificationDenial = draft.held
    ? undefined
    : session.denial('With a pasted map, each of these', 'admin');
  const { value, error, reload } = useResource<{ maps: { name: string; file: string }[] }>(
    'v1/maps',
  );
  const isReady = hasMap(draft);
  const submit = (event: Event) => {
    event.preventDefault();
    if (isReady) onSubmit();
  };

  return (
    <form
      class="map-form"
      onSubmit={submit}
      onKeyDown={(event) =>
        event.key === 'Enter' && (event.ctrlKey || event.metaKey) && submit(event)
      }
    >
      <div class="toolbar">
        <h1>Plan</h1>
        <select
          class="push"
          aria-label="Source"
          value={draft.held}
          onChange={({ currentTarget }) =>
            onChange({ ...EMPTY_DRAFT, text: draft.text, held: currentTarget.value })
          }
        >
          <option value="">{denial ? 'Pick a map' : 'A pasted map'}</option>
          {value?.maps.map(({ file }) => (
            // The value keeps the file's extension, since two files can share a name.
            <option key={file} value={file.split('/').at(-1)}>
              {file}
            </option>
          ))}
        </select>
      </div>
      <Failure error={error} onRetry={reload} />
      {draft.run && !isReady && (
        <Notice tone="warn">
          The daemon does not keep a posted map, and this tab did not send that of run {draft.run}.
          Paste it again.
        </Notice>
      )}
      {denial && <p class="muted">{denial}</p>}
      {!denial && !draft.held && (
        <CodeBox
          label="Map"
          placeholder={EXAMPLE}
          value={draft.text}
          onChange={(text) => onChange({ ...draft, text })}
        />
      )}
      {!denial &&
        MODIFICATIONS.map(({ option, title, effect }) => (
          <label key={option} class="option">
            <input
              type="checkbox"
              checked={draft[option]}
              disabled={modificationDenial !== undefined}
              onChange={({ currentTarget }) =>
                onChange({ ...draft, [option]: currentTarget.checked })
              }
            />
            <b>{title}</b> <span class="muted">{effect}</span>
          </label>
        ))}
      {!denial && modificationDenial && <p class="muted">{modificationDenial}</p>}
      <button class="primary" disabled={!isReady}>
        Show plan
      </button>
    </form>
  );
}
