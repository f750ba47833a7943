/** What the plan's form holds. The URL has all of it but a pasted map, which may hold secrets. */
import { useEffect, useState } from 'preact/hooks';
import type { PlanOption } from '../api.ts';
import { setParameters, useFragment } from '../ui/route.ts';

export interface Draft extends Record<PlanOption, boolean> {
  /** The name of one of the daemon's maps, which beats `text`. */
  held: string;
  text: string;
}

export const EMPTY_DRAFT: Draft = {
  held: '',
  text: '',
  update: false,
  replace: false,
  prune: false,
};

const TEXT_KEY = 'cloudctl-map';

export function requestOf({ held, text, ...modifications }: Draft): object {
  const chosen = Object.entries(modifications).filter(([, isChosen]) => isChosen);
  return { ...(held ? { map_name: held } : { map: text }), ...Object.fromEntries(chosen) };
}

function parametersOf({ held, text: _, ...options }: Draft): Record<string, string> {
  const chosen = Object.entries(options).filter(([, isChosen]) => isChosen);
  return { map: held, with: chosen.map(([option]) => option).join(' ') };
}

function draftIn(parameters: URLSearchParams, text: string): Draft {
  const draft = { ...EMPTY_DRAFT, text, held: parameters.get('map') ?? '' };
  const chosen = parameters.get('with')?.split(' ') ?? [];
  const options = chosen.filter((name) => draft[name as PlanOption] === false);
  return { ...draft, ...Object.fromEntries(options.map((option) => [option, true])) };
}

/** Calls `onArrival` when a link or a reload, and not the form, has chosen a map of the daemon. */
export function useDraft(isShown: boolean, onArrival: (draft: Draft) => void) {
  const { parameters } = useFragment();
  const [draft, setDraft] = useState({
    ...EMPTY_DRAFT,
    text: sessionStorage.getItem(TEXT_KEY) ?? '',
  });

  function change(next: Draft) {
    setDraft(next);
    setParameters(parametersOf(next), 'replace');
    sessionStorage.setItem(TEXT_KEY, next.text);
  }

  const linked = draftIn(parameters, draft.text);
  const isDifferent = JSON.stringify(parametersOf(linked)) !== JSON.stringify(parametersOf(draft));
  useEffect(() => {
    if (!isShown || !isDifferent) return;
    // The bare link in the header leads back to the form as it was left.
    if (parameters.size === 0) return change(draft);
    change(linked);
    if (linked.held) onArrival(linked);
  }, [isShown, isDifferent]);

  return [draft, change] as const;
}
