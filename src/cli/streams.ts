import { isShown, record } from './log.ts';
import { paintFor } from './render/paint.ts';

/** A closed pipe must not end a run halfway. `print` sees the errors that matter. */
export function guardStreams(): void {
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
}

let readerHasLeft = false;

/** Writes to standard output. Resolves to false once nobody reads it any more. */
export async function print(output: string | Uint8Array): Promise<boolean> {
  if (readerHasLeft) return false;
  const error = await write(process.stdout, output);
  if (!error) return true;
  const isHungUp = error.code === 'EIO' && process.stdout.isTTY;
  if (error.code !== 'EPIPE' && !isHungUp)
    throw new Error(`Cannot write the output: ${error.message}`);
  readerHasLeft = true;
  return false;
}

/** Writes a line to standard error. */
export function say(line: string): void {
  process.stderr.write(`${line}\n`);
}

export function sayDebug(message: string): void {
  record('debug', message);
  if (isShown('debug')) say(`${paintFor(process.stderr)('dim', 'debug:')} ${message}`);
}

export function sayWarning(message: string): void {
  record('warning', message);
  if (isShown('warning')) say(`${paintFor(process.stderr)('yellow', 'warning:')} ${message}`);
}

/** What ends the command is shown at every log level. */
export function sayError(message: string, { isFatal = false } = {}): void {
  record('error', message);
  if (isFatal || isShown('error')) say(`${paintFor(process.stderr)('red', 'error:')} ${message}`);
}

/** Writes to a pipe are queued, and `process.exit` would drop the queue. */
export async function flushStreams(): Promise<void> {
  await Promise.all([write(process.stdout, ''), write(process.stderr, '')]);
}

function write(stream: NodeJS.WriteStream, output: string | Uint8Array) {
  return new Promise<NodeJS.ErrnoException | null | undefined>((resolve) => {
    stream.write(output, resolve);
  });
}
