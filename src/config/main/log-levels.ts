/** Salt's log levels, from the most verbose to the least. */
export const LOG_LEVELS = [
  'all',
  'garbage',
  'trace',
  'debug',
  'profile',
  'info',
  'warning',
  'error',
  'critical',
  'quiet',
] as const;

export type LogLevel = (typeof LOG_LEVELS)[number];
