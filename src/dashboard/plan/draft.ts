/** What the plan's form holds. The URL has all of it but a pasted map, which may hold secrets. */
import { useLayoutEffect, useState } from 'preact/hooks';
import type { PlanOption } from '../api.ts';
import { keepPastedMap, pastedMap } from '../session/pasted-maps.ts';
import { setParameters, useFragment } from '../ui/route.ts';

export type DraftOption = PlanOption | 'teardown' | 'release_addresses';

export interface Draft extends Record<DraftOption, boolean> {
  /** The name of one of the daemon's maps, which beats `text`. */
  held: string;
  text: string;
  /** The id of the run whose map this is, until the form is changed. */
  run: string;
}

export const EMPTY_DRAFT: Draft = {
  held: '',
  text: '',
  run: '',
  update: false,
  replace: false,
  prune: false,
  teardown: false,
  release_addresses: false,
};

export const hasMap = ({ held, text }: Draft): boolean => held !== '' || text.trim() !== '';

export function requestOf(draft: Draft): object {
  const { held, text, teardown, update, replace, prune, release_addresses } = draft;
  const options = teardown ? { action: 'destroy', release_addresses } : { update, replace, prune };
  const chosen = Object.entries(options).filter(([, isChosen]) => isChosen);
  return { ...(held ? { map_name: held } : { map: text }), ...Object.fromEntries(chosen) };
}

function parametersOf({ held, run, ...rest }: Draft): Record<string, string> {
  const chosen = Object.entries(rest).filter(([, value]) => value === true);
  return { run, map: held, with: chosen.map(([option]) => option).join(' ') };
}

function draftIn(parameters: URLSearchParams): Draft {
  const held = parameters.get('map') ?? '';
  const run = parameters.get('run') ?? '';
  const draft = { ...EMPTY_DRAFT, held, run, text: pastedMap(held ? '' : run) };
  const chosen = parameters.get('with')?.split(' ') ?? [];
  const options = chosen.filter((name) => draft[name as DraftOption] === false);
  return { ...draft, ...Object.fromEntries(options.map((option) => [option, true])) };
}

/** Calls `onArrival` when a link or a reload, and not the user, has filled the form in. */
export function useDraft(onArrival: (draft: Draft) => void) {
  const { pathname, parameters } = useFragment();
  const isShown = pathname.split('/')[1] === 'plan';
  const [draft, setDraft] = useState<Draft>();

  function change(next: Draft) {
    const own = { ...next, run: '' };
    setDraft(own);
    setParameters(parametersOf(own), 'replace');
    keepPastedMap(own.text);
  }

  const linked = draftIn(parameters);
  const link = JSON.stringify(parametersOf(linked));
  useLayoutEffect(() => {
    if (!isShown || (draft && link === JSON.stringify(parametersOf(draft)))) return;
    // The bare link in the header leads back to the form as it was left.
    if (draft && parameters.size === 0) return setParameters(parametersOf(draft), 'replace');
    setDraft(linked);
    onArrival(linked);
  }, [isShown, link]);

  return [draft ?? linked, change] as const;
}
