/** Each view is in the URL's fragment: `#/runs/ID?status=failed&sort=-machine&open=web1`. */
import { useLayoutEffect, useState } from 'preact/hooks';

export function readFragment() {
  const [pathname = '', ...query] = location.hash.slice(1).split('?');
  return { pathname, parameters: new URLSearchParams(query.join('?')) };
}

/** An empty value takes its parameter out. `push` makes a step that Back undoes. */
export function setParameters(values: Record<string, string>, how: 'push' | 'replace'): void {
  const { pathname, parameters } = readFragment();
  const before = parameters.toString();
  for (const [name, value] of Object.entries(values)) {
    if (value) parameters.set(name, value);
    else parameters.delete(name);
  }
  const query = parameters.toString();
  if (query === before) return;
  history[`${how}State`](null, '', `#${pathname || '/'}${query && `?${query}`}`);
  dispatchEvent(new HashChangeEvent('hashchange'));
}

/** Draws the component again whenever the fragment changes. */
export function useFragment() {
  const [, setHash] = useState(location.hash);
  useLayoutEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return readFragment();
}

export function useRoute() {
  const [, page, id] = useFragment().pathname.split('/');
  return { page: page || 'fleet', id };
}

type Parameter = [value: string, set: (value: string) => void];

/** A filter or an order, which outlasts a reload and can be sent to a colleague. */
export function useParameter(name: string): Parameter {
  const value = useFragment().parameters.get(name) ?? '';
  return [value, (next) => setParameters({ [name]: next }, 'replace')];
}

/** The key of the row whose panel is open, or the empty text. Back undoes a change of it. */
export function useOpened(): Parameter {
  const key = useFragment().parameters.get('open') ?? '';
  return [key, (open) => setParameters({ open }, 'push')];
}
