/** Reads all that a configuration's files want from Vault, in one round. */
import { isDeepStrictEqual } from 'node:util';
import type { VaultLookups } from '../files/sdb.ts';
import type { Node } from '../yaml/tree.ts';
import { VaultUnavailable } from './api.ts';
import { KvReader } from './kv.ts';
import { VaultSession } from './session.ts';
import { readVaultSettings } from './settings.ts';

export interface VaultReading {
  /** The value of each `sdb://` address. Where this round got none, an earlier one's stays. */
  values: Map<string, Node>;
  /** Why this round got no value, by address. */
  problems: Map<string, string>;
  /** The next round goes on with this login. */
  session?: VaultSession;
}

/** Whatever goes wrong with Vault or its settings is among the result's problems. */
export async function readVault(
  { settings: written, keys }: VaultLookups,
  directory: string,
  earlier?: VaultReading,
): Promise<VaultReading> {
  const settings = readVaultSettings(written, directory);
  const answers = new Map<string, Node | string>();
  let session = earlier?.session;
  let failure = typeof settings === 'string' ? settings : '';
  if (typeof settings !== 'string') {
    if (!session || !isDeepStrictEqual(session.settings, settings)) {
      session = new VaultSession(settings);
    }
    try {
      await session.prepare();
      const kv = new KvReader(session);
      for (const [uri, key] of keys) answers.set(uri, await kv.get(key));
    } catch (error) {
      if (!(error instanceof VaultUnavailable)) throw error;
      failure = error.message;
    }
  }

  const reading: VaultReading = { values: new Map(), problems: new Map(), session };
  for (const uri of keys.keys()) {
    const answer = answers.get(uri) ?? failure;
    if (typeof answer === 'string') reading.problems.set(uri, answer);
    const value = typeof answer === 'string' ? earlier?.values.get(uri) : answer;
    if (value) reading.values.set(uri, value);
  }
  return reading;
}
