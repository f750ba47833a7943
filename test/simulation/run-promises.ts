/** Promises about runs and their events, which hold on every cloud. */
const FINAL_EVENT =
  /^(?:salt\/cloud|cloudctl\/machine)\/(m\d+)\/(created|failed|deleted|destroyed|existing|absent|cancelled)$/;

const EVENTS_OF_STATUS = {
  created: ['created'],
  existing: ['existing'],
  destroyed: ['deleted', 'destroyed', 'absent'],
  failed: ['failed'],
  skipped: ['failed'],
  cancelled: ['cancelled'],
};

export function* oneFinalEventEach({ runs, events }) {
  for (const run of runs) {
    const own = events.filter(({ data }) => data.run === run.id);
    if (own.at(-1)?.tag !== `cloudctl/run/${run.id}/finished`) {
      yield `The last event of run ${run.id} is ${own.at(-1)?.tag}.`;
    }
    const finals = own.map(({ tag }) => FINAL_EVENT.exec(tag)).filter(Boolean);
    for (const { id, goal, status, stepsDone, isGone, replaced } of run.machines) {
      const seen = finals.filter(([, name]) => name === id).map(([, , step]) => step);
      const hadPredecessor = replaced || (goal === 'create' && isGone);
      if (hadPredecessor && /^(deleted|destroyed)$/.test(seen[0])) seen.shift();
      // A machine that the plan found in place is not announced.
      if (status === 'existing' && stepsDone.length === 0 && seen.length === 0) continue;
      if (seen.length !== 1 || !EVENTS_OF_STATUS[status]?.includes(seen[0])) {
        yield `${id} is ${status} in run ${run.id}, with the final events [${seen.join(', ')}].`;
      }
    }
  }
}

/** `stateOf` gives the cloud's word for a machine, or undefined if there is none. */
export function* finalRunTellsTheTruth({ scenario, finalRun, errors }, stateOf) {
  for (const error of errors) yield `A worker failed: ${error.stack}`;

  for (const { name } of scenario.machines) {
    const status = finalRun.machines.find(({ id }) => id === name)?.status ?? 'absent';
    const expected = ['created', 'existing'].includes(status) ? 'running' : undefined;
    const state = stateOf(name, status);
    if (state !== expected) yield `${name} was reported ${status}, and is ${state ?? 'absent'}.`;
  }

  const hasFailure = finalRun.machines.some(({ failure }) => failure);
  if (finalRun.status !== (hasFailure ? 'failed' : 'succeeded')) {
    yield `The final run is ${finalRun.status}.`;
  }
}
