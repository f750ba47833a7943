import { Button } from './button.tsx';
import { figure } from './format.ts';
import { byUrgency, Status, toneOf } from './status.tsx';

interface Control {
  label: string;
  value: string;
  onChange: (value: string) => void;
}

/** Enter and the down arrow go on to the rows. */
export function Search({ label, value, onChange }: Control) {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      spellcheck={false}
      value={value}
      onInput={({ currentTarget }) => onChange(currentTarget.value)}
      onKeyDown={({ key, currentTarget }) => {
        if (key !== 'Enter' && key !== 'ArrowDown') return;
        currentTarget.closest('.page')?.querySelector<HTMLElement>('[role=grid]')?.focus();
      }}
    />
  );
}

/** The empty value stands for all. */
export function Choice({ label, value, onChange, among }: Control & { among: Set<string> }) {
  const options = [...new Set([...among, value])].filter(Boolean).sort();
  return (
    <select
      aria-label={label}
      value={value}
      onChange={({ currentTarget }) => onChange(currentTarget.value)}
    >
      <option value="">Any {label.toLowerCase()}</option>
      {options.map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  );
}

/** How many rows have each status. A press shows only those, and a second one all again. */
export function Tally({ label, value, onChange, among }: Control & { among: string[] }) {
  return (
    <div class="tally" role="group" aria-label={label}>
      {tallyOf(among, value).map(([status, number]) => (
        <Button
          key={status}
          aria-pressed={status === value}
          onClick={() => onChange(status === value ? '' : status)}
        >
          <Status value={status} /> <b>{figure(number)}</b>
        </Button>
      ))}
    </div>
  );
}

/** A tally as one bar. */
export function Shares({ among }: { among: string[] }) {
  return (
    <div class="shares" aria-hidden>
      {tallyOf(among).map(([status, number]) => (
        <span
          key={status}
          class={toneOf(status)}
          data-status={status}
          style={{ flexGrow: number }}
        />
      ))}
    </div>
  );
}

/** `chosen` is counted even if no row has it, so that it can be taken back. */
function tallyOf(statuses: string[], chosen = ''): [string, number][] {
  const counts = new Map(chosen ? [[chosen, 0]] : []);
  for (const status of statuses) counts.set(status, (counts.get(status) ?? 0) + 1);
  return [...counts].sort(([a], [b]) => byUrgency(a, b));
}
