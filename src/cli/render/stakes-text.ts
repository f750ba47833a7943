import type { ActionView } from '../../app/api/plan.ts';
import { describeParts } from '../../plan/part-words.ts';

/** What the action loses and keeps. Empty for one that puts nothing at stake. */
export function describeStakes({ loses, keeps, notes }: ActionView): string[] {
  if (loses.length === 0 && keeps.length === 0) return notes;
  return [
    `Loses: ${describeParts(loses) || 'nothing'}`,
    `Keeps: ${describeParts(keeps) || 'nothing'}`,
    ...notes,
  ];
}
