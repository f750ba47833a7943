/** Finds where a machine answers SSH, and how to know that it is that machine. */
import { FAMILY_NAMES, familyOf } from '../../base/ips.ts';
import { Backoff } from '../../base/time.ts';
import { asUser, type DeploySettings } from '../../config/model/deploy.ts';
import type { Driver, Machine } from '../../drivers/contract/driver.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { machineKey, type Target } from '../../plan/plan.ts';
import { DeployError, NoLogin } from '../../ssh/error.ts';
import type { HostKeys, LoginRequest } from '../../ssh/request.ts';
import type { Backend, Store } from '../../store/backend.ts';
import { hostKeyPins, machineLease, machineRecords } from '../../store/records/ledger.ts';
import { waitForLease, type MachineLock } from '../machine/lock.ts';

/**
 * A machine that has no public address is reached at a private one. IPv6 is used only if it is asked
 * for, or if the machine is known to have nothing else.
 */
export function addressOf(
  machine: Machine,
  kind: DeploySettings['interface'],
  asked?: DeploySettings['family'],
): string {
  const { name, publicIps, privateIps, unknownAddresses } = machine;
  const all = [...publicIps, ...privateIps];
  const hasOnlyIpv6 = all.length > 0 && all.every((one) => familyOf(one) === 'ipv6');
  const family = asked ?? (hasOnlyIpv6 && !unknownAddresses ? 'ipv6' : 'ipv4');
  const address = (kind === 'public' ? all : privateIps).find((one) => familyOf(one) === family);
  if (address !== undefined) return address;
  if (!unknownAddresses) {
    throw new DeployError(`${name} has no ${kind} ${FAMILY_NAMES[family]} address.`);
  }
  throw new DeployError(`The address of ${name} is unknown. ${unknownAddresses.reason}`);
}

export interface Destination {
  store: Store;
  driver: Driver;
  machine: Machine;
  settings: DeploySettings;
  /** These keys are used unless the cloud publishes the machine's keys. */
  pinned: HostKeys;
  /** Ends the wait for published keys, with its reason. */
  waitSignal?: AbortSignal;
}

export async function loginTo(destination: Destination): Promise<LoginRequest> {
  const { store, machine, settings } = destination;
  const { gateway } = settings;
  const host = settings.host ?? addressOf(machine, settings.interface, settings.family);
  const hostKeys = await hostKeysFor(destination);
  const gatewayKeys = gateway && (await pinInStore(store, `${gateway.host}:${gateway.port}`));
  return {
    settings: asUser(settings, machine.sshUser),
    host,
    hostKeys,
    gatewayKeys,
  };
}

/** A pin holds for one incarnation, so that a rebuilt machine is no false alarm. */
export function pinInLedger(lock: MachineLock, machine: Machine): HostKeys {
  const { record } = lock;
  const id = incarnationOf(machine);
  return {
    expected: record.hostKey?.machine === id ? [record.hostKey.key] : undefined,
    pin(key) {
      record.hostKey = { machine: id, key };
      return lock.save();
    },
  };
}

/** This is `pinInLedger` for a caller without the lock. `whileWaiting` may give up the wait for it. */
export async function pinWithoutLock(
  backend: Backend,
  { target, machine }: { target: Target; machine: Machine },
  whileWaiting: () => Promise<void>,
): Promise<HostKeys> {
  const { store, leases } = backend;
  const id = machineKey(target);
  const incarnation = incarnationOf(machine);
  const { hostKey } = (await machineRecords.get(store, id)) ?? {};
  return {
    expected: hostKey?.machine === incarnation ? [hostKey.key] : undefined,
    async pin(key) {
      const lease = await waitForLease(backend, machineLease(id), whileWaiting);
      try {
        const record = (await machineRecords.get(store, id)) ?? { leftovers: [] };
        if (record.hostKey?.machine === incarnation && record.hostKey.key !== key) {
          throw new DeployError('Another run has just pinned another host key for it.');
        }
        const write = machineRecords.put(id, { ...record, hostKey: { machine: incarnation, key } });
        await store.commit({ guards: [lease], writes: [write] });
      } finally {
        await leases.release(lease);
      }
    },
  };
}

/** Pins host keys straight in the store, for a host on which the step holds no lock. */
export async function pinInStore(store: Store, host: string): Promise<HostKeys> {
  const known = await hostKeyPins.get(store, host);
  return {
    expected: known === undefined ? undefined : [known],
    pin: (key) => store.commit({ writes: [hostKeyPins.put(host, key)] }),
  };
}

type KeySearch = Omit<Destination, 'store' | 'settings'> & {
  settings: Pick<DeploySettings, 'connectTimeout'>;
};

/** Gives the keys that the machine has published, or else what is pinned for it. */
export async function hostKeysFor(search: KeySearch): Promise<HostKeys> {
  const { driver, pinned } = search;
  const pinsExpected = driver.deploys.hostKeysAreFleeting;
  if (pinsExpected && pinned.expected) return pinned;
  const expected = await publishedKeys(search);
  return expected ? { ...pinned, expected, pinsExpected } : pinned;
}

/** A machine publishes its keys while it boots. */
async function publishedKeys({ driver, machine, settings, waitSignal }: KeySearch) {
  const limitMs = settings.connectTimeout * 1000;
  const backoff = new Backoff({ firstMs: 1000, longestMs: 5000, limitMs });
  do {
    waitSignal?.throwIfAborted();
    const keys = await driver.deploys.hostKeysOf(machine);
    if (keys?.length !== 0) return keys;
  } while (await backoff.pause());
  if (driver.deploys.hostKeysAreFleeting && limitMs > 0) return undefined;
  const time = limitMs > 0 ? `within ssh_connect_timeout (${settings.connectTimeout} s)` : 'so far';
  const advice = driver.deploys.hostKeysAreFleeting
    ? 'It is probably still booting.'
    : 'If its image has no guest agent, turn guest attributes off in its metadata.';
  throw new NoLogin(`${machine.name} published no host key ${time}. ${advice}`);
}

/** Gives a sentence to append, with its space, if the machine's console may explain the error. */
export function consoleAdvice(error: DeployError, driver: Driver, { name }: Machine): string {
  if (!(error instanceof NoLogin) || !driver.consoleOf) return '';
  return ` "cloudctl console ${name}" shows how it booted.`;
}
