import type { Part } from '../../client/types.ts';
import { describeParts } from '../../base/plan-words.ts';

interface Staked {
  name: string;
  loses: Part[];
  keeps: Part[];
  notes?: string[];
}

/** What each machine loses and keeps, for a question that is about to be answered. */
export function StakesList({ of }: { of: Staked[] }) {
  const staked = of.filter(({ loses, keeps }) => loses.length + keeps.length > 0);
  if (staked.length === 0) return null;
  return (
    <ul class="losses" aria-label="What is lost and kept" tabIndex={0}>
      {staked.map(({ name, loses, keeps, notes = [] }, index) => (
        <li key={index}>
          <b>{name}</b> loses {describeParts(loses) || 'nothing'}.{' '}
          <span class="muted">
            It keeps {describeParts(keeps) || 'nothing'}. {notes.join(' ')}
          </span>
        </li>
      ))}
    </ul>
  );
}
