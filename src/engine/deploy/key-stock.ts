import type { InstallSettings } from '../../config/model/deploy.ts';
import { generateKeyPair, type KeyPair } from '../../ssh/minion-keys.ts';

/** Key pairs that are made while their machines are being created. They live in memory only. */
export class KeyStock {
  private readonly bySize = new Map<number, Promise<KeyPair>[]>();
  private readonly closing = new AbortController();

  /** Begins the pairs that this install will take. Any install of that size may take them. */
  order({ keySize, keys, makeMinion, master }: InstallSettings): void {
    const pairs = this.bySize.get(keySize) ?? [];
    this.bySize.set(keySize, pairs);
    if (makeMinion && !keys) pairs.push(this.begin(keySize));
    if (master) pairs.push(this.begin(keySize));
  }

  take(size: number): Promise<KeyPair> {
    return this.bySize.get(size)?.shift() ?? generateKeyPair(size);
  }

  /** Pairs for machines that failed, or that another worker deployed, are not made any more. */
  close(): void {
    this.closing.abort();
    this.bySize.clear();
  }

  private begin(size: number): Promise<KeyPair> {
    const pair = generateKeyPair(size, this.closing.signal);
    // Whoever takes the pair hears of a failure.
    pair.catch(() => undefined);
    return pair;
  }
}
