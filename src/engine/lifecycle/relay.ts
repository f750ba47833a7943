/**
 * Has a run's `run` commands carried out where its playbooks are, in the process that schedules it. A
 * worker asks that process through the store, and names the command by its place in the stored order.
 * A process that takes the run over finds the open requests, and carries them out from the start.
 */
import { randomUUID } from 'node:crypto';
import { messageOf } from '../../base/errors.ts';
import { Backoff } from '../../base/time.ts';
import type { Lifecycle, ShellCommand } from '../../config/model/lifecycle.ts';
import { DeployError } from '../../ssh/error.ts';
import type { Backend, Lease, Unsubscribe } from '../../store/backend.ts';
import {
  commandAnswersOf,
  commandRequestsOf,
  type CommandAnswer,
  type CommandRequest,
} from '../../store/records/lifecycles.ts';
import { ordersOf, runLease } from '../../store/records/runs.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { FLUSH_MS, MOST_KEPT, outputAfter } from '../deploy/output.ts';
import { runOnThisHost, type CommandOptions, type CommandTarget, type Reason } from './commands.ts';
import { pingCommand } from './ping.ts';

const POLL_MS = 1000;

export interface RelayOptions {
  backend: Backend;
  runId: string;
  clouds: Clouds;
}

/** `asker` is the id of the order whose step asks. */
export type CommandPlace = Pick<CommandRequest, 'order' | 'source'> & { asker: string };

function commandsOf({ ready, beforeStop, afterReady }: Lifecycle): ShellCommand[] {
  const check = ready?.check.kind === 'salt' ? pingCommand(ready.check) : ready?.check;
  const checks = check?.kind === 'run' ? [check] : [];
  return [...checks, ...beforeStop, ...afterReady].filter(({ kind }) => kind === 'run');
}

/** Resolves or rejects as the command would here, once the scheduler has carried it out. */
export async function askScheduler(
  { backend, runId, clouds }: RelayOptions,
  { asker, ...place }: CommandPlace,
  text: string,
  { machine: { name, publicIps, privateIps }, lifecycle, reason }: CommandTarget,
  { what, seconds, signal, onOutput }: CommandOptions,
): Promise<void> {
  const { store, leases } = backend;
  const [requests, answers] = [commandRequestsOf(runId), commandAnswersOf(runId)];
  const key = `${asker}/${name}`;
  const index = commandsOf(lifecycle).findIndex((command) => command.text === text);
  const machine = { name, publicIps, privateIps };
  const request: CommandRequest = {
    id: randomUUID(),
    ...place,
    index,
    machine,
    reason,
    what,
    seconds,
  };
  const send = () => store.commit({ writes: [requests.put(key, { ...request })] });

  signal?.throwIfAborted();
  await send();
  const pauses = new Backoff({ firstMs: 20, longestMs: 500, limitMs: Infinity });
  let position = 0;
  let scheduledAt = performance.now();
  let ending: CommandAnswer['ending'];
  while (!ending) {
    await pauses.pause();
    const answer = await answers.get(store, key);
    if (answer?.id === request.id) {
      if (answer.end > position) onOutput?.(outputAfter(answer, position));
      ({ end: position, ending } = answer);
    }
    if (signal?.aborted && !request.isWithdrawn) {
      request.isWithdrawn = true;
      await send();
    }
    if ((await leases.held([runLease(runId)]))[0]) scheduledAt = performance.now();
    else if (performance.now() - scheduledAt > clouds.timeouts.retryMs) {
      const lack = `${what} needs the process that schedules the run, and none did within retry_timeout.`;
      ending ??= { failure: { reason: lack, output: '' } };
    }
  }
  await store.commit({ writes: [requests.delete(key)] });
  signal?.throwIfAborted();
  if (ending.failure) throw new DeployError(ending.failure.reason, ending.failure.output);
}

interface Job {
  id: string;
  stop: AbortController;
  done: Promise<void>;
}

/** Carries out the workers' requests, for as long as this process holds the run's lease. */
export class CommandServer {
  private readonly options: RelayOptions;
  private readonly lease: Lease;
  private readonly jobs = new Map<string, Job>();
  private isStopped = false;

  constructor(options: RelayOptions, lease: Lease) {
    this.options = options;
    this.lease = lease;
  }

  async start(): Promise<Unsubscribe> {
    const { backend, runId } = this.options;
    const requests = commandRequestsOf(runId);
    // Hints can come out of order with a reading, so each only prompts a new one.
    let looking = Promise.resolve();
    let isDue = false;
    const look = async () => {
      isDue = false;
      for (const [key, request] of await requests.all(backend.store)) this.notice(key, request);
    };
    const prompt = () => {
      if (isDue) return;
      isDue = true;
      // A store that fails is reported by the run's next commit, and the next poll tries again.
      looking = looking.then(look).catch(() => undefined);
    };
    const unwatch = await requests.watch(backend.store, prompt);
    const poll = setInterval(prompt, POLL_MS);
    prompt();
    return () => {
      unwatch();
      clearInterval(poll);
      this.isStopped = true;
      for (const { stop } of this.jobs.values()) stop.abort();
    };
  }

  /** A step that is delivered again asks anew, and its earlier command is ended first. */
  private notice(key: string, request: CommandRequest): void {
    if (this.isStopped) return;
    let job = this.jobs.get(key);
    if (job?.id !== request.id) {
      job?.stop.abort();
      const stop = new AbortController();
      const done = Promise.resolve(job?.done).then(() => this.answer(key, request, stop.signal));
      // If the store fails, the next look begins the command again.
      job = { id: request.id, stop, done: done.catch(() => this.forget(key, request.id)) };
      this.jobs.set(key, job);
    }
    if (request.isWithdrawn) job.stop.abort();
  }

  private forget(key: string, id: string): void {
    if (this.jobs.get(key)?.id === id) this.jobs.delete(key);
  }

  private async answer(key: string, request: CommandRequest, signal: AbortSignal): Promise<void> {
    const { backend, runId } = this.options;
    const answers = commandAnswersOf(runId);
    const stored = await answers.get(backend.store, key);
    const answer = stored?.id === request.id ? stored : { id: request.id, text: '', end: 0 };
    if (answer.ending) return;

    const save = () =>
      backend.store.commit({ guards: [this.lease], writes: [answers.put(key, { ...answer })] });
    let timer: NodeJS.Timeout | undefined;
    const onOutput = (text: string) => {
      answer.text = (answer.text + text).slice(-MOST_KEPT);
      answer.end += text.length;
      timer ??= setTimeout(() => {
        timer = undefined;
        save().catch(() => undefined);
      }, FLUSH_MS);
    };
    const command = await this.commandOf(request);
    try {
      await command({ signal, onOutput });
      answer.ending = {};
    } catch (error) {
      const { reason, output } =
        error instanceof DeployError
          ? error
          : new DeployError(`${request.what} was not run. ${messageOf(error)}`);
      answer.ending = { failure: { reason, output } };
    } finally {
      clearTimeout(timer);
    }
    if (!this.isStopped) await save();
  }

  private async commandOf(request: CommandRequest) {
    const { backend, runId, clouds } = this.options;
    const { sealer, configuration } = clouds;
    const { source, index, machine, what, seconds } = request;
    const order = await ordersOf(runId).get(backend.store, request.order);
    return (options: Pick<CommandOptions, 'signal' | 'onOutput'>) => {
      const { lifecycle, secrets = [] } =
        (source === 'drain'
          ? order?.drain?.settings && sealer.revealLifecycle(order.drain.settings, configuration)
          : order?.spec && sealer.reveal(order.spec, configuration)) ?? {};
      const command = lifecycle && commandsOf(lifecycle)[index];
      if (!command) throw new Error('The run holds no such command.');
      const host = {
        machine,
        reason: request.reason as Reason,
        directory: configuration.directory,
        secrets: [...secrets.map(({ value }) => value), ...configuration.listSecrets()],
      };
      return runOnThisHost(command.text, host, { ...options, what, seconds });
    };
  }
}
