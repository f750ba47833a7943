/** The page, and its filters, are in the URL's fragment: `#/runs/ID?status=failed`. */
import { useEffect, useState } from 'preact/hooks';

function readFragment() {
  const [pathname = '', query] = location.hash.slice(1).split('?');
  return { pathname, searchParams: new URLSearchParams(query) };
}

/** Returns the function that draws the component again. Following a link does that too. */
function useFragment(): () => void {
  const [, setHash] = useState(location.hash);
  const follow = () => setHash(location.hash);
  useEffect(() => {
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return follow;
}

export function useRoute() {
  useFragment();
  const [, page, id] = readFragment().pathname.split('/');
  return { page: page || 'fleet', id };
}

/** A filter that outlasts a reload or a step back, and can be sent to a colleague. */
export function useParameter(name: string): [string, (value: string) => void] {
  const follow = useFragment();
  function set(value: string) {
    const { pathname, searchParams } = readFragment();
    if (value) searchParams.set(name, value);
    else searchParams.delete(name);
    const query = searchParams.size > 0 ? `?${searchParams.toString()}` : '';
    history.replaceState(null, '', `#${pathname}${query}`);
    follow();
  }
  return [readFragment().searchParams.get(name) ?? '', set];
}
