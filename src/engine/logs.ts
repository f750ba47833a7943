import type { Backend } from '../backends/backend.ts';
import { outputAfter } from './deploying/output.ts';
import { storyOf } from './history.ts';
import { hasEnded } from './run.ts';
import { outputOf } from './store/runs.ts';

/** Part of what a machine printed while it was deployed. These fields are public. */
export interface LogPage {
  run: string;
  text: string;
  /** The position after `text`, from which to read on. */
  next: number;
  /** Nothing more will be added. */
  finished: boolean;
}

export interface LogQuery {
  /** By default the newest run that has deployed the machine, or may yet. */
  run?: string;
  from?: number;
}

/** Undefined if no kept run has any output of the machine or is still to deal with it. */
export async function readLog(
  backend: Backend,
  name: string,
  { run: wanted, from = 0 }: LogQuery,
): Promise<LogPage | undefined> {
  // The story is read first: a machine that it shows as ended has written all its output.
  const story = await storyOf(backend, name);
  for (const { run, machine } of story.toReversed()) {
    if (machine.goal !== 'create' || (wanted !== undefined && run.id !== wanted)) continue;
    const finished = hasEnded(machine) || run.abandoned;
    const output = await outputOf(run.id).get(backend.store, machine.id);
    if (!output && finished && wanted === undefined) continue;
    const text = output ? outputAfter(output, from) : '';
    return { run: run.id, text, next: output?.end ?? 0, finished };
  }
  return undefined;
}
