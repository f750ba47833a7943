/** Salt's, from the one that tells most. */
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
