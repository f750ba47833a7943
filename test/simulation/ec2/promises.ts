/** These promises go by the emulator's true state and history, which no lag hides. */
import { finalRunTellsTheTruth, oneFinalEventEach } from '../run-promises.ts';
import { destroysOf, lostStore } from '../story.ts';
import { isUnfinished, isWayBack } from './fleet.ts';
import { MISSING_SIZE, ZONES } from './scenario.ts';

/** Each yields a sentence for every way in which the outcome of a schedule breaks it. */
const PROMISES = [
  oneInstancePerName,
  nothingLeaks,
  nothingForeignTouched,
  whatServedIsKept,
  machinesAreWhole,
  oneFinalEventEach,
  (outcome) => finalRunTellsTheTruth(outcome, (name) => stateOf(outcome, name)),
  failuresHaveCauses,
];

export const brokenPromises = (outcome) => PROMISES.flatMap((promise) => [...promise(outcome)]);

const isTheirs = ({ tags }) => tags.owner === 'them';
const eventsOf = (history, kind, what) =>
  history.filter((event) => event.kind === kind && event.what === what);
const releases = (scenario) => destroysOf(scenario).some((one) => one.releaseAddresses);

function stateOf({ cloud }, name) {
  const instance = cloud.instances.find((one) => one.name === name);
  return instance && (isUnfinished(instance) ? 'half made' : instance.state);
}

/** At no time, and not only at the end. A stopped instance may be a way back, under another name. */
export function* oneInstancePerName({ history, events, cloud }) {
  const living = new Map();
  for (const event of history.filter(({ kind }) => kind === 'instances')) {
    const { id, what, tags } = event;
    living.delete(id);
    if (what === 'shutting-down' || what === 'terminated') continue;
    const makesRoom = (other) => other.what === 'stopped' && 'cloudctl-successor' in tags;
    const twin = [...living.values()].find((one) => one.tags.Name === tags.Name && !makesRoom(one));
    if (twin && tags.Name && what === 'pending')
      yield `${tags.Name} has a twin: ${twin.id} and ${id}.`;
    living.set(id, event);
  }
  for (const [name, namesakes] of groupBy(cloud.instances, (one) => one.name)) {
    if (name && namesakes.length > 1) yield `${name} is left with a twin.`;
  }
  for (const [name, launches] of groupBy(eventsOf(history, 'instances', 'created'), nameIn)) {
    const announced = events.filter(({ tag }) => tag === `salt/cloud/${name}/created`).length;
    const made = launches.length;
    if (announced > made) yield `${name} was made ${made} times and announced ${announced} times.`;
  }
}

const nameIn = ({ tags }) => tags.Name;

function groupBy(things, keyOf) {
  const groups = new Map();
  for (const thing of things)
    groups.set(keyOf(thing), [...(groups.get(keyOf(thing)) ?? []), thing]);
  return groups;
}

/**
 * Without the store nothing proves that an address never served, so it is listed instead. So is what
 * a spot request has launched by itself.
 */
export function* nothingLeaks({ scenario, cloud, history, orphans, strays }) {
  const served = new Set(eventsOf(history, 'addresses', 'attached').map(({ id }) => id));
  const isListed = ({ id }) => orphans.some(({ resource }) => resource.id === id);
  const addresses = cloud.addresses.filter((one) => !(lostStore(scenario) && isListed(one)));
  for (const [name, namesakes] of groupBy(addresses, (one) => one.name)) {
    const isUnused = (one) => !isTheirs(one) && !served.has(one.id);
    if (namesakes.length > 1) yield `An address leaked: there are several named ${name}.`;
    else if (namesakes.some(isUnused)) yield `An address leaked: ${name} never served.`;
  }

  const volumes = cloud.volumes.filter((one) => !isTheirs(one));
  for (const { id, tags } of volumes.filter(({ attachment }) => !attachment)) {
    if (tags.fate !== 'stays') yield `A volume leaked: ${id} of ${tags['cloudctl-machine']}.`;
  }
  const kept = volumes.filter(({ tags }) => tags.fate === 'stays');
  for (const [name, own] of groupBy(kept, ({ tags }) => tags['cloudctl-machine'])) {
    if (own.length > 1) yield `A volume leaked: ${name} has ${own.length} in place of one.`;
  }

  for (const one of cloud.interfaces) {
    if (!one.attachment && !isTheirs(one)) yield `An interface leaked: ${one.id}.`;
  }
  const isReported = ({ id }) => lostStore(scenario) && strays.some((text) => text.includes(id));
  for (const one of cloud.instances.filter((instance) => !isReported(instance))) {
    if (!one.name || isWayBack(one)) yield `An instance leaked: ${one.name ?? one.id}.`;
  }
  for (const { id, state } of cloud.spotRequests) {
    if (state === 'open') yield `A spot request leaked: ${id}.`;
  }
}

/** A free address that the map names is the map's to release, if a destroy asks for that. */
export function* nothingForeignTouched({ scenario, history }) {
  const isFree = (name) =>
    scenario.machines.some((one) => one.theirs?.address === 'free' && one.addresses.includes(name));
  for (const { kind, what, id, tags } of history.filter(isTheirs)) {
    const isHarm = ['deleted', 'shutting-down', 'stopping'].includes(what);
    const isTaken = kind === 'addresses' && what === 'detached' && !isFree(tags.Name);
    const isAsked = isFree(tags.Name) && releases(scenario);
    if ((isHarm && !isAsked) || isTaken) yield `A stranger's ${tags.Name ?? id} was ${what}.`;
  }
}

/** A machine has served once it has been announced. */
function* whatServedIsKept({ scenario, history, events }) {
  const announced = new Set(
    events
      .filter(({ tag }) => /^salt\/cloud\/.*\/created$/.test(tag))
      .map(({ data }) => data.instance_id),
  );
  const used = new Set(eventsOf(history, 'addresses', 'attached').map(({ id }) => id));
  for (const { id, tags } of releases(scenario) ? [] : eventsOf(history, 'addresses', 'deleted')) {
    if (used.has(id)) yield `${tags.Name} had served a machine and was released.`;
  }
  const served = history.filter(({ kind, holder }) => kind === 'volumes' && announced.has(holder));
  for (const { id, tags } of eventsOf(history, 'volumes', 'deleted')) {
    if (tags.fate === 'stays' && served.some((one) => one.id === id)) {
      yield `The kept volume of ${tags['cloudctl-machine']} was deleted.`;
    }
  }
  if (destroysOf(scenario).length > 0) return;
  for (const { id, tags } of eventsOf(history, 'instances', 'shutting-down')) {
    if (announced.has(id)) yield `${tags.Name} was terminated unasked.`;
  }
}

/** A create that was interrupted between two of its calls has made the rest of them too. */
function* machinesAreWhole({ scenario, cloud }) {
  for (const { name, settings, addresses } of scenario.machines) {
    const instance = cloud.instances.find((one) => one.name === name);
    if (!instance || isUnfinished(instance)) continue;
    const isAttached = ({ attachment }) => attachment?.instanceId === instance.id;
    for (const wanted of addresses) {
      const holds = cloud.addresses.some(
        (one) => one.name === wanted && one.instanceId === instance.id,
      );
      if (!holds) yield `${name} does not have its address ${wanted}.`;
    }
    for (const { device, tags } of settings.volumes ?? []) {
      const volume = cloud.volumes.find(
        (one) => isAttached(one) && one.attachment.device === device,
      );
      const goes = volume?.attachment.deleteOnTermination;
      if (goes !== (tags?.fate === 'goes') || volume.tags.fate !== tags?.fate) {
        yield `${name} does not have ${device} as its files ask.`;
      }
    }
    for (const { DeviceIndex, SourceDestCheck = true } of settings.network_interfaces ?? []) {
      const found = cloud.interfaces.find(
        (one) => isAttached(one) && one.attachment.deviceIndex === DeviceIndex,
      );
      if (found?.sourceDestCheck !== SourceDestCheck) {
        yield `${name} does not have eth${DeviceIndex} as its files ask.`;
      }
    }
  }
}

/** Each unanswered allocation is waited out for a minute, so three in a row use up `retry_timeout`. */
function hasRunOfLostAllocations(calls, addresses) {
  const own = calls.filter(
    ({ method, name }) => method === 'AllocateAddress' && addresses.includes(name),
  );
  const sends = groupBy(own, ({ parameters }) => JSON.stringify(parameters));
  return [...sends.values()].some(
    (same) => same.filter(({ code }) => code !== 'RequestLimitExceeded').length >= 3,
  );
}

/** A destroy must leave a machine that its plan did not list, because no run had yet asked for it. */
function wasOvertaken(run, { message }, { runs, deeds }) {
  const { beganAt } = deeds.find(({ runId }) => runId === run.id) ?? {};
  const cameBetween = ({ action, createdAt }) =>
    action === 'create' && beganAt <= createdAt && createdAt <= run.createdAt;
  const isRefusal = run.action === 'destroy' && message.startsWith('Someone has created it since');
  return isRefusal && runs.some(cameBetween);
}

/** Passing faults, lag, crashes and other runs are no excuse. */
function* failuresHaveCauses({ scenario, runs, deeds, calls }) {
  const { quotas, outOfStock, outOfStockLate, faultRates } = scenario.cloud;
  const hasQuota = Object.keys(quotas).length > 0;
  const isFull = (zone) => outOfStock.includes(zone) || outOfStockLate.includes(zone);
  for (const run of runs) {
    for (const { id, failure } of run.machines.filter((machine) => machine.failure)) {
      const { settings, theirs, addresses } = scenario.machines.find(({ name }) => name === id);
      const zones = [settings, ...(settings.fallback_locations ?? [])].map(
        (one) => one.availability_zone,
      );
      // EC2's own choice of zone may be a full one, and a kept volume ties a machine to its zone.
      const isShort = !zones[0] ? ZONES.some(isFull) : zones.every(isFull);
      const diedLate = faultRates.lateFailure > 0 && /as it started/.test(failure.message);
      const required = run.machines.find((other) => other.id === settings.requires?.[0]);
      const hasCause = {
        // A failure has the kind of the last zone's, and an earlier zone may have met the quota.
        'no-capacity': isShort || faultRates.lateFailure > 0 || (hasQuota && zones.some(isFull)),
        'not-found': settings.size === MISSING_SIZE,
        conflict: theirs.address === 'held' || wasOvertaken(run, failure, { runs, deeds }),
        quota: hasQuota,
        'outcome-unknown': hasRunOfLostAllocations(calls, addresses),
        dependency: required?.failure || required?.status === 'cancelled',
      }[failure.kind];
      if (!hasCause && !diedLate) {
        yield `${id} failed in run ${run.id}: ${failure.kind}: ${failure.message}`;
      }
    }
  }
}
