import { useResource, useSession } from '../session/hooks.ts';
import { CodeBox } from '../ui/code-box.tsx';
import { Failure, Notice } from '../ui/notices.tsx';
import { EMPTY_DRAFT, hasMap, type Draft, type DraftOption } from './draft.ts';

const OPTIONS: Record<DraftOption, { title: string; effect: string }> = {
  update: { title: 'Update', effect: 'Correct drift in place, or by a stop and a start' },
  replace: { title: 'Replace', effect: 'Rebuild machines that cannot be updated' },
  prune: { title: 'Prune', effect: 'Destroy machines that have left the map' },
  teardown: { title: 'Tear down', effect: 'Destroy every machine that the map lists' },
  release_addresses: { title: 'Release addresses', effect: 'Give up their static addresses too' },
};

const EXAMPLE = '# cloudctl-map: shop\nPROFILE:\n  - web1\n  - web2';

const fileNameOf = (file: string) => file.split('/').at(-1);

interface MapFormProps {
  draft: Draft;
  onChange: (draft: Draft) => void;
  onSubmit: () => void;
}

export function MapForm({ draft, onChange, onSubmit }: MapFormProps) {
  const session = useSession();
  const denial = session.denial('Pasting a map, or running one,');
  const { value, error, reload } = useResource<{ maps: { name: string; file: string }[] }>(
    'v1/maps',
  );
  // A link may name a map without its extension.
  const named = value?.maps.find(({ name }) => name === draft.held);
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
          value={fileNameOf(named?.file ?? draft.held)}
          onChange={({ currentTarget }) =>
            onChange({ ...EMPTY_DRAFT, text: draft.text, held: currentTarget.value })
          }
        >
          <option value="">{denial ? 'Pick a map' : 'A pasted map'}</option>
          {value?.maps.map(({ file }) => (
            // The value keeps the file's extension, since two files can share a name.
            <option key={file} value={fileNameOf(file)}>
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
      {!denial && <Options draft={draft} onChange={onChange} />}
      <button class="primary" disabled={!isReady}>
        Show plan
      </button>
    </form>
  );
}

/** A teardown goes with none of the options that change a map's machines. */
function Options({ draft, onChange }: Omit<MapFormProps, 'onSubmit'>) {
  const session = useSession();
  const denial = draft.held
    ? undefined
    : session.denial('With a pasted map, each of these', 'admin');
  const checkbox = (option: DraftOption, isOff = false) => (
    <label key={option} class="option">
      <input
        type="checkbox"
        checked={draft[option] && !isOff}
        disabled={isOff}
        onChange={({ currentTarget }) => onChange({ ...draft, [option]: currentTarget.checked })}
      />
      <b>{OPTIONS[option].title}</b> <span class="muted">{OPTIONS[option].effect}</span>
    </label>
  );
  const isFixed = draft.teardown || denial !== undefined;
  return (
    <>
      {(['update', 'replace', 'prune'] as const).map((option) => checkbox(option, isFixed))}
      {denial && <p class="muted">{denial}</p>}
      {checkbox('teardown')}
      {draft.teardown && checkbox('release_addresses')}
    </>
  );
}
