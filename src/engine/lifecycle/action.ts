/** Takes a machine out of service and brings it back for an action such as `-a stop`, outside any run. */
import { startStopwatch } from '../../base/clock.ts';
import { messageOf } from '../../base/errors.ts';
import { Backoff } from '../../base/time.ts';
import type { LifecycleSettings, MachineSpec } from '../../config/model/spec.ts';
import type { Machine, PowerAction } from '../../drivers/contract/driver.ts';
import { hasBalancers } from '../../plan/balancers.ts';
import type { Target } from '../../plan/plan.ts';
import type { Store } from '../../store/backend.ts';
import { machineLease } from '../../store/records/ledger.ts';
import { actionLogs } from '../../store/records/lifecycles.ts';
import { outputOf } from '../../store/records/runs.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { isInterruption, StepFailure } from '../machine/errors.ts';
import type { MachineLock } from '../machine/lock.ts';
import { readAgain } from '../machine/settle.ts';
import { LifecycleFinder, NOT_RUN, refusalFor } from './sources.ts';
import { markNotReady, type LifecycleSubject } from './subject.ts';

const REASONS = { start: 'start', stop: 'stop', reboot: 'restart' } as const;
const REBOOT_SECONDS = 600;
const LEFT_TO_MAP = 'It is not in service. The next run of its map brings it there.';

export interface ActionOptions {
  /** This is `--no-hooks`. */
  noHooks?: boolean;
  /** The machine's entry in the map of `-a ACTION -m MAP`. */
  spec?: MachineSpec;
  /** Ends a hook or a wait, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

/** The actions of one command share a reading of the maps. */
const finders = new WeakMap<Clouds, LifecycleFinder>();

function finderOf(store: Store, clouds: Clouds): LifecycleFinder {
  const finder = finders.get(clouds) ?? new LifecycleFinder(store, clouds);
  finders.set(clouds, finder);
  return finder;
}

/** Tells whether the machine is drained before an action takes it down. */
export async function isGated(
  store: Store,
  clouds: Clouds,
  request: ActionOptions & { target: Target; machine: Machine },
): Promise<boolean> {
  const settings = await findLifecycle(store, clouds, request);
  return !settings || hasGate(request.machine, settings);
}

/** Gives what the action would go by, or nothing for a machine whose hooks cannot be found. */
export async function findLifecycle(
  store: Store,
  clouds: Clouds,
  { target, machine, spec }: ActionOptions & { target: Target; machine: Machine },
): Promise<LifecycleSettings | undefined> {
  const found = await finderOf(store, clouds).find(target, machine, spec);
  return found.lack === undefined ? found.settings : undefined;
}

const hasGate = (machine: Machine, settings: Omit<LifecycleSettings, 'secrets'>): boolean =>
  settings.lifecycle !== undefined || hasBalancers(machine, settings);

/** One action on one locked machine. It loads and calls nothing for a machine with nothing to drain. */
export class ServiceChange {
  private readonly clouds: Clouds;
  private readonly action: PowerAction;
  private readonly options: ActionOptions;
  private readonly subject: LifecycleSubject;
  /** The machine has hooks that could not be found, and so perhaps a probe too. */
  private readonly isUnknown: boolean;

  private constructor(
    lock: MachineLock,
    clouds: Clouds,
    { action, machine, ...options }: ActionOptions & { action: PowerAction; machine: Machine },
    settings: LifecycleSettings | undefined,
  ) {
    const { lifecycle, loadBalancers, secrets = [] } = settings ?? {};
    this.clouds = clouds;
    this.action = action;
    this.options = options;
    this.isUnknown = settings === undefined;
    this.subject = {
      lock,
      clouds,
      machine,
      lifecycle,
      loadBalancers,
      reason: REASONS[action],
      secrets: [...secrets.map(({ value }) => value), ...clouds.configuration.listSecrets()],
      logName: machine.name,
      signal: options.signal,
    };
  }

  /** Fails if the action would take down a machine whose hooks cannot be found. */
  static async prepare(
    lock: MachineLock,
    clouds: Clouds,
    request: ActionOptions & { action: PowerAction; machine: Machine },
  ): Promise<ServiceChange> {
    const { action, machine, spec, noHooks } = request;
    const finder = finderOf(lock.backend.store, clouds);
    if (finder.isEmulatedAway(lock.target, machine, spec)) lock.report.warn(NOT_RUN);
    const found = await finder.find(lock.target, machine, spec);
    if (found.lack === undefined) return new ServiceChange(lock, clouds, request, found.settings);
    if (action !== 'start' && machine.state !== 'stopped' && !noHooks) {
      throw new StepFailure(refusalFor(machine.name, found.lack));
    }
    return new ServiceChange(lock, clouds, request, undefined);
  }

  /** `work` sends the action to the cloud. */
  async around<Result>(work: () => Promise<Result>): Promise<Result> {
    const { lock, machine } = this.subject;
    const drainsEver = this.isUnknown || hasGate(machine, this.subject);
    if (!drainsEver && !machine.notReady) return work();
    const drains = drainsEver && this.action !== 'start' && machine.state !== 'stopped';
    await this.openLog();
    try {
      if (drainsEver && this.action === 'start') await this.withhold();
      const result = await this.drainAndWork(drains, work);
      const wasOut = drains || machine.notReady !== undefined || machine.state !== 'running';
      if (this.action !== 'stop' && wasOut) await this.enter(this.subject);
      return result;
    } finally {
      // The events of a failure are published too.
      await lock.save();
    }
  }

  /** A machine that somebody else has stopped was never drained, and must not serve before it is ready. */
  private async withhold(): Promise<void> {
    const { subject } = this;
    const { machine } = subject;
    if (machine.state === 'running' || machine.notReady || this.isUnknown) return;
    await markNotReady(subject, 'drained');
    if (!hasBalancers(machine, subject)) return;
    await (await import('./balancers.ts')).leaveBalancers(subject);
  }

  private async drainAndWork<Result>(drains: boolean, work: () => Promise<Result>) {
    if (!drains) return work();
    const { lock, signal } = this.subject;
    let sinceSentMs: () => number;
    let result: Result;
    try {
      const { drain } = await import('./drain.ts');
      await drain(this.subject, { skips: this.options.noHooks ? 'all' : undefined });
      signal?.throwIfAborted();
      sinceSentMs = startStopwatch();
      result = await work();
    } catch (error) {
      const mayYetGo = error instanceof StepFailure && error.failure.kind === 'outcome-unknown';
      if (lock.report.progress.isOwedService && !mayYetGo && !isInterruption(error))
        await this.undo();
      throw error;
    }
    if (this.action === 'reboot') await this.awaitBoot(sinceSentMs);
    return result;
  }

  /** The failure that has led here is the one to report, so another is only a warning. */
  private async undo(): Promise<void> {
    try {
      await this.enter({ ...this.subject, reason: 'restore', signal: undefined });
    } catch (error) {
      if (isInterruption(error)) throw error;
      this.subject.lock.report.warn(`It stays drained until "-a start". ${messageOf(error)}`);
    }
  }

  /** A machine that has never been ready may still be owed its deploy or its playbooks. */
  private async enter(subject: LifecycleSubject): Promise<void> {
    const { lock } = subject;
    const machine = await readAgain(lock, subject.machine);
    if (this.isUnknown || machine.notReady === 'new' || machine.state !== 'running') {
      if (machine.notReady) lock.report.warn(LEFT_TO_MAP);
      return;
    }
    const { enterService } = await import('./enter.ts');
    // An action changes no membership for good, and may know only the profile's load balancers.
    await enterService({ ...subject, machine, loadBalancers: undefined });
  }

  /** A host that is told over SSH to reboot goes on for a while, and would pass its probe meanwhile. */
  private async awaitBoot(sinceSentMs: () => number): Promise<void> {
    const { lock, machine, lifecycle, signal } = this.subject;
    const { shell } = lock.driver;
    if (!shell?.bootedWithinScript || !(lifecycle?.ready ?? lifecycle?.afterReady.length)) return;
    const { runOnHost } = await import('../deploy/revisit.ts');
    const seconds = lifecycle.ready?.timeout ?? REBOOT_SECONDS;
    const pauses = new Backoff({ firstMs: 250, longestMs: 5000, limitMs: seconds * 1000 });
    do {
      signal?.throwIfAborted();
      const script = shell.bootedWithinScript(Math.floor(sinceSentMs() / 1000));
      try {
        return await runOnHost(lock, this.clouds, machine, { what: 'The uptime test', script });
      } catch (error) {
        if (!(error instanceof StepFailure)) throw error;
      }
    } while (await pauses.pause());
    const message = `It was not seen to boot again within ${seconds} s. ${LEFT_TO_MAP}`;
    throw new StepFailure({ kind: 'not-ready', message });
  }

  /** Only the latest action's output is kept for each name. */
  private async openLog(): Promise<void> {
    const { lock, machine, lifecycle } = this.subject;
    const hooks = this.action === 'start' ? [] : (lifecycle?.beforeStop ?? []);
    const later = this.action === 'stop' ? [] : (lifecycle?.afterReady ?? []);
    if (hooks.length + later.length === 0) return;
    const { store } = lock.backend;
    const earlier = await actionLogs.get(store, machine.name);
    const log = { run: lock.report.runId, lease: machineLease(lock.key), mapId: machine.mapId };
    await store.commit({
      drops: earlier ? [outputOf(earlier.run).name] : [],
      writes: [actionLogs.put(machine.name, log)],
    });
  }
}
