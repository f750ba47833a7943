import { join } from 'node:path';
import { LOG_LEVELS, type LogLevel } from './log-levels.ts';
import type { RecordReader } from '../keys/reader.ts';
import { SYSTEM_DIRECTORY } from '../files/sources.ts';

/** The main keys that shape what salt-cloud's command line prints and logs. Paths are absolute. */
export interface Reporting {
  outputIndent?: number;
  outputFile?: string;
  outputFileAppend: boolean;
  /** When this is unset, the terminal decides. */
  colour?: boolean;
  showDeployArgs: boolean;
  logLevel?: LogLevel;
  logFileLevel?: LogLevel;
  logFile?: string;
  /** Salt's own log file, under `root_dir`. A project that merely lies on a master has none. */
  defaultLogFile?: string;
}

export function readReporting(reader: RecordReader, directory: string): Reporting {
  const root = reader.path('root_dir') || (directory === SYSTEM_DIRECTORY ? '/' : undefined);
  const isPretty = reader.raw('output_indent') === 'pretty';
  return {
    outputIndent: isPretty ? undefined : reader.integer('output_indent'),
    outputFile: reader.path('output_file') || undefined,
    outputFileAppend: reader.boolean('output_file_append') ?? false,
    colour: readColour(reader),
    showDeployArgs: reader.boolean('show_deploy_args') ?? false,
    logLevel: readLevel(reader, 'log_level'),
    logFileLevel: readLevel(reader, 'log_level_logfile'),
    logFile: readLogFile(reader),
    defaultLogFile: root && join(root, 'var/log/salt/cloud'),
  };
}

function readColour(reader: RecordReader): boolean | undefined {
  if (reader.boolean('no_color') || reader.boolean('color') === false) return false;
  return reader.boolean('force_color') || undefined;
}

function readLevel(reader: RecordReader, key: string): LogLevel | undefined {
  const text = reader.string(key);
  const level = LOG_LEVELS.find((known) => known === text?.toLowerCase());
  if (text !== undefined && !level) {
    const detail = `"${key}" is ignored. It must be one of ${LOG_LEVELS.join(', ')}.`;
    reader.warn(key, 'Unknown log level', detail);
  }
  return level;
}

function readLogFile(reader: RecordReader): string | undefined {
  if (!reader.string('log_file')?.includes('://')) return reader.path('log_file') || undefined;
  reader.warn('log_file', 'Key has no effect', 'cloudctl does not log to syslog. Name a file.');
  return undefined;
}
