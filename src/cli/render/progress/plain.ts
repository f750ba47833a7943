import { say } from '../../streams.ts';
import type { ProgressView } from './view.ts';
import { stepOf } from './wording.ts';

const BATCH_MS = 50;

/** One line for each step of each machine, for logs and pipes. */
export function plainView(): ProgressView {
  let lines: string[] = [];
  const flush = (): void => {
    if (lines.length > 0) say(lines.join('\n'));
    lines = [];
  };
  const timer = setInterval(flush, BATCH_MS);

  return {
    changed(machine, before) {
      if (machine.status === 'waiting' && machine.activity === undefined) return;
      const step = stepOf(machine);
      if (!before || step !== stepOf(before)) lines.push(`${machine.id}: ${step}`);
    },
    say(message) {
      lines.push(message);
      flush();
    },
    close() {
      clearInterval(timer);
      flush();
    },
  };
}
