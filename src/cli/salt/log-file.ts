import { appendFileSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Reporting } from '../../config/main/reporting.ts';
import { withoutOutput } from '../../events/confidential.ts';
import { redact } from '../../events/serializer.ts';
import { badInput, describeError } from '../exit.ts';
import { configureLog, type LogFile } from '../log.ts';
import { sayWarning } from '../streams.ts';
import type { SaltFlags } from './flags.ts';

const FILE_MODE = 0o640;

/** `listSecrets` is asked only once there is a line to write. */
export function startLogging(flags: SaltFlags, main: Reporting, listSecrets: () => string[]): void {
  const level = flags.logLevel ?? main.logLevel ?? 'warning';
  const fileLevel = flags.logFileLevel ?? main.logFileLevel ?? level;
  // The warning of a file that cannot be opened obeys the level too.
  configureLog(level, undefined);
  const open = fileLevel === 'quiet' ? undefined : chooseFile(flags, main);
  if (open) configureLog(level, { level: fileLevel, write: writerTo(open, listSecrets) });
}

/** A file that was named is opened now. The default one is used only if Salt has left a way. */
function chooseFile(flags: SaltFlags, main: Reporting): (() => number) | undefined {
  const named = flags.logFile ?? main.logFile;
  if (named === undefined) {
    const { defaultLogFile } = main;
    if (flags.emulate || defaultLogFile === undefined) return undefined;
    return () => openSync(defaultLogFile, 'a', FILE_MODE);
  }
  try {
    mkdirSync(dirname(named), { recursive: true });
    const descriptor = openSync(named, 'a', FILE_MODE);
    return () => descriptor;
  } catch (error) {
    const problem = `Cannot write the log file: ${describeError(error)}`;
    if (flags.logFile !== undefined) throw badInput(problem);
    sayWarning(problem);
    return undefined;
  }
}

function writerTo(open: () => number, listSecrets: () => string[]): LogFile['write'] {
  let descriptor: number | undefined;
  let secrets: string[] | undefined;
  let isBroken = false;
  return (level, message) => {
    if (isBroken) return;
    try {
      descriptor ??= open();
      secrets ??= [...listSecrets(), ...(process.env.CLOUDCTL_TOKEN?.match(/\S+/) ?? [])];
      const heading = `${localTime()} [cloudctl][${level.toUpperCase().padEnd(8)}][${process.pid}]`;
      appendFileSync(descriptor, `${heading} ${redact(withoutOutput(message), secrets)}\n`);
    } catch {
      // A full disk must not end a run halfway.
      isBroken = true;
    }
  };
}

/** Gives the time as Salt writes it: `2026-12-25 14:03:09,512`. */
function localTime(): string {
  const now = new Date();
  const shifted = new Date(now.getTime() - now.getTimezoneOffset() * 60_000);
  return shifted.toISOString().replace('T', ' ').replace('.', ',').slice(0, -1);
}
