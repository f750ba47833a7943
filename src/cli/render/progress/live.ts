import { createLogUpdate } from 'log-update';
import type { MachineWithId } from '../../../app/api/run.ts';
import { paintFor } from '../paint.ts';
import { say } from '../../streams.ts';
import { renderFrame } from './frame.ts';
import type { ProgressView } from './plain.ts';

const FRAME_MS = 125;

/** Redraws on a timer from `machines`, however often they change. */
export function liveView(machines: ReadonlyMap<string, MachineWithId>): ProgressView {
  const { stderr } = process;
  const startedAt = Date.now();
  const paint = paintFor(stderr);
  // A hidden cursor would stay hidden after a kill -9.
  const draw = createLogUpdate(stderr, { showCursor: true });

  const timer = setInterval(() => {
    if (machines.size === 0) return;
    const screen = { columns: stderr.columns, rows: stderr.rows, paint };
    draw(renderFrame([...machines.values()], { startedAt, now: Date.now() }, screen).join('\n'));
  }, FRAME_MS);

  return {
    changed() {},
    say(message) {
      draw.clear();
      say(message);
    },
    close() {
      clearInterval(timer);
      draw.clear();
    },
  };
}
