import { destination, pino, stdTimeFunctions, type Logger } from 'pino';
import { withoutConfidential } from '../events/confidential.ts';
import { redact } from '../events/serializer.ts';

/** A process whose terminal has closed, or whose log's disk is full, still has its tasks to finish. */
const BEARABLE = ['EIO', 'EPIPE', 'ENOSPC', 'EDQUOT'];
/** This much waits in memory for the log to have room again. Later lines are dropped whole. */
const MOST_UNWRITTEN_BYTES = 16 * 1024 * 1024;

/** Logs one JSON object a line, on standard error. A line about a run has its id in `run`. */
export function openLog(env: NodeJS.ProcessEnv): Logger {
  const token = env.CLOUDCTL_TOKEN?.trim();
  const secrets = token ? [token] : [];
  const screen = (line: string) => redact(withoutConfidential(JSON.parse(line)), secrets);
  const stream = destination({
    fd: process.stderr.fd,
    sync: true,
    maxLength: MOST_UNWRITTEN_BYTES,
  });
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (!BEARABLE.includes(error.code ?? '')) throw error;
  });
  // Only a write makes the stream try its waiting lines again, and a dropped line is none.
  stream.on('drop', () => stream.write(''));
  return pino(
    {
      level: env.CLOUDCTL_DEBUG ? 'debug' : 'info',
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      serializers: { err: (error: unknown) => describe(error) },
      // A library's message may quote a key, a token or the password of a URL.
      hooks: { streamWrite: (line) => `${JSON.stringify(screen(line))}\n` },
    },
    stream,
  );
}

function describe(error: unknown) {
  if (!(error instanceof Error)) return { message: String(error) };
  return { type: error.name, message: error.message, stack: error.stack };
}
