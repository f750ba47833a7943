import { machinesOf, type RunObserver, type RunView } from '../../app/api/run.ts';
import { sleep } from '../../base/time.ts';
import { cancelRun, getRun } from '../../client/runs.ts';
import type { StartedRun } from '../service.ts';
import type { RemoteDaemon } from './daemon.ts';

const SHORTEST_PAUSE_MS = 150;
const LONGEST_PAUSE_MS = 5000;
/** A run of thousands of machines is costly to send, so the pause grows with the last read. */
const PAUSE_PER_READ = 3;

export class RemoteRun implements StartedRun {
  readonly id: string;
  private readonly daemon: RemoteDaemon;
  private readonly accepted: RunView;

  constructor(daemon: RemoteDaemon, accepted: RunView) {
    this.id = accepted.id;
    this.daemon = daemon;
    this.accepted = accepted;
  }

  async finish({ onMachine, onPlaybook }: RunObserver): Promise<RunView> {
    const { connection, explain } = this.daemon;
    let run = this.accepted;
    let readMs = 0;
    for (;;) {
      for (const machine of machinesOf(run)) onMachine?.(machine);
      for (const playbook of run.playbooks) onPlaybook?.(playbook);
      if (run.finished_at !== null) return run;
      await sleep(Math.min(SHORTEST_PAUSE_MS + PAUSE_PER_READ * readMs, LONGEST_PAUSE_MS));
      const before = performance.now();
      run = await getRun(connection, this.id).catch(explain);
      readMs = performance.now() - before;
    }
  }

  async cancel(): Promise<void> {
    const { connection, explain } = this.daemon;
    await cancelRun(connection, this.id).catch(explain);
  }
}
