import { RefusedError } from '../../base/refused.ts';
import type { Backend, RecordWrite, Store } from '../../store/backend.ts';
import { decodeRecord } from '../../store/format.ts';
import { parseCursor } from '../../store/log-tail.ts';
import { withTransfer } from '../../store/open/transfer.ts';
import { declaredRecords } from '../../store/records/declared.ts';
import { markRestored } from '../../store/records/identity.ts';
import { sealKeyFingerprint } from '../../store/records/seal-key.ts';
import { notEmptyError, type Page, type RawEvent } from '../../store/transfer.ts';
import { recordControl } from '../audit/changes.ts';
import { webhookCursors } from '../forwarding/webhook-sender.ts';
import { setPaused } from '../reconcile/control.ts';
import { mapRecords, switches } from '../reconcile/records.ts';
import { withBackup, type BackupHeader } from './file.ts';
import { untilAborted, type BackupRequest } from './take.ts';
import { cancelUnfinishedRuns } from './unfinished.ts';

/**
 * These tables tell of processes that are gone. Without `forwarding`, Salt's bus starts at the end
 * of the log, and so hears no event twice. Every other table is restored, whether known or not.
 */
const LEFT_OUT = new Set(['workers', 'pauses', 'forwarding', 'framings']);

export interface RestoreRequest extends BackupRequest {
  caller: string;
  /** The files name these maps under `reconcile`. */
  reconciledMaps: string[];
  /** The restore goes on even if the backup's seal key is not at `sealKeyFile`. */
  withoutSealKey?: boolean;
}

export interface Restored {
  takenAt: number;
  /** These runs were unfinished when the backup was taken. */
  cancelledRuns: string[];
  pausedMaps: string[];
}

/** Fills an empty store from a backup, whole or not at all. */
export function restoreBackup(request: RestoreRequest): Promise<Restored> {
  return withBackup(request.file, async (backup) => {
    await backup.verify();
    const header = await backup.header();
    checkFit(header, request);

    return withTransfer(request.store, async (transfer) => {
      if (!(await transfer.isEmpty())) throw notEmptyError();
      const staging = await transfer.stage();
      try {
        const { backend } = staging;
        await fill(backend, untilAborted(backup.pages(), request.signal));
        const cancelledRuns = await cancelUnfinishedRuns(backend.store, header.takenAt);
        await markRestored(backend.store);
        await backend.store.commit({ writes: recordRestore(request.caller, header) });
        const pausedMaps = await pauseMaps(backend.store, request);
        await staging.publish();
        return { takenAt: header.takenAt, cancelledRuns, pausedMaps };
      } finally {
        await staging.close();
      }
    });
  });
}

function checkFit({ isEmulated, sealKey }: BackupHeader, request: RestoreRequest): void {
  const { file, sealKeyFile, withoutSealKey } = request;
  if (isEmulated !== request.isEmulated) {
    const [kind, advice] = isEmulated ? ['an emulation', 'Add'] : ['a real store', 'Remove'];
    throw new RefusedError('request', `${file} is a backup of ${kind}. ${advice} --emulate.`);
  }
  // A store that is used without its key gets a new one, and then needs both.
  if (!sealKey || withoutSealKey) return;
  const present = sealKeyFingerprint(sealKeyFile);
  if (present === sealKey) return;
  throw new RefusedError(
    'state',
    `The store's sealed secrets need the seal.key that it had, and ${sealKeyFile} is ` +
      `${present ? 'another key' : 'missing'}. Copy the old key there. If it is lost, add ` +
      '--without-seal-key to restore everything but those secrets.',
  );
}

/** The backup lacks the pauses and stops that followed it, which the first pass would undo. */
async function pauseMaps(store: Store, { reconciledMaps, caller }: RestoreRequest) {
  const before = await switches.all(store);
  const declared = await declaredRecords.all(store);
  const names = new Set([...reconciledMaps, ...declared.keys(), ...(await mapRecords.keys(store))]);
  const active = [...names].filter((name) => !before.get(name)?.isPaused).sort();
  for (const name of active) await setPaused(store, name, true, caller, declared.get(name)?.mapId);
  return active;
}

/** The audit trail lacks whatever happened between the backup and now, and so must tell of that. */
function recordRestore(caller: string, { takenAt }: BackupHeader): RecordWrite[] {
  const detail = `the backup of ${new Date(takenAt).toISOString()}`;
  return recordControl(caller, 'restore', { detail });
}

async function fill(backend: Backend, pages: AsyncIterable<Page>): Promise<void> {
  const { store } = backend;
  let log: LogFiller | undefined;
  for await (const page of pages) {
    if ('records' in page) {
      const writes = page.records
        .filter(([table]) => !LEFT_OUT.has(table))
        .map(([table, key, bytes]) => ({ table, key, value: decodeRecord(bytes) }));
      await store.commit({ writes });
    } else if ('drop' in page) {
      await store.commit({ drops: [page.drop] });
    } else {
      log ??= new LogFiller(backend, await webhookCursors.all(store));
      await log.append(page.events);
    }
  }
  await (log ?? new LogFiller(backend, await webhookCursors.all(store))).finish();
}

/** Events get new ids in a new log, so each webhook's cursor is moved to the same place among them. */
class LogFiller {
  private readonly backend: Backend;
  /** These cursors have not been passed yet. They are sorted, and named by their hooks. */
  private readonly cursors: [hook: string, id: string][];

  constructor(backend: Backend, cursors: Map<string, string>) {
    this.backend = backend;
    this.cursors = [...cursors].sort(([, a], [, b]) => compareIds(a, b));
  }

  async append(events: RawEvent[]): Promise<void> {
    const [next] = this.cursors;
    const undelivered = next ? events.findIndex(([id]) => compareIds(id, next[1]) > 0) : -1;
    const batch = undelivered === -1 ? events : events.slice(0, undelivered);
    await this.backend.store.commit({ events: batch.map(([, tag, body]) => ({ tag, body })) });
    if (undelivered === -1) return;
    await this.moveHere(this.cursors.splice(0, 1));
    await this.append(events.slice(undelivered));
  }

  finish(): Promise<void> {
    return this.moveHere(this.cursors);
  }

  private async moveHere(cursors: [hook: string, id: string][]): Promise<void> {
    const { store, events } = this.backend;
    const end = await events.end();
    await store.commit({ writes: cursors.map(([hook]) => webhookCursors.put(hook, end)) });
  }
}

function compareIds(a: string, b: string): number {
  const [first, second] = [parseCursor(a), parseCursor(b)];
  return first.time - second.time || first.sequence - second.sequence;
}
