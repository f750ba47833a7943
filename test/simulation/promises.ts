import { finalRunTellsTheTruth, oneFinalEventEach } from './run-promises.ts';
import { foreignResourcesOf, MISSING_SIZE } from './scenario.ts';
import { destroysOf, lostStore } from './story.ts';

/** Each yields a sentence for every way in which the outcome of a schedule breaks it. */
const PROMISES = [
  oneMachinePerName,
  noOrphan,
  nothingForeignTouched,
  servedAddressesKept,
  oneFinalEventEach,
  (outcome) => finalRunTellsTheTruth(outcome, (name) => stateOf(outcome, name)),
  failuresHaveCauses,
];

export const brokenPromises = (outcome) => PROMISES.flatMap((promise) => [...promise(outcome)]);

const stateOf = ({ cloud }, name) =>
  cloud.instances.find((instance) => instance.name === name)?.status.toLowerCase();

/** At no time, and not only at the end. */
export function* oneMachinePerName({ history, events }) {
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
export function* noOrphan({ scenario, cloud, history, orphans }) {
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
    const settings = scenario.machines.find((machine) => machine.name === name)?.settings ?? {};
    const [{ accessConfigs, ipv6AccessConfigs, ipv6Address }] = networkInterfaces;
    const ips = {
      external_ip: accessConfigs?.[0].natIP,
      external_ipv6: ipv6AccessConfigs?.[0].externalIpv6,
      internal_ipv6: ipv6Address,
    };
    for (const [key, ip] of Object.entries(ips)) {
      const wanted = settings[key] ?? '';
      const holds = cloud.addresses.some((one) => one.name === wanted && one.address === ip);
      if (/-ip(v6)?$/.test(wanted) && !holds) yield `${name} does not have its address.`;
    }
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
