import { first } from '../core/store.ts';
import { cloneWorker } from './clone.ts';
import { configureWorker } from './configure.ts';
import { createWorker } from './create.ts';
import { destroyWorker } from './destroy.ts';
import { ClusterError, failure } from './errors.ts';
import { findGuest, saveGuest } from './guests.ts';
import { haWorker, powerWorker } from './power.ts';
import { resizeWorker } from './resize.ts';
import { log, schedule, type TaskRun, type TaskWorker } from './tasks.ts';
import type { Job, JobOf, AgendaStep, ClusterWorld } from './world.ts';

const WORKERS: { [Kind in Job['kind']]: TaskWorker<JobOf<Kind>> } = {
  create: createWorker,
  clone: cloneWorker,
  configure: configureWorker,
  resize: resizeWorker,
  power: powerWorker,
  ha: haWorker,
  destroy: destroyWorker,
};

const workerFor = (job: Job) => WORKERS[job.kind] as TaskWorker<Job>;

/**
 * Brings the world up to `now`, by taking every step that is due at its own time. No timer drives a
 * task, so it also finishes when the process that accepted it is gone.
 */
export function advance(world: ClusterWorld, now: number): void {
  for (let due = first(world.agenda); due && due[1].at <= now; due = first(world.agenda)) {
    const [key, step] = due;
    world.agenda.delete(key);
    world.now = step.at;
    take(world, step);
  }
  world.now = now;
}

function take(world: ClusterWorld, step: AgendaStep): void {
  const { stage, upid, job, sabotage = {} } = step;
  const task = world.tasks.get(upid);
  if (!task) return;
  const worker = workerFor(job);
  const run = { ...job, upid, node: task.node };
  if (stage === 'afterwards') return worker.afterwards?.(world, run);
  if (task.exitStatus !== undefined) return;

  try {
    if (sabotage.error && !sabotage.takesEffect) throw failure(sabotage.error);
    worker[stage]?.(world, run);
  } catch (error) {
    if (!(error instanceof ClusterError)) throw error;
    worker.cleanUp?.(world, run, true);
    return close(world, run, error.message, 'ERROR: ');
  }
  if (stage !== 'end') return;

  worker.cleanUp?.(world, run, false);
  if (worker.afterwards) {
    schedule(world, {
      at: world.now + world.settings.timings.haMs,
      stage: 'afterwards',
      upid,
      job,
    });
  }
  if (sabotage.error) return close(world, run, sabotage.error, 'ERROR: ');
  if (sabotage.warnings) log(world, upid, 'WARN: the emulator was told to warn');
  close(world, run, sabotage.warnings ? `WARNINGS: ${sabotage.warnings}` : 'OK');
}

function close(world: ClusterWorld, { upid, vmid }: TaskRun, exitStatus: string, label = ''): void {
  const guest = findGuest(world, vmid);
  if (guest?.heldBy === upid) saveGuest(world, { ...guest, heldBy: undefined });
  if (exitStatus !== 'unexpected status') log(world, upid, `TASK ${label}${exitStatus}`);
  const task = world.tasks.get(upid);
  if (task) world.tasks.put(upid, { ...task, exitStatus, endedAt: world.now });
}
