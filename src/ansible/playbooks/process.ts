import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Transcript } from '../../ssh/transcript.ts';
import { GRACE_SECONDS, type Scratch } from './scratch.ts';

/** Something that a task left running may hold the output open for ever. */
const LAST_OUTPUT_MS = 2000;

export interface AnsibleCommand {
  program: string;
  args: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
}

interface Supervision {
  scratch: Scratch;
  transcript: Transcript;
  /** Ends the program and all that it has started. */
  signal: AbortSignal;
}

/** Resolves to the exit status, or to the name of the signal that ended the program. */
export async function supervise(
  { program, args, cwd, env }: AnsibleCommand,
  { scratch, transcript, signal }: Supervision,
): Promise<number | string> {
  signal.throwIfAborted();
  // In a session of its own it has no terminal to ask questions on, and is signalled as one group.
  const child = spawn(program, args, {
    cwd,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const group = child.pid;
  if (group === undefined) throw (await once(child, 'error'))[0];
  scratch.guard(group);

  const streams = [child.stdout, child.stderr];
  for (const stream of streams) {
    const writer = transcript.writer();
    stream.setEncoding('utf8');
    stream.on('data', (text: string) => writer.write(text)).on('end', () => writer.end());
  }

  const timers: NodeJS.Timeout[] = [];
  const stop = () => {
    signalGroup(group, 'SIGTERM');
    timers.push(setTimeout(signalGroup, GRACE_SECONDS * 1000, group, 'SIGKILL'));
  };
  signal.addEventListener('abort', stop);
  child.on('exit', () => {
    timers.push(setTimeout(() => streams.forEach((one) => one.destroy()), LAST_OUTPUT_MS));
  });
  try {
    const [status, signalName] = (await once(child, 'close')) as [number | null, string];
    return status ?? signalName;
  } finally {
    signal.removeEventListener('abort', stop);
    timers.forEach(clearTimeout);
    if (signal.aborted) signalGroup(group, 'SIGKILL');
  }
}

function signalGroup(group: number, name: NodeJS.Signals): void {
  try {
    process.kill(-group, name);
  } catch {
    // All of it has ended.
  }
}
