import type { Gateway, Login } from '../config/model/deploy.ts';
import { connect } from './connect.ts';
import { loadCredentials } from './credentials.ts';
import { DeployError } from './error.ts';
import type { Endpoint } from './handshake.ts';
import { trustIn } from './host-trust.ts';
import type { HostKeys } from './request.ts';

export interface Greeting {
  machine: Login & { host: string; keys: HostKeys };
  gateway?: Gateway & { keys: HostKeys };
  knownHostsFile?: string;
  connectTimeout: number;
  loginTries: number;
}

/**
 * Waits for a booting machine, and pins or verifies its host key, for another program to log in.
 * That program may have logins that we lack, so a refused one is waited out but is no failure.
 */
export async function greet(greeting: Greeting, signal: AbortSignal): Promise<void> {
  const { machine, gateway, knownHostsFile, connectTimeout } = greeting;
  async function locate(role: string, { host, port, keys }: Greeting['machine']) {
    const address = { host, port, label: `${role}${host}:${port}` };
    return { ...address, trust: await trustIn(address, keys, knownHostsFile) };
  }

  const jump: Endpoint | undefined = gateway && {
    ...(await locate('the jump host ', gateway)),
    credentials: await loadCredentials(gateway),
  };
  const { trust, ...address } = await locate('', machine);
  const credentials = await loadCredentials(machine).catch(() => undefined);
  let isVerified = false;
  const endpoint: Endpoint = {
    ...address,
    credentials: credentials ?? { username: machine.username },
    trust: {
      algorithms: () => trust.algorithms(),
      async verify(key) {
        isVerified = false;
        await trust.verify(key);
        isVerified = true;
      },
    },
  };

  try {
    const limits = { connectTimeout, loginTries: credentials ? greeting.loginTries : 1 };
    const connection = await connect({ machine: endpoint, gateway: jump }, limits, signal);
    connection.close();
  } catch (error) {
    if (!isVerified || !(error instanceof DeployError)) throw error;
  }
}
