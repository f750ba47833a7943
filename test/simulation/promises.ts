import { foreignResourcesOf, MISSING_SIZE } from './scenario.ts';

const FINAL_EVENT =
  /^(?:salt\/cloud|cloudctl\/machine)\/(m\d+)\/(created|failed|deleted|existing|absent|cancelled)$/;

const EVENTS_OF_STATUS = {
  created: ['created'],
  existing: ['existing'],
  destroyed: ['deleted', 'absent'],
  failed: ['failed'],
  skipped: ['failed'],
  cancelled: ['cancelled'],
};

/** Each yields a sentence for every way in which the outcome of a schedule breaks it. */
const PROMISES = [
  oneMachinePerName,
  noOrphan,
  nothingForeignTouched,
  servedAddressesKept,
  oneFinalEventEach,
  finalRunTellsTheTruth,
  failuresHaveCauses,
];

export const brokenPromises = (outcome) => PROMISES.flatMap((promise) => [...promise(outcome)]);

const commandsOf = ({ acts, finalCommand }) => [
  ...acts.flatMap(({ commands }) => commands),
  finalCommand,
];
const destroysOf = (scenario) => commandsOf(scenario).filter(({ action }) => action === 'destroy');
const lostStore = ({ acts }) => acts.some(({ thenDeleteStore }) => thenDeleteStore);

/** At no time, and not only at the end. */
function* oneMachinePerName({ history, events }) {
  const ran = history.instances.filter(({ runningAt }) => runningAt !== undefined);
  for (const [index, first] of ran.entries()) {
    for (const second of ran.slice(index + 1)) {
      if (first.name === second.name && second.runningAt < (first.deletedAt ?? Infinity)) {
        yield `${first.name} has a twin: ${first.zone} and ${second.zone}.`;
      }
    }
  }
  for (const name of new Set<string>(ran.map((instance) => instance.name))) {
    const announced = events.filter(({ tag }) => tag === `salt/cloud/${name}/created`).length;
    const made = ran.filter((instance) => instance.name === name).length;
    if (announced > made) yield `${name} was made ${made} times and announced ${announced} times.`;
  }
}

/** Without the store nothing proves that a resource never served, so it is listed instead. */
function* noOrphan({ scenario, cloud, history, orphans }) {
  const neverUsed = new Set(
    history.addresses.filter(({ everInUse }) => !everInUse).map(({ id }) => id),
  );
  const unused = [
    ...cloud.addresses.filter(({ id, description }) => description && neverUsed.has(id)),
    ...cloud.disks.filter(({ users }) => !users?.length),
  ];
  for (const { id, kind, name } of unused) {
    const isListed = orphans.some(({ resource }) => resource.id === id);
    if (!lostStore(scenario) || !isListed) yield `The ${kind} ${name} is an orphan.`;
  }
}

function* nothingForeignTouched({ scenario, calls }) {
  const foreign = foreignResourcesOf(scenario);
  const wasAsked = destroysOf(scenario).some(({ releaseAddresses }) => releaseAddresses);
  const addresses = foreign.addresses.filter(({ name }) => !wasAsked || name === 'spare');
  const inUse = foreign.instances.map(({ address }) => ({ name: address }));
  const names = new Set([...foreign.instances, ...addresses, ...inUse].map(({ name }) => name));
  for (const { method, name } of calls) {
    if (method.endsWith('.delete') && names.has(name)) yield `${method} was sent for ${name}.`;
  }
}

function* servedAddressesKept({ scenario, history, cloud }) {
  const wasAsked = destroysOf(scenario).some(({ releaseAddresses }) => releaseAddresses);
  for (const { name, everInUse, deletedAt } of history.addresses) {
    if (everInUse && deletedAt && !wasAsked) yield `${name} had served a machine and was released.`;
  }
  for (const { name, networkInterfaces } of cloud.instances) {
    const wanted = scenario.machines.find((machine) => machine.name === name)?.settings.external_ip;
    const ip = networkInterfaces[0].accessConfigs?.[0].natIP;
    const holds = cloud.addresses.some((one) => one.name === wanted && one.address === ip);
    if (wanted?.endsWith('-ip') && !holds) yield `${name} does not have its address.`;
  }
}

function* oneFinalEventEach({ runs, events }) {
  for (const run of runs) {
    const own = events.filter(({ data }) => data.run === run.id);
    if (own.at(-1)?.tag !== `cloudctl/run/${run.id}/finished`) {
      yield `The last event of run ${run.id} is ${own.at(-1)?.tag}.`;
    }
    const finals = own.map(({ tag }) => FINAL_EVENT.exec(tag)).filter(Boolean);
    for (const { id, status, stepsDone } of run.machines) {
      const seen = finals.filter(([, name]) => name === id).map(([, , step]) => step);
      // A machine that the plan found in place is not announced.
      if (status === 'existing' && stepsDone.length === 0 && seen.length === 0) continue;
      if (seen.length !== 1 || !EVENTS_OF_STATUS[status]?.includes(seen[0])) {
        yield `${id} is ${status} in run ${run.id}, with the final events [${seen.join(', ')}].`;
      }
    }
  }
}

function* finalRunTellsTheTruth({ scenario, finalRun, cloud, errors }) {
  for (const error of errors) yield `A worker failed: ${error.stack}`;
  const stateOf = (name) => cloud.instances.find((instance) => instance.name === name)?.status;

  for (const { name } of scenario.machines) {
    const status = finalRun.machines.find(({ id }) => id === name)?.status ?? 'absent';
    const expected = ['created', 'existing'].includes(status) ? 'RUNNING' : undefined;
    const state = stateOf(name);
    if (state !== expected) yield `${name} was reported ${status}, and is ${state ?? 'absent'}.`;
  }

  const hasFailure = finalRun.machines.some(({ failure }) => failure);
  if (finalRun.status !== (hasFailure ? 'failed' : 'succeeded')) {
    yield `The final run is ${finalRun.status}.`;
  }
}

/** Passing faults, crashes and other runs are no excuse. */
function* failuresHaveCauses({ scenario, runs }) {
  const { quotas, outOfStock } = scenario.cloud;
  for (const run of runs) {
    for (const { id, failure } of run.machines.filter((machine) => machine.failure)) {
      const { settings, isHeld } = scenario.machines.find(({ name }) => name === id);
      const zones = [settings.location, ...(settings.fallback_locations ?? [])];
      const required = run.machines.find((other) => other.id === settings.requires?.[0]);
      const hasCause = {
        'no-capacity': quotas || zones.every((zone) => outOfStock.includes(zone)),
        'not-found': settings.size === MISSING_SIZE,
        conflict: isHeld,
        quota: quotas,
        dependency: required?.failure || required?.status === 'cancelled',
      }[failure.kind];
      if (!hasCause) yield `${id} failed in run ${run.id}: ${failure.kind}: ${failure.message}`;
    }
  }
}
