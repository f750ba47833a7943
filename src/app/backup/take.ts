import { realpathSync, statSync } from 'node:fs';
import { RefusedError } from '../../base/refused.ts';
import { FORMAT_VERSION } from '../../store/format.ts';
import { openBackend, type BackendChoice } from '../../store/open/backend.ts';
import { withTransfer } from '../../store/open/transfer.ts';
import { ensureLineage } from '../../store/records/identity.ts';
import { sealKeyFingerprint } from '../../store/records/seal-key.ts';
import type { Page } from '../../store/transfer.ts';
import { withBackup, writeBackup, type BackupHeader } from './file.ts';

export interface BackupRequest {
  file: string;
  store: BackendChoice;
  sealKeyFile: string;
  isEmulated: boolean;
  /** An abort ends the work with the signal's reason, and leaves nothing behind. */
  signal?: AbortSignal;
}

/** Writes the store, as it is at one moment, to a file that only its owner can read. */
export function takeBackup(request: BackupRequest): Promise<BackupHeader> {
  const { file, store, sealKeyFile, isEmulated, signal } = request;
  return withTransfer(store, async (transfer) => {
    if (await transfer.isEmpty()) {
      throw new RefusedError(
        'missing',
        "The store is empty, so there is nothing to back up. Name the daemon's store with " +
          '--state-dir or --redis.',
      );
    }
    const lineage = await lineageOf(store);
    const path = await destinationFor(file, lineage);
    const sealKey = sealKeyFingerprint(sealKeyFile);
    const header = { format: FORMAT_VERSION, takenAt: Date.now(), isEmulated, lineage, sealKey };
    await writeBackup(path, header, untilAborted(transfer.snapshot(), signal));
    return header;
  });
}

/** A store on a full disk can be given no lineage, and needs its backup all the more. */
async function lineageOf(choice: BackendChoice): Promise<string | undefined> {
  const backend = await openBackend(choice);
  try {
    return await ensureLineage(backend.store).catch(() => undefined);
  } finally {
    await backend.close();
  }
}

/**
 * Only a backup of the same store is replaced. After a store has been lost, a nightly job would
 * otherwise overwrite its last backup with one of the new store that a daemon has made.
 */
async function destinationFor(file: string, lineage: string | undefined): Promise<string> {
  const existing = statSync(file, { throwIfNoEntry: false });
  if (!existing) return file;
  const refusal = (cause: string) =>
    new RefusedError('state', `${cause} It is not replaced: move it away, or name another file.`);
  if (!existing.isFile()) throw refusal(`${file} is not a regular file.`);
  if (existing.size > 0) {
    const earlier = await withBackup(file, (backup) => backup.header()).catch((error: unknown) => {
      throw error instanceof RefusedError ? refusal(error.message) : error;
    });
    if (!lineage || earlier.lineage !== lineage) {
      throw refusal(`${file} is a backup of another store.`);
    }
  }
  return realpathSync(file);
}

export async function* untilAborted(pages: AsyncIterable<Page>, signal?: AbortSignal) {
  for await (const page of pages) {
    signal?.throwIfAborted();
    yield page;
  }
}
