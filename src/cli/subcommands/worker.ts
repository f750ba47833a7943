import { once } from 'node:events';
import type { Engine } from '../../engine/engine.ts';
import { FleetMember, type FleetObserver } from '../../engine/fleet-member.ts';
import type { Run } from '../../engine/run.ts';
import { newCommand, parseArguments } from '../arguments.ts';
import { reportDiagnostics } from '../diagnostics.ts';
import { badInput, describeError, EXIT } from '../exit.ts';
import { catchInterrupt } from '../interrupts.ts';
import { countsOf } from '../progress/wording.ts';
import { addSettingFlags, type SettingFlags } from '../settings.ts';
import { say, sayError } from '../streams.ts';

/** A lasting fault is met on every round, which is each second. */
const REPEAT_ERROR_MS = 60_000;

export async function main(args: string[]): Promise<number> {
  const command = newCommand('cloudctl worker').description(
    'Take the tasks of every run from Redis, and finish runs whose command has died.',
  );
  const { flags } = parseArguments<SettingFlags>(addSettingFlags(command), args);

  const { readWorkspace, withEngine } = await import('../workspace.ts');
  const workspace = readWorkspace(flags);
  reportDiagnostics(workspace.configuration.diagnostics('providers'));
  if (!workspace.storage.redis) {
    throw badInput(
      'A worker takes its tasks from Redis. Name the server with --redis, CLOUDCTL_REDIS_URL ' +
        'or redis_url in the main file.',
    );
  }
  await withEngine(workspace, work);
  return EXIT.done;
}

async function work(engine: Engine): Promise<void> {
  const interrupted = once(catchInterrupt(), 'abort');
  const log = new WorkerLog();
  const member = new FleetMember(engine, log);
  await member.start();
  say('The worker is ready.');

  await interrupted;
  say('Stopping once the tasks in hand have ended. Interrupt again to leave at once.');
  await member.stop();
  log.close();
}

class WorkerLog implements FleetObserver {
  /** Errors that were logged lately, without the figures that change from one round to the next. */
  readonly #recent = new Set<string>();
  #isClosed = false;

  tookOver(runId: string): void {
    say(`Took over run ${runId}, whose process is gone.`);
  }

  finished({ id, status, machines }: Run): void {
    say(`Run ${id} ended as ${status}: ${countsOf(machines) || 'no machines'}.`);
  }

  failed(error: unknown, runId?: string): void {
    const message = describeError(error);
    const gist = message.replaceAll(/\d+/g, '');
    if (this.#isClosed || this.#recent.has(gist)) return;
    this.#recent.add(gist);
    setTimeout(() => this.#recent.delete(gist), REPEAT_ERROR_MS).unref();
    sayError(runId ? `Run ${runId}: ${message}` : message);
  }

  /** A run that was taken over fails here when the backend closes, and passes to another worker. */
  close(): void {
    this.#isClosed = true;
  }
}
