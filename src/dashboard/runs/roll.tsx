import type { RunMachine } from '../../client/types.ts';
import type { RunSummaryJson } from '../api.ts';
import { count, figure, someOf } from '../ui/format.ts';
import { Status } from '../ui/status.tsx';
import { hasEnded, type RunRow } from './live-run.ts';
import { outcomeOf } from './words.tsx';

const MOST_AT_WORK = 20;

const hasBegun = ({ roll_phase, started_at }: RunMachine) =>
  roll_phase !== null && roll_phase !== 'untouched' && started_at !== null;

/**
 * Numbers a roll's batches from 1, by the key of the machine. A roll gives out each place as it
 * comes free, so a batch is the machines that began before any of them had ended.
 */
export function batchesOf(machines: RunRow[]): Map<string, number> {
  const timeOf = (time: string | null) => (time ? Date.parse(time) : Infinity);
  const begun = machines.filter(hasBegun);
  const batches = new Map<string, number>();
  let batch = 0;
  let firstEnd = -Infinity;
  for (const machine of begun.sort((a, b) => timeOf(a.started_at) - timeOf(b.started_at))) {
    if (timeOf(machine.started_at) >= firstEnd) {
      batch += 1;
      firstEnd = Infinity;
    }
    firstEnd = Math.min(firstEnd, timeOf(machine.finished_at));
    batches.set(machine.key, batch);
  }
  return batches;
}

/** It is empty for a machine that the run has neither probed nor brought into service. */
export function readinessOf({ ready_at, roll_phase, error }: RunMachine): string {
  if (ready_at) return 'ready';
  if (error?.kind === 'not-ready') return 'not ready';
  return roll_phase === 'unready' ? 'waiting' : '';
}

interface RollProps {
  run: RunSummaryJson;
  machines: RunRow[];
  batches: Map<string, number>;
}

/** How far a roll has come, and what each machine that is out of service waits for. */
export function Roll({ run: { budget, canary, finished_at }, machines, batches }: RollProps) {
  const rolled = machines.filter(({ roll_phase }) => roll_phase);
  if (rolled.length === 0) return null;
  const done = rolled.filter(({ roll_phase }) => roll_phase === 'done').length;
  const atWork = rolled.filter((machine) => hasBegun(machine) && !hasEnded(machine));
  const last = new Set(batches.values()).size;
  const remarks = [
    `${figure(done)} of ${count(rolled.length, 'machine')} done`,
    last > 0 && (finished_at ? `${figure(last)} batch${last > 1 ? 'es' : ''}` : `batch ${last}`),
    budget !== null && `at most ${figure(budget)} out of service at once`,
    canary && `the canary leaves ${someOf(canary.left, 5)} for a later run`,
  ];
  return (
    <ul class="strip" aria-label="Roll">
      <li>
        <b>Roll</b> <span class="muted remark">{remarks.filter(Boolean).join(' · ')}</span>
      </li>
      {atWork.slice(0, MOST_AT_WORK).map((machine) => (
        <li key={machine.key}>
          {machine.key} <Status value={outcomeOf(machine)} />
          <span class="muted remark">{machine.activity}</span>
        </li>
      ))}
      {atWork.length > MOST_AT_WORK && (
        <li class="muted">And {count(atWork.length - MOST_AT_WORK, 'more machine')}.</li>
      )}
    </ul>
  );
}
