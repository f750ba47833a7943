/** Decides how much a command tells on standard error, and how much in its log file. */
import { LOG_LEVELS, type LogLevel } from '../config/main/log-levels.ts';

export interface LogFile {
  level: LogLevel;
  write(level: LogLevel, message: string): void;
}

let consoleLevel: LogLevel = 'warning';
let file: LogFile | undefined;

export function configureLog(level: LogLevel, logFile: LogFile | undefined): void {
  consoleLevel = level;
  file = logFile;
}

const reaches = (level: LogLevel, threshold: LogLevel): boolean =>
  LOG_LEVELS.indexOf(level) >= LOG_LEVELS.indexOf(threshold);

export const isShown = (level: LogLevel): boolean => reaches(level, consoleLevel);

export const isRecorded = (level: LogLevel): boolean =>
  file !== undefined && reaches(level, file.level);

/** Writes to the log file only. */
export function record(level: LogLevel, message: string): void {
  if (isRecorded(level)) file?.write(level, message);
}
