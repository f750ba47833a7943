import { useEffect, useState } from 'preact/hooks';
import { Modal } from './ui/modal.tsx';
import { Facts } from './ui/panel.tsx';

const KEYS = {
  'g f, g r, g e, g p': 'Fleet, Runs, Events, Plan',
  '/': 'Search. Enter goes on to the rows',
  '↑ ↓, Home, End': 'Move among the rows',
  Enter: 'Open a row',
  Escape: 'Close its details, or leave a field',
  'Ctrl+Enter': 'Show the plan of the map',
  '?': 'This list',
};

/** The keys that work on every page, and the button that lists them. */
export function Shortcuts({ pages }: { pages: string[] }) {
  const [isListed, setListed] = useState(false);
  useEffect(() => listen(pages, () => setListed(true)), []);
  return (
    <>
      <button class="plain wide-only" onClick={() => setListed(true)}>
        Keys
      </button>
      {isListed && (
        <Modal title="Keys" onClose={() => setListed(false)}>
          <Facts of={KEYS} />
          <div class="actions">
            <button>Close</button>
          </div>
        </Modal>
      )}
    </>
  );
}

function listen(pages: string[], onHelp: () => void): () => void {
  let previous = '';
  const onKey = (event: KeyboardEvent) => {
    const { key, target, ctrlKey, metaKey, altKey } = event;
    if (ctrlKey || metaKey || altKey || !(target instanceof HTMLElement)) return;
    if (target.matches('[type=search], textarea, select')) {
      if (key === 'Escape') target.blur();
      return;
    }
    if (key === '?') onHelp();
    if (key === '/') {
      event.preventDefault();
      const search = document.querySelector<HTMLInputElement>('[type=search]');
      search?.focus();
      search?.select();
    }
    const page = pages.find((name) => name[0] === key);
    if (previous === 'g' && page) location.hash = `#/${page}`;
    previous = key;
  };
  addEventListener('keydown', onKey);
  return () => removeEventListener('keydown', onKey);
}
