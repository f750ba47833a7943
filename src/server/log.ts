import { destination, pino, stdTimeFunctions, type Logger } from 'pino';
import { redact } from '../events/serializer.ts';

/** One JSON object a line, on standard error. A line about a run has its id in `run`. */
export function openLog(env: NodeJS.ProcessEnv): Logger {
  const token = env.CLOUDCTL_TOKEN?.trim();
  const secrets = token ? [token] : [];
  return pino(
    {
      level: env.CLOUDCTL_DEBUG ? 'debug' : 'info',
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
      serializers: { err: (error: unknown) => describe(error) },
      // A library's message may quote a key, a token or the password of a URL.
      hooks: { streamWrite: (line) => `${JSON.stringify(redact(JSON.parse(line), secrets))}\n` },
    },
    destination({ fd: process.stderr.fd, sync: true }),
  );
}

function describe(error: unknown) {
  if (!(error instanceof Error)) return { message: String(error) };
  return { type: error.name, message: error.message, stack: error.stack };
}
