import { RETRY_DELAY_MS, succeeds, taskId } from '../../src/store/tasks.ts';

/** One process's view of the task queues of a memory world. */
export function memoryQueues(world, { holder, call, onClose }) {
  /** A job is waiting unless it has a `claim` or is `resting`. */
  function queueOf(runId) {
    if (!world.queues.has(runId)) world.queues.set(runId, { jobs: new Map(), wakers: new Set() });
    return world.queues.get(runId);
  }

  function wakeConsumers({ wakers }) {
    for (const wake of wakers) wake();
  }

  function add(queue, tasks) {
    for (const task of tasks) {
      if (!queue.jobs.has(taskId(task))) queue.jobs.set(taskId(task), { task: { ...task } });
    }
    wakeConsumers(queue);
  }

  function claimWaiting({ jobs }) {
    const waiting = [...jobs.values()].filter((job) => !job.claim && !job.resting);
    if (waiting.length > 0) world.heardAt.set(holder, Date.now());
    return waiting.map((job) => (job.claim = { holder, job }));
  }

  function settle(queue, claim, succeeded) {
    const { job } = claim;
    if (job.claim !== claim || queue.jobs.get(taskId(job.task)) !== job) return;
    if (succeeded) {
      queue.jobs.delete(taskId(job.task));
      return;
    }
    job.claim = undefined;
    job.resting = true;
    setTimeout(() => {
      job.resting = false;
      wakeConsumers(queue);
    }, RETRY_DELAY_MS);
  }

  function consume(queue, handler) {
    const inHand = new Set();
    let taking = true;
    let takeIsDue = false;

    async function run(claim) {
      const task = { ...claim.job.task };
      const succeeded = await succeeds(handler, task);
      await call('queue.settle', [task], () => settle(queue, claim, succeeded)).catch(() => {});
    }

    async function take() {
      let claims = [];
      await call('queue.take', [], () => {
        takeIsDue = false;
        if (taking) claims = claimWaiting(queue);
      }).catch(() => (takeIsDue = false));
      await Promise.all(claims.map(run));
    }

    function wake() {
      if (takeIsDue) return;
      takeIsDue = true;
      const work = take().then(() => inHand.delete(work));
      inHand.add(work);
    }

    function stopTaking() {
      taking = false;
      queue.wakers.delete(wake);
    }

    queue.wakers.add(wake);
    onClose.add(stopTaking);
    wake();
    return {
      async close() {
        stopTaking();
        await Promise.all(inHand);
      },
    };
  }

  function open(runId) {
    const queue = queueOf(runId);
    const consumers = [];
    return {
      add: (tasks) => call('queue.add', [tasks], () => add(queue, tasks)),
      consume: (handler) =>
        call('queue.consume', [], () => {
          consumers.push(consume(queue, handler));
          return consumers.at(-1);
        }),
      remove: () => call('queue.remove', [], () => queue.jobs.clear()),
      async close() {
        for (const consumer of consumers) void consumer.close();
      },
    };
  }

  /** Takes back the tasks of silent processes, and offers whatever is waiting. */
  function patrol() {
    for (const queue of world.queues.values()) {
      const jobs = [...queue.jobs.values()];
      for (const job of jobs) {
        if (job.claim && !world.isAlive(job.claim.holder)) job.claim = undefined;
      }
      if (jobs.some((job) => !job.claim && !job.resting)) wakeConsumers(queue);
    }
  }

  return { open, patrol };
}
