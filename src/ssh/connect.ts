import { isIPv6 } from 'node:net';
import ssh2, { type Client } from 'ssh2';
import type { Login } from '../config/model/deploy.ts';
import { execute } from './command.ts';
import { loadCredentials } from './credentials.ts';
import { DeployError, NoLogin } from './error.ts';
import { logIn, NotReady, tunnel, type Endpoint } from './handshake.ts';
import { trustIn } from './host-trust.ts';
import { pause, TimeUp, within } from './limits.ts';
import type { HostKeys, LoginRequest } from './request.ts';

export interface Route {
  machine: Endpoint;
  gateway?: Endpoint;
  /** If the machine refuses the user of its credentials, these are tried in turn. */
  otherUsernames?: string[];
}

export interface SshConnection {
  client: Client;
  username: string | undefined;
  /** Aborts with a DeployError when the connection ends. */
  lost: AbortSignal;
  close(): void;
}

interface ConnectLimits {
  connectTimeout: number;
  loginTries: number;
}

const RETRY_MS = 1000;
/** An attempt has time for two handshakes and the tunnel between them. */
const ATTEMPT_SECONDS = 45;

export const JUMP_HOST = 'the jump host ';

export async function routeTo(request: LoginRequest): Promise<Route> {
  const { host, hostKeys, gatewayKeys } = request;
  const { login, otherUsers, gateway, knownHostsFile } = request.settings;
  const otherUsernames = otherUsers?.map(({ username }) => username);
  const machine = await endpointOf({ role: '', host, knownHostsFile }, login, hostKeys);
  if (!gateway) return { machine, otherUsernames };
  if (!gatewayKeys) throw new Error('A login through a jump host needs gatewayKeys.');
  const jump = { role: JUMP_HOST, host: gateway.host, knownHostsFile };
  return { machine, otherUsernames, gateway: await endpointOf(jump, gateway, gatewayKeys) };
}

/** `role` stands before the address in messages. */
export async function endpointOf(
  { role, host, knownHostsFile }: { role: string; host: string; knownHostsFile?: string },
  login: Login,
  keys: HostKeys,
): Promise<Endpoint> {
  const shown = isIPv6(host) ? `[${host}]` : host;
  const address = { host, port: login.port, label: `${role}${shown}:${login.port}` };
  const trust = await trustIn(address, keys, knownHostsFile);
  return { ...address, trust, credentials: await loadCredentials(login) };
}

/** Waits for a booting machine to answer, and then to accept the login. */
export async function connect(
  route: Route,
  limits: ConnectLimits,
  signal?: AbortSignal,
): Promise<SshConnection> {
  const deadline = performance.now() + limits.connectTimeout * 1000;
  const { credentials } = route.machine;
  const usernames = [credentials.username, ...(route.otherUsernames ?? [])];
  let refusals = 0;
  for (;;) {
    // Only a refusal moves on to the next user, since sshd may drop connections for a while after a few.
    const username = usernames[refusals % usernames.length];
    const machine = { ...route.machine, credentials: { ...credentials, username } };
    const outcome = await attempt({ ...route, machine }, signal);
    if (!(outcome instanceof NotReady)) return outcome;

    const { endpoint } = outcome;
    const { label } = endpoint;
    const isLate = performance.now() >= deadline;
    if (outcome.refusedLogin) {
      // Only the machine is new enough to be still waiting for its keys.
      if (endpoint === route.gateway)
        throw new DeployError(refusal(label, [endpoint.credentials.username]));
      refusals += 1;
      if (refusals % usernames.length > 0) continue;
      if (isLate || refusals >= limits.loginTries * usernames.length)
        throw new NoLogin(refusal(label, usernames));
    } else if (isLate) {
      const time = limits.connectTimeout > 0 ? ` within ${limits.connectTimeout} s` : '';
      const reason = `No SSH connection to ${label}${time}: ${outcome.message}.`;
      throw endpoint === route.gateway ? new DeployError(reason) : new NoLogin(reason);
    }
    // Spread out, since sshd drops part of a crowd that arrives at one jump host together.
    await pause(RETRY_MS * (1 + Math.random() / 2), signal);
  }
}

function refusal(label: string, usernames: (string | undefined)[]): string {
  const login = `The login as ${usernames.join(' or ')} was refused by ${label}.`;
  return `${login} Check the user name, and its key or password.`;
}

async function attempt(
  { machine, gateway, otherUsernames }: Route,
  signal?: AbortSignal,
): Promise<SshConnection | NotReady> {
  const client = new ssh2.Client();
  const jump = new ssh2.Client();
  const ending = new AbortController();
  const lose = () => ending.abort(new DeployError(`The connection to ${machine.label} was lost.`));
  const close = () => {
    lose();
    // A polite end alone would leave the socket open for as long as the peer is silent.
    for (const each of [client, jump]) each.end().destroy();
  };

  try {
    await within({ what: 'The login', seconds: ATTEMPT_SECONDS, signals: [signal] }, async () => {
      if (gateway) await logIn(jump, gateway);
      const stream = gateway && (await tunnel(jump, gateway, machine));
      ending.signal.throwIfAborted();
      await logIn(client, machine, stream);
      if (otherUsernames) await checkRunsCommands(client, machine, ending.signal);
    });
  } catch (error) {
    close();
    if (error instanceof TimeUp) return new NotReady(machine, 'there was no answer');
    if (error instanceof NotReady) return error;
    throw error;
  }
  for (const each of [client, jump]) each.on('close', lose).on('error', lose);
  return { client, username: machine.credentials.username, lost: ending.signal, close };
}

/** Many images let root log in, only to print whom to log in as instead. */
async function checkRunsCommands(client: Client, machine: Endpoint, stop: AbortSignal) {
  const failure = await execute(client, { line: 'true', tty: false }, stop).catch(() => 'failed');
  if (failure) throw new NotReady(machine, `a command ${failure}`, true);
}
