/** Joins a person's own streams to a shell or a command on a machine. */
import { constants } from 'node:os';
import type { Readable, Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import type { ClientChannel } from 'ssh2';
import type { SshConnection } from './connect.ts';
import { DeployError } from './error.ts';

export interface TerminalSize {
  rows: number;
  cols: number;
}

export interface Terminal {
  /** This is the value of TERM. */
  name: string;
  size(): TerminalSize;
  onResize(listener: () => void): void;
}

export interface Interaction {
  /** The user's shell on the machine reads this line. Without it, that shell reads `input`. */
  command?: string;
  /** With this, the machine gives the session a terminal, where `errors` are part of `output`. */
  terminal?: Terminal;
  input: Readable;
  output: Writable;
  errors: Writable;
}

/** A shell adds this to the number of the signal that has ended a command. */
const SIGNALLED = 128;

/**
 * Passes every byte as it is, and resolves to the exit status once all output is handed on. Rejects
 * with a DeployError if the session ends without a status.
 */
export function interact(connection: SshConnection, interaction: Interaction): Promise<number> {
  const { client } = connection;
  const { command, terminal } = interaction;
  const pty = terminal && { term: terminal.name, ...terminal.size() };
  return new Promise((resolve, reject) => {
    const opened = (error: Error | undefined, channel: ClientChannel) => {
      // Listening cannot wait for a promise: a quick command's exit comes in the same read.
      if (error) reject(new DeployError(`The host refused the session: ${error.message}.`));
      else resolve(relay(connection, channel, interaction));
    };
    if (command === undefined) client.shell(pty ?? false, opened);
    else client.exec(command, { pty }, opened);
  });
}

async function relay(
  { lost }: SshConnection,
  channel: ClientChannel,
  { terminal, input, output, errors }: Interaction,
): Promise<number> {
  let status: number | undefined;
  channel.on('exit', (code: number | null, signal: NodeJS.Signals) => {
    status = code ?? statusAfter(signal);
  });
  terminal?.onResize(() => {
    const { rows, cols } = terminal.size();
    channel.setWindow(rows, cols, 0, 0);
  });
  input.pipe(channel);
  channel.pipe(output, { end: false });
  channel.stderr.pipe(errors, { end: false });

  // A reader that has left, as `head` does, ends the command as it would end a local one.
  const readerLeft = new Promise<void>((resolve) => {
    for (const stream of [output, errors]) stream.once('error', () => resolve());
  }).then(() => void (status ??= statusAfter('SIGPIPE')));
  const closed = new Promise((resolve) => channel.on('close', resolve).on('error', resolve));
  const drained = finished(channel.stderr, { writable: false }).catch(() => {});
  await Promise.race([Promise.all([closed, drained]), readerLeft]);
  input.unpipe(channel);

  if (status !== undefined) return status;
  lost.throwIfAborted();
  throw new DeployError('The session ended without an exit status.');
}

const statusAfter = (signal: NodeJS.Signals): number =>
  SIGNALLED + (constants.signals[signal] ?? 0);
