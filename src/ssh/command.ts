import { randomUUID } from 'node:crypto';
import type { Readable } from 'node:stream';
import type { Client, ClientChannel } from 'ssh2';
import { DeployError } from './error.ts';
import { quote } from './shell.ts';
import type { Transcript } from './transcript.ts';

export interface Command {
  /** Every user of the machine can see the command line, so it must hold no secret. */
  line: string;
  tty: boolean;
  sudo?: { password?: string };
  input?: Readable;
  /** Without a transcript, the output is dropped. */
  transcript?: Transcript;
}

/** How long to go on reading after the exit, when a daemon that the command left holds its output. */
const LINGER_MS = 2000;
const TERMINAL = { term: 'dumb', cols: 200, modes: { ECHO: 0 } } as const;

/**
 * Resolves with undefined after exit status 0, and otherwise with how the command ended:
 * "exited with status 3". `stop` ends it, as far as the host allows.
 */
export function execute(
  client: Client,
  command: Command,
  stop: AbortSignal,
): Promise<string | undefined> {
  const prompt = `[sudo-${randomUUID()}]`;
  const line = sudoPrefix(command.sudo, prompt) + command.line;
  return new Promise((resolve, reject) => {
    client.exec(line, { pty: command.tty && TERMINAL }, (error, channel) => {
      // Listening cannot wait for a promise: a quick command's exit comes in the same read.
      if (!error) return resolve(attend(channel, command, prompt, stop));
      const advice = /pseudo-terminal/.test(error.message) ? ' Set tty: False.' : '';
      reject(new DeployError(`The host refused to run a command: ${error.message}.${advice}`));
    });
  });
}

function attend(
  channel: ClientChannel,
  { sudo, input, transcript }: Command,
  prompt: string,
  stop: AbortSignal,
): Promise<string | undefined> {
  return new Promise((resolve, reject) => {
    let ending: string | undefined = 'ended without an exit status';
    let linger: NodeJS.Timeout | undefined;
    let wasAsked = false;

    const answer = () => {
      if (wasAsked) reject(new DeployError('sudo did not accept sudo_password.'));
      else channel.write(`${sudo?.password}\n`);
      wasAsked = true;
    };
    const flushes = [channel, channel.stderr].map((stream) =>
      follow(stream, transcript, prompt, answer),
    );
    const finish = () => {
      clearTimeout(linger);
      for (const flush of flushes) flush();
      resolve(ending);
    };
    const hangUp = () => {
      finish();
      channel.signal('TERM');
      channel.close();
    };

    channel.on('exit', (status: number | null, signal?: string) => {
      if (status === null) ending = `was killed by ${signal}`;
      else ending = status === 0 ? undefined : `exited with status ${status}`;
      linger = setTimeout(finish, LINGER_MS);
    });
    // The channel closes with its standard output, when the last of standard error may be unread.
    channel.on('error', reject).on('close', () => setImmediate(finish));
    input?.on('error', reject).pipe(channel);
    if (stop.aborted) hangUp();
    else stop.addEventListener('abort', hangUp);
  });
}

/** The password goes to standard input, and only when sudo asks: it may not need one. */
function sudoPrefix(sudo: Command['sudo'], prompt: string): string {
  if (!sudo) return '';
  return sudo.password === undefined ? 'sudo -n ' : `sudo -S -p ${quote(prompt)} `;
}

/** Copies a stream to the transcript, less sudo's prompts. The function returned ends the copying. */
function follow(
  stream: Readable,
  transcript: Transcript | undefined,
  prompt: string,
  onPrompt: () => void,
): () => void {
  const writer = transcript?.writer();
  let held = '';
  const read = (text: string) => {
    const pieces = (held + text).split(prompt);
    for (let count = 1; count < pieces.length; count += 1) onPrompt();
    const rest = pieces.join('');
    const start = rest.lastIndexOf('[');
    held = start >= 0 && prompt.startsWith(rest.slice(start)) ? rest.slice(start) : '';
    writer?.write(rest.slice(0, rest.length - held.length));
  };
  stream.setEncoding('utf8').on('data', read);
  return () => {
    stream.off('data', read);
    writer?.write(held);
    writer?.end();
    held = '';
  };
}
