import type { CallOutcome } from '../../app/functions/functions.ts';
import { EXIT } from '../exit.ts';
import { sayError, sayWarning } from '../streams.ts';

/** Says what went wrong with a call about `subject`, and gives the value for the result. */
export function tellOutcome(subject: string, outcome: CallOutcome): unknown {
  for (const warning of outcome.warnings) sayWarning(`${subject}: ${warning}`);
  if ('result' in outcome) return outcome.result;
  sayError(`${subject}: ${outcome.failure.message}`);
  return { Error: outcome.failure.message };
}

export function statusOf(outcomes: CallOutcome[]): number {
  const isDone = outcomes.every((outcome) => 'result' in outcome && outcome.result !== false);
  return isDone ? EXIT.done : EXIT.failed;
}
