import { type Database, open, type RootDatabase, type RootDatabaseOptionsWithPath } from 'lmdb';
import { messageOf } from '../../base/errors.ts';
import { BackendError, closedError } from '../errors.ts';
import { checkFormat, FORMAT_VERSION } from '../format.ts';
import {
  checkNotCutShort,
  checkRoom,
  FILE_MODE,
  MAX_READERS,
  prepareStoreFile,
  reserveRoom,
  storeFileIn,
} from './files.ts';

type MetaKey = 'format' | 'created' | 'last-event';

/** The LMDB environment of a state directory. Its layout is described in docs/internals/stored-format.md. */
export class LocalDatabase {
  readonly meta: Database<number, MetaKey>;
  readonly records: Database<Uint8Array, Buffer>;
  /** The token of each lease. */
  readonly leases: Database<string, Buffer>;
  /** This records when each holder was last heard. */
  readonly holders: Database<number, string>;
  readonly events: Database<Uint8Array, number>;
  private readonly root: RootDatabase;
  private readonly directory: string;
  private closed = false;
  private hasFreshSnapshot = false;

  static async open(directory: string): Promise<LocalDatabase> {
    let root: RootDatabase | undefined;
    try {
      const path = prepareStoreFile(directory);
      const options: RootDatabaseOptionsWithPath & { permissionsMode: number } = {
        path,
        permissionsMode: FILE_MODE,
        // A commit is on disk when it returns, and no process ever reads one that is not.
        overlappingSync: false,
        maxReaders: MAX_READERS,
      };
      root = open(options);
      checkNotCutShort(root, path);
      return new LocalDatabase(root, directory);
    } catch (error) {
      await root?.close();
      throw failure('open', directory, error);
    }
  }

  private constructor(root: RootDatabase, directory: string) {
    this.root = root;
    this.directory = directory;
    this.meta = root.openDB('meta', { encoding: 'json' });
    checkFormat(this.meta.get('format') ?? FORMAT_VERSION);
    this.records = root.openDB('records', { keyEncoding: 'binary', encoding: 'binary' });
    this.leases = root.openDB('leases', { keyEncoding: 'binary', encoding: 'string' });
    this.holders = root.openDB('holders', { encoding: 'json' });
    this.events = root.openDB('events', { encoding: 'binary' });
    root.transactionSync(() => {
      if (this.meta.doesExist('format')) return;
      this.meta.putSync('format', FORMAT_VERSION);
      this.meta.putSync('created', Date.now());
    });
  }

  /** Sees one snapshot, which holds all that any process has committed. */
  read<Result>(look: () => Result): Result {
    if (this.closed) throw closedError();
    try {
      this.renewSnapshot();
      return look();
    } catch (error) {
      throw failure('read', this.directory, error);
    }
  }

  /**
   * Synchronous on purpose: the lock that all processes share is never held across a turn of the
   * event loop, and a failed commit is an exception rather than lmdb's unhandled rejections.
   * The store may grow by about `bytes`.
   */
  write<Result>(change: () => Result, bytes = 0): Result {
    if (this.closed) throw closedError();
    try {
      checkRoom(this.directory, bytes);
      return this.root.transactionSync(() => {
        reserveRoom(this.root, storeFileIn(this.directory), bytes);
        return change();
      });
    } catch (error) {
      // A failing disk cannot be foreseen, and LMDB leaves its line about that unended.
      if (messageOf(error).includes('Attempting to write page')) process.stderr.write('\n');
      throw failure('write to', this.directory, error);
    }
  }

  /**
   * A process can hear of another's commit only in a new callback of the event loop, so the reads
   * of one callback share a snapshot. lmdb renews it after this process's own writes.
   */
  private renewSnapshot(): void {
    if (this.hasFreshSnapshot) return;
    this.root.resetReadTxn();
    this.hasFreshSnapshot = true;
    process.nextTick(() => (this.hasFreshSnapshot = false));
  }

  close(): Promise<void> {
    this.closed = true;
    return this.root.close();
  }
}

function failure(verb: string, directory: string, cause: unknown): BackendError {
  const message = messageOf(cause);
  const reason = message.replace(/: Attempting to .*/s, '');
  return new BackendError(
    `Cannot ${verb} the store in ${directory}: ${reason}. Check that directory and its free ` +
      'space, or choose another with --state-dir, CLOUDCTL_STATE_DIR or state_dir.',
    { cause },
  );
}
