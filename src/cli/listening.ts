/** The flags and faults of a process that listens, which a daemon does and a worker may. */
import { readFileSync } from 'node:fs';
import { BlockList, isIP } from 'node:net';
import { createSecureContext } from 'node:tls';
import type { Command } from 'commander';
import type { Logger } from 'pino';
import type { Tls } from '../server/app.ts';
import { nonEmpty, numberBetween } from './arguments.ts';
import { badInput, describeError, EXIT, Exit } from './exit.ts';

export interface ListenFlags {
  host: string;
  tlsCert?: string;
  tlsKey?: string;
}

export function addListenFlags(command: Command, aboutPort: string, defaultPort?: number): Command {
  return command
    .option('--host <address>', 'the address to listen on', nonEmpty, '127.0.0.1')
    .option('--port <n>', aboutPort, numberBetween(0, 65_535, 'whole number'), defaultPort)
    .option('--tls-cert <file>', 'serve HTTPS with this PEM certificate chain', nonEmpty)
    .option('--tls-key <file>', "the certificate's PEM private key", nonEmpty);
}

export function readTls({ tlsCert, tlsKey }: ListenFlags): Tls | undefined {
  if (!tlsCert && !tlsKey) return undefined;
  if (!tlsCert || !tlsKey) throw badInput('--tls-cert and --tls-key go together.');
  try {
    const tls = { cert: readFileSync(tlsCert), key: readFileSync(tlsKey) };
    if (tls.cert.length === 0 || tls.key.length === 0) throw new Error('a file is empty');
    createSecureContext(tls);
    return tls;
  } catch (error) {
    throw badInput(`--tls-cert and --tls-key cannot be used: ${describeError(error)}`);
  }
}

export function warnOfClearText(log: Logger, { host, tlsCert }: ListenFlags): void {
  if (tlsCert || isLoopback(host)) return;
  log.warn({ host }, 'Tokens cross the network in the clear. Pass --tls-cert and --tls-key.');
}

function isLoopback(host: string): boolean {
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return host === 'localhost' || loopback.check(host, isIP(host) === 6 ? 'ipv6' : 'ipv4');
}

export function explainListenFailure(who: 'daemon' | 'worker', error: unknown): never {
  const { syscall } = error as NodeJS.ErrnoException;
  if (syscall !== 'listen' && syscall !== 'getaddrinfo') throw error;
  const advice = 'Check --host and --port.';
  throw new Exit(EXIT.failed, `The ${who} cannot start: ${describeError(error)}. ${advice}`);
}
