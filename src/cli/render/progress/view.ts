import type { RunMachine } from '../../../store/records/run-state.ts';

/** Shows a run on standard error while it goes on. */
export interface ProgressView {
  /** Called on the engine's hot path: it only takes note, and the writing happens later. */
  changed(machine: RunMachine, before: RunMachine | undefined): void;
  /** A message that stays on the screen. */
  say(message: string): void;
  close(): void;
}
