import { reasonOf, type RedisAddress } from './address.ts';
import type { RedisConnection } from './connection.ts';

/** Reads INFO rather than CONFIG, which hosted Redis usually disables. */
export async function settingWarnings(
  connection: RedisConnection,
  { shown }: RedisAddress,
): Promise<string[]> {
  const info = await connection.send((redis) => {
    return redis.info().catch((error: unknown) => {
      if (/^(NOPERM|ERR unknown command)/.test(reasonOf(error))) return '';
      throw error;
    });
  });
  const field = (name: string): string | undefined =>
    new RegExp(`^${name}:(\\S+)`, 'm').exec(info)?.[1];
  const policy = field('maxmemory_policy');
  const appendOnly = field('aof_enabled');

  const warnings: string[] = [];
  if (policy !== undefined && policy !== 'noeviction') {
    warnings.push(
      `Redis at ${shown} evicts keys when it is short of memory (${policy}), and may forget ` +
        'runs and leases. Set "maxmemory-policy noeviction".',
    );
  }
  if (appendOnly === '0') {
    warnings.push(
      `Redis at ${shown} keeps no append-only file, so a restart forgets recent runs and ` +
        'events. Set "appendonly yes".',
    );
  }
  if (policy === undefined || appendOnly === undefined) {
    warnings.push(
      `Redis at ${shown} does not show its settings. Make sure that it has ` +
        '"maxmemory-policy noeviction" and "appendonly yes".',
    );
  }
  return warnings;
}
