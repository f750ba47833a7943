/** Puts every method of a plugin behind its guard. */
import { z } from 'zod';
import type { Dialect } from '../../config/model/dialect.ts';
import type { BalancerDriver } from '../contract/balancers.ts';
import type { DriftDriver } from '../contract/drift.ts';
import type { Driver, DriverDefinition, ShellDriver } from '../contract/driver.ts';
import type { DriverHost } from '../contract/host.ts';
import type { QuotaDriver } from '../contract/quotas.ts';
import type { ResourceDriver } from '../contract/resources.ts';
import { DriverError } from '../contract/errors.ts';
import type { PackagedDriver } from '../index.ts';
import type { WayBackDriver } from '../contract/way-back.ts';
import { guardAddressing } from './addressing.ts';
import type { Guard } from './guard.ts';
import { guardOffering, type Opened } from './offering.ts';
import { IGNORED, PLAIN, type EveryFieldOf } from './shapes/conform.ts';
import { DRIVER } from './shapes/members.ts';

export function guardDefinition(
  guard: Guard,
  plugin: PackagedDriver,
  dialect: Dialect,
): DriverDefinition {
  const opened: Opened = new WeakMap();

  return {
    dialect,
    hasNoCloud: plugin.hasNoCloud,
    // It is internal: the emulator serves only the built-in drivers.
    prepareEmulation: undefined,
    keyFilesOf: (provider) =>
      guard.compute('keyFilesOf', guard.answers.names, () => plugin.keyFilesOf?.(provider) ?? []),
    offering: plugin.offering && (() => guardOffering(guard, plugin, opened)),

    async open(provider, host) {
      if (host.rehearsal !== undefined && !plugin.handlesRehearsal) {
        const message = `The package "${guard.name}" has no emulator, so an emulation cannot use it.`;
        throw new DriverError('invalid', message, { definite: true });
      }
      const own = guard.forHost(host);
      const open = () => plugin.open(provider, guardHost(own, host));
      const original = await own.read('open', z.custom<Driver>(), open);
      own.accept('open', DRIVER, original);
      const driver = guardDriver(own, original);
      opened.set(driver, { original, guard: own });
      return driver;
    },
  } satisfies DriverDefinition & EveryFieldOf<DriverDefinition>;
}

/** Nothing but plain data gets into the store, and nothing that the host runs can hang. */
function guardHost(guard: Guard, host: DriverHost): DriverHost {
  const { records } = host;
  const plain = <T>(what: string, value: T): T => guard.accept(what, PLAIN, value) as T;
  return {
    ...guard.watchdog.watch(host),
    once: (key, load) => host.once(key, async () => plain(`host.once("${key}")`, await load())),
    saw:
      host.saw &&
      (async (one, fields) =>
        host.saw?.(guard.accept('host.saw', guard.answers.machine, one), fields)),
    records: records && {
      ...records,
      put: async (name, value) => records.put(name, plain('host.records.put', value)),
    },
  };
}

function guardDriver(guard: Guard, driver: Driver): Driver {
  const { access, listing, machine, machineFor, names, outcome, parts, reuse, texts } =
    guard.answers;
  const { deploys, drift, wayBack, balancers, shell, resources, quotas } = driver;
  const machines = z.array(machine);
  const hostKeys = names.optional();

  return {
    replayWindowMs: driver.replayWindowMs,
    lateArrivalMs: driver.lateArrivalMs,
    readLagMs: driver.readLagMs,
    isGone:
      driver.isGone && ((one) => guard.read('isGone', z.boolean(), () => driver.isGone?.(one))),
    identifyAccount:
      driver.identifyAccount &&
      (async () => {
        const account = await guard.read('identifyAccount', z.string().min(1), () =>
          driver.identifyAccount?.(),
        );
        return `${guard.name}:${account}`;
      }),
    list: (options) => guard.read('list', listing, () => driver.list(options)),
    find: (ref, options) =>
      guard.read('find', machineFor(ref).optional(), () => driver.find(ref, options)),
    check: (spec, location) => guard.read('check', texts, () => driver.check(spec, location)),
    create: (request, write) =>
      guard.write('create', machineFor(request.spec).optional(), write, (lent) =>
        driver.create(request, lent),
      ),
    destroy: (ref, write) =>
      guard.write('destroy', IGNORED, write, (lent) => driver.destroy(ref, lent)),
    power: (ref, action, write) =>
      guard.write('power', IGNORED, write, (lent) => driver.power(ref, action, lent)),
    outcomeOf: (target, intent) =>
      guard.read('outcomeOf', outcome, () => driver.outcomeOf(target, intent), 'operation'),
    namesakesOf:
      driver.namesakesOf &&
      ((one) => guard.read('namesakesOf', machines, () => driver.namesakesOf?.(one))),
    detail:
      driver.detail &&
      ((some) => guard.read('detail', machines.length(some.length), () => driver.detail?.(some))),
    partsOf: driver.partsOf && ((one) => guard.read('partsOf', parts, () => driver.partsOf?.(one))),
    checkDestroy:
      driver.checkDestroy &&
      ((one) => guard.read('checkDestroy', IGNORED, () => driver.checkDestroy?.(one))),
    checkStop:
      driver.checkStop &&
      ((one) => guard.read('checkStop', IGNORED, () => driver.checkStop?.(one))),
    consoleOf:
      driver.consoleOf &&
      ((one) => guard.read('consoleOf', z.string(), () => driver.consoleOf?.(one))),
    keptDisksAtRisk:
      driver.keptDisksAtRisk &&
      ((one, spec) =>
        guard.read('keptDisksAtRisk', z.array(z.string()), () =>
          driver.keptDisksAtRisk?.(one, spec),
        )),
    reuseOf:
      driver.reuseOf &&
      ((spec, ignored) => guard.read('reuseOf', reuse, () => driver.reuseOf?.(spec, ignored))),
    imagesOf:
      driver.imagesOf &&
      ((spec, keys) =>
        guard.read('imagesOf', z.record(z.string(), z.string()), () =>
          driver.imagesOf?.(spec, keys),
        )),
    markVolumes:
      driver.markVolumes &&
      ((one, write) =>
        guard.write('markVolumes', IGNORED, write, (lent) => driver.markVolumes?.(one, lent))),
    setMarks:
      driver.setMarks &&
      ((one, changes, write) =>
        guard.write('setMarks', IGNORED, write, (lent) => driver.setMarks?.(one, changes, lent))),
    checkAccess:
      driver.checkAccess &&
      ((...args) => guard.read('checkAccess', access, () => driver.checkAccess?.(...args))),
    deploys: {
      markDeployed: (one, deployment, write) =>
        guard.write('markDeployed', IGNORED, write, (lent) =>
          deploys.markDeployed(one, deployment, lent),
        ),
      hostKeysOf: (one) => guard.read('hostKeysOf', hostKeys, () => deploys.hostKeysOf(one)),
      loginWarnings:
        deploys.loginWarnings &&
        ((spec) => guard.read('loginWarnings', texts, () => deploys.loginWarnings?.(spec))),
    },
    drift: drift && guardDrift(guard, drift),
    wayBack: wayBack && guardWayBack(guard, wayBack),
    balancers: balancers && guardBalancers(guard, balancers),
    addressing: driver.addressing && guardAddressing(guard, driver.addressing),
    shell: shell && guardShell(guard, shell),
    // It is internal: only the built-in drivers succeed one of salt-cloud's.
    saltStyle: undefined,
    resources: resources && guardResources(guard, resources),
    quotas: quotas && guardQuotas(guard, quotas),
  } satisfies Driver & EveryFieldOf<Driver>;
}

function guardDrift(guard: Guard, drift: DriftDriver): DriftDriver {
  const { differences, replacement, texts } = guard.answers;
  const obstacle = texts.element.optional();
  const hardware = z.record(z.string(), z.string().nullable());
  return {
    compare: (pairing) => guard.read('compare', differences, () => drift.compare(pairing)),
    update: (request, write) =>
      guard.write('update', IGNORED, write, (lent) => drift.update(request, lent)),
    shutDown:
      drift.shutDown &&
      ((machine, write) =>
        guard.write('shutDown', IGNORED, write, (lent) => drift.shutDown?.(machine, lent))),
    hardwareOf:
      drift.hardwareOf &&
      ((pairing, fields) =>
        guard.read('hardwareOf', hardware, () => drift.hardwareOf?.(pairing, fields))),
    restoreHardware:
      drift.restoreHardware &&
      ((machine, values, write) =>
        guard.write('restoreHardware', IGNORED, write, (lent) =>
          drift.restoreHardware?.(machine, values, lent),
        )),
    obstacleToUpdate:
      drift.obstacleToUpdate &&
      ((pairing, fields) =>
        guard.read('obstacleToUpdate', obstacle, () => drift.obstacleToUpdate?.(pairing, fields))),
    adopt: (pairing, write) =>
      guard.write('adopt', IGNORED, write, (lent) => drift.adopt(pairing, lent)),
    replacementOf: (pairing) =>
      guard.read('replacementOf', replacement, () => drift.replacementOf(pairing)),
    wasPreempted:
      drift.wasPreempted &&
      ((machine) => guard.read('wasPreempted', z.boolean(), () => drift.wasPreempted?.(machine))),
  } satisfies DriftDriver & EveryFieldOf<DriftDriver>;
}

function guardWayBack(guard: Guard, wayBack: WayBackDriver): WayBackDriver {
  const { kept, predecessor } = guard.answers;
  const respecified = z.object({ settings: PLAIN });
  return {
    describe: (machine, succession) =>
      guard.read('wayBack.describe', predecessor, () => wayBack.describe(machine, succession)),
    setAside: (machine, write, some) =>
      guard.write('setAside', IGNORED, write, (lent) => wayBack.setAside(machine, lent, some)),
    successorOf: (spec, some) => ({
      ...spec,
      ...guard.compute('successorOf', respecified, () => wayBack.successorOf(spec, some)),
    }),
    inherit:
      wayBack.inherit &&
      ((spec, description) => ({
        ...spec,
        ...guard.compute('inherit', respecified, () => wayBack.inherit?.(spec, description)),
      })),
    putBack: (request, write) =>
      guard.write('putBack', IGNORED, write, (lent) => wayBack.putBack(request, lent)),
    reinstate:
      wayBack.reinstate &&
      ((machine, write) =>
        guard.write('reinstate', IGNORED, write, (lent) => wayBack.reinstate?.(machine, lent))),
    listKept: () => guard.read('listKept', kept, () => wayBack.listKept()),
    discard: (one, write) =>
      guard.write('discard', IGNORED, write, (lent) => wayBack.discard(one, lent)),
    markFinished: (machine, write) =>
      guard.write('markFinished', IGNORED, write, (lent) => wayBack.markFinished(machine, lent)),
  } satisfies WayBackDriver & EveryFieldOf<WayBackDriver>;
}

function guardBalancers(guard: Guard, balancers: BalancerDriver): BalancerDriver {
  const { names: ids } = guard.answers;
  const seconds = z.number().nonnegative();
  return {
    resolve: (names, location, spec) =>
      guard.read('balancers.resolve', ids, () => balancers.resolve(names, location, spec)),
    membershipsOf: (machine) =>
      guard.read('membershipsOf', ids, () => balancers.membershipsOf(machine)),
    join: (machine, id, write) =>
      guard.write('join', IGNORED, write, (lent) => balancers.join(machine, id, lent)),
    leave: (machine, id, write) =>
      guard.write('leave', IGNORED, write, (lent) => balancers.leave(machine, id, lent)),
    drainSecondsOf:
      balancers.drainSecondsOf &&
      ((some, location) =>
        guard.read('drainSecondsOf', seconds, () => balancers.drainSecondsOf?.(some, location))),
  } satisfies BalancerDriver & EveryFieldOf<BalancerDriver>;
}

function guardShell(guard: Guard, shell: ShellDriver): ShellDriver {
  return {
    howToForget: shell.howToForget,
    rebootScript: shell.rebootScript,
    bootedWithinScript:
      shell.bootedWithinScript &&
      ((seconds) =>
        guard.compute('bootedWithinScript', z.string(), () => shell.bootedWithinScript?.(seconds))),
    teardownOf: (machine, options) =>
      guard.compute('teardownOf', guard.answers.teardown, () => shell.teardownOf(machine, options)),
  };
}

function guardResources(guard: Guard, resources: ResourceDriver): ResourceDriver {
  const { resource, resourceListing, resourceRef, volume } = guard.answers;
  const maybe = resource.optional();
  const [held, refs, volumes] = [z.array(resource), z.array(resourceRef), z.array(volume)];
  return {
    find: (ref, options) => guard.read('resources.find', maybe, () => resources.find(ref, options)),
    findAddressByIp: (region, ip) =>
      guard.read('findAddressByIp', maybe, () => resources.findAddressByIp(region, ip)),
    heldBy: (machine, kinds) => guard.read('heldBy', held, () => resources.heldBy(machine, kinds)),
    list: (kinds) => guard.read('resources.list', resourceListing, () => resources.list(kinds)),
    describeStrays:
      resources.describeStrays &&
      (() => guard.read('describeStrays', guard.answers.texts, () => resources.describeStrays?.())),
    disksOf:
      resources.disksOf &&
      ((spec, location) =>
        guard.compute('disksOf', refs, () => resources.disksOf?.(spec, location))),
    volumesOf: (spec) => guard.compute('volumesOf', volumes, () => resources.volumesOf(spec)),
    reserve: (need, spec, write) =>
      guard.write('reserve', maybe, write, (lent) => resources.reserve(need, spec, lent)),
    release: (ref, write) =>
      guard.write('release', IGNORED, write, (lent) => resources.release(ref, lent)),
  } satisfies ResourceDriver & EveryFieldOf<ResourceDriver>;
}

function guardQuotas(guard: Guard, quotas: QuotaDriver): QuotaDriver {
  const { amount, names, quota } = guard.answers;
  const [amounts, readings] = [z.array(amount), z.array(quota)];
  const turnover = z.object({ needs: amounts, frees: amounts, freesLater: amounts });
  return {
    demandOf: (spec, location) =>
      guard.read('demandOf', amounts, () => quotas.demandOf(spec, location)),
    demandOfAddress: (need) =>
      guard.compute('demandOfAddress', amount, () => quotas.demandOfAddress(need)),
    scopesOf: (location) => guard.compute('scopesOf', names, () => quotas.scopesOf(location)),
    read: (scope, options) =>
      guard.read('quotas.read', readings, () => quotas.read(scope, options)),
    turnoverOf:
      quotas.turnoverOf &&
      ((change) => guard.read('turnoverOf', turnover, () => quotas.turnoverOf?.(change))),
  } satisfies QuotaDriver & EveryFieldOf<QuotaDriver>;
}
