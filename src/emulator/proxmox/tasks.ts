import { sortable } from '../core/store.ts';
import { demand, holds, userOf } from './access.ts';
import { invalid } from './errors.ts';
import { checkUnlocked, guestAt, saveGuest } from './guests.ts';
import type {
  ClusterCall,
  ClusterGuest,
  Job,
  AgendaStep,
  ClusterTask,
  ClusterWorld,
} from './world.ts';

/** A job as its worker sees it. */
export type TaskRun<J extends Job = Job> = J & { upid: string; node: string };

/** The stages of one kind of job. An `ApiError` from `begin` or `end` is the task's exit status. */
export interface TaskWorker<J extends Job> {
  begin?(world: ClusterWorld, run: TaskRun<J>): void;
  halfway?(world: ClusterWorld, run: TaskRun<J>): void;
  end?(world: ClusterWorld, run: TaskRun<J>): void;
  /** Runs however the task ended. */
  cleanUp?(world: ClusterWorld, run: TaskRun<J>, failed: boolean): void;
  /** Runs `haMs` after a good end. */
  afterwards?(world: ClusterWorld, run: TaskRun<J>): void;
}

export type Starter = Pick<ClusterCall, 'node' | 'caller' | 'sabotage'>;

const PAGE = 50;

const hex = (value: number) => value.toString(16).toUpperCase().padStart(8, '0');
const seconds = (ms: number) => Math.floor(ms / 1000);
const processStart = (pid: number) => pid * 7;

export function schedule(world: ClusterWorld, step: AgendaStep): void {
  world.agenda.put(`${sortable(step.at)}/${sortable(world.count('steps', 1))}`, step);
}

/** Returns the UPID. */
export function startTask(world: ClusterWorld, call: Starter, type: string, job: Job): string {
  const { node, caller: user, sabotage } = call;
  const { workerMs, createMs, taskMs } = world.settings.timings;
  const id = String(job.kind === 'clone' ? job.source : job.vmid);
  const pid = 4096 + world.count('tasks', 1);
  const fields = [node, hex(pid), hex(processStart(pid)), hex(seconds(world.now)), type, id, user];
  const upid = `UPID:${fields.join(':')}:`;
  world.tasks.put(upid, { upid, node, pid, type, id, user, startedAt: world.now, log: [] });

  const at = world.now + workerMs;
  const durationMs = job.kind === 'create' || job.kind === 'clone' ? createMs : taskMs;
  schedule(world, { at, stage: 'begin', upid, job });
  if (job.kind === 'clone')
    schedule(world, { at: at + durationMs / 2, stage: 'halfway', upid, job });
  schedule(world, { at: at + durationMs, stage: 'end', upid, job, sabotage });
  return upid;
}

export function log(world: ClusterWorld, upid: string, line: string): void {
  const task = world.tasks.get(upid);
  if (task) world.tasks.put(upid, { ...task, log: [...task.log, line] });
}

/** Takes the guest's lock file until the task ends. */
export function hold(world: ClusterWorld, run: TaskRun): ClusterGuest {
  const guest = guestAt(world, run);
  checkUnlocked(guest);
  const held = { ...guest, heldBy: run.upid };
  saveGuest(world, held);
  return held;
}

const isOwn = ({ caller }: ClusterCall, { user }: ClusterTask) =>
  user === caller || userOf(user) === caller;

function readableTask(world: ClusterWorld, call: ClusterCall): ClusterTask {
  const { upid = '' } = call.path;
  if (!/^UPID(:[^:]*){7}:$/.test(upid)) throw invalid({ upid: 'unable to parse worker upid' });
  const task = world.tasks.get(upid);
  if (task?.node !== call.node) throw invalid({ upid: 'no such task' });
  if (!isOwn(call, task)) demand(world, call, `/nodes/${call.node}`, 'Sys.Audit');
  return task;
}

function describe({ upid, node, pid, type, id, user, startedAt }: ClusterTask) {
  const [, tokenid] = user.split('!');
  const starttime = seconds(startedAt);
  return {
    upid,
    node,
    pid,
    pstart: processStart(pid),
    starttime,
    type,
    id,
    user: userOf(user),
    tokenid,
  };
}

export function taskStatus(world: ClusterWorld, call: ClusterCall) {
  const task = readableTask(world, call);
  const status = task.exitStatus === undefined ? 'running' : 'stopped';
  return { ...describe(task), status, exitstatus: task.exitStatus };
}

function page<T>(items: T[], { parameters }: ClusterCall): T[] {
  const start = Number(parameters.start ?? 0);
  return items.slice(start, start + (Number(parameters.limit ?? PAGE) || Infinity));
}

export function taskLog(world: ClusterWorld, call: ClusterCall) {
  const { log: lines } = readableTask(world, call);
  const shown = lines.length > 0 ? lines : ['no content'];
  return page(
    shown.map((t, index) => ({ n: index + 1, t })),
    call,
  );
}

/** Lists the newest first. Unless `source` says otherwise, running tasks are left out. */
export function listTasks(world: ClusterWorld, call: ClusterCall) {
  const {
    source = 'archive',
    typefilter,
    userfilter = '',
    vmid,
    since,
    until,
    errors,
  } = call.parameters;
  const seesAll = holds(world, call.caller, `/nodes/${call.node}`, 'Sys.Audit');
  const matches = (task: ClusterTask) =>
    (seesAll || isOwn(call, task)) &&
    source !== (task.exitStatus === undefined ? 'archive' : 'active') &&
    task.type === (typefilter ?? task.type) &&
    task.id === (vmid ?? task.id) &&
    task.user.includes(userfilter) &&
    seconds(task.startedAt) >= Number(since ?? 0) &&
    seconds(task.startedAt) <= Number(until ?? Infinity) &&
    (errors !== '1' || (task.exitStatus ?? 'OK') !== 'OK');

  const tasks = Array.from(
    world.tasks.scan({ prefix: `UPID:${call.node}:`, reverse: true }),
    ([, task]) => task,
  );
  return page(tasks.filter(matches), call).map((task) => ({
    ...describe(task),
    status: task.exitStatus ?? 'RUNNING',
    endtime: task.endedAt === undefined ? undefined : seconds(task.endedAt),
  }));
}
