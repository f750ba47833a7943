import type { Host } from '../../ansible/inventory/inventory.ts';
import type { KnownHost } from '../../ansible/playbooks/ssh.ts';
import type { Gateway } from '../../config/model/deploy.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import { DeployError } from '../../ssh/error.ts';
import { greet, type Greeting } from '../../ssh/greet.ts';
import type { HostKeys } from '../../ssh/request.ts';
import type { Backend } from '../../store/backend.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { hostKeysFor, pinInStore, pinWithoutLock } from '../deploy/reach.ts';

/** These defaults are the same as those of a deploy. */
const DEFAULTS = { port: 22, username: 'root', connectTimeout: 900, loginTries: 15 };
const ADDRESS = /^[\w:][\w.:-]*$/;

export interface ScanContext {
  backend: Backend;
  clouds: Clouds;
  signal: AbortSignal;
  /** This takes the place of each machine's `ssh_connect_timeout`. */
  connectTimeout?: number;
}

export function gatewayOf(
  { connection: { gateway } }: Host,
  spec: MachineSpec,
): Gateway | undefined {
  if (!gateway || spec.deployment) return spec.deployment?.gateway;
  const { host, keyFile, port = DEFAULTS.port, username = DEFAULTS.username } = gateway;
  return { host, port, username, keyFile, useAgent: keyFile === undefined };
}

/**
 * Finds the SSH keys that a host and its jump host must show. If either has none yet, this waits
 * for SSH and pins what it is shown. Rejects with a DeployError if the host cannot be reached.
 */
export async function knownHostsOf(
  context: ScanContext,
  host: Host,
  spec: MachineSpec,
): Promise<KnownHost[]> {
  const { backend, clouds, signal } = context;
  const { machine, target, connection } = host;
  const { address, port = DEFAULTS.port, username = DEFAULTS.username, keyFile } = connection;
  if (machine.state !== 'running') throw new DeployError(`It is ${machine.state}, not running.`);
  if (address === undefined) throw new DeployError('Its address is unknown.');
  if (!ADDRESS.test(address) || !Number.isInteger(port)) {
    throw new DeployError(
      'Its ansible_host and ansible_port must be plain, for its key to be pinned.',
    );
  }

  const { connectTimeout: written } = spec.deployment ?? spec.route ?? {};
  const { connectTimeout = written ?? DEFAULTS.connectTimeout } = context;
  const { loginTries = DEFAULTS.loginTries, login } = spec.deployment ?? {};
  const driver = await clouds.driverFor(target);
  const pinned = await pinWithoutLock(backend, host, async () => signal.throwIfAborted());
  const settings = { connectTimeout };
  const keys = remembering(
    await hostKeysFor({ driver, machine, settings, pinned, waitSignal: signal }),
  );

  const jump = gatewayOf(host, spec);
  const greeting: Greeting = {
    machine: { useAgent: false, ...login, host: address, port, username, keyFile, keys },
    gateway: jump && {
      ...jump,
      keys: remembering(await pinInStore(backend.store, `${jump.host}:${jump.port}`)),
    },
    knownHostsFile: connection.knownHostsFile,
    connectTimeout,
    loginTries,
  };
  const stops = greeting.gateway ? [greeting.gateway, greeting.machine] : [greeting.machine];
  // A key is published early in the boot, so only a pin shows that SSH has answered before.
  if (!pinned.expected || stops.some((stop) => !stop.keys.expected)) await greet(greeting, signal);
  return stops.map((stop) => ({
    host: stop.host,
    port: stop.port,
    keys: stop.keys.expected ?? [],
  }));
}

/** Wraps the source so that a key, once pinned, is the one that is expected. */
function remembering(source: HostKeys): HostKeys {
  const keys: HostKeys = {
    ...source,
    async pin(key) {
      await source.pin(key);
      keys.expected = [key];
    },
  };
  return keys;
}
