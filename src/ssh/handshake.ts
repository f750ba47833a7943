import type { Duplex } from 'node:stream';
import type { Client } from 'ssh2';
import type { Credentials } from './credentials.ts';
import { DeployError } from './error.ts';
import type { HostTrust } from './host-trust.ts';

export interface Endpoint {
  host: string;
  port: number;
  /** How messages name the endpoint, such as "the jump host 10.0.0.1:22". */
  label: string;
  credentials: Credentials;
  trust: HostTrust;
}

/** A failure that a machine which is still booting may grow out of. */
export class NotReady extends Error {
  readonly endpoint: Endpoint;
  readonly refusedLogin: boolean;

  constructor(endpoint: Endpoint, message: string, refusedLogin = false) {
    super(message);
    this.endpoint = endpoint;
    this.refusedLogin = refusedLogin;
  }
}

/** A host that is silent for two minutes is taken for lost. */
const KEEPALIVE = { keepaliveInterval: 15_000, keepaliveCountMax: 8 };
const HANDSHAKE_MS = 15_000;
/** SSH_OPEN_ADMINISTRATIVELY_PROHIBITED */
const PROHIBITED = 1;

/** Tries once to log in, over `sock` if given. The caller destroys the client after a failure. */
export function logIn(client: Client, endpoint: Endpoint, sock?: Duplex): Promise<void> {
  const { host, port, credentials, trust } = endpoint;
  const { password } = credentials;
  return new Promise((resolve, reject) => {
    client.on('ready', resolve);
    client.on('close', () => reject(new NotReady(endpoint, 'the connection was closed')));
    client.on('error', ({ level, message }) => {
      // After a fault of the agent, ssh2 goes on to the next way of logging in.
      if (level === 'agent') return;
      reject(new NotReady(endpoint, message, level === 'client-authentication'));
    });
    client.on('keyboard-interactive', (_name, _instructions, _language, prompts, answer) => {
      answer(prompts.map(({ echo }) => (echo ? '' : (password ?? ''))));
    });
    client.connect({
      ...credentials,
      ...KEEPALIVE,
      host,
      port,
      sock,
      tryKeyboard: password !== undefined,
      readyTimeout: HANDSHAKE_MS,
      algorithms: { serverHostKey: trust.algorithms() },
      hostVerifier: (key: Buffer, verdict: (trusted: boolean) => void) => {
        trust
          .verify(key)
          .then(() => verdict(true))
          .catch((error: unknown) => {
            reject(error);
            client.destroy();
          });
      },
    });
    client.setNoDelay(true);
  });
}

/** A stream from the jump host to the machine's SSH port. */
export function tunnel(jump: Client, gateway: Endpoint, machine: Endpoint): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    jump.forwardOut('127.0.0.1', 0, machine.host, machine.port, (error, stream) => {
      if (!error) resolve(stream);
      else if ('reason' in error && error.reason === PROHIBITED) {
        reject(
          new DeployError(`Forwarding to ${machine.label} is not allowed by ${gateway.label}.`),
        );
      } else reject(new NotReady(machine, `through ${gateway.label}: ${error.message}`));
    });
  });
}
