/** Reads and writes a backup. Its layout is a stored format: see docs/internals/stored-format.md. */
import { createHash, randomBytes } from 'node:crypto';
import { open, rename, rm, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { giveToFolderOwner } from '../../base/ownership.ts';
import { RefusedError } from '../../base/refused.ts';
import { decode, encode } from '../../events/codec.ts';
import { FORMAT_VERSION } from '../../store/format.ts';
import type { Page } from '../../store/transfer.ts';

const FILE_VERSION = 1;
const FIRST_LINE = /^cloudctl-backup (\d{1,9})\n/;
const LONGEST_FIRST_LINE = 32;
const LENGTH_BYTES = 4;
const DIGEST_BYTES = 32;

export interface BackupHeader {
  /** The records are in this format of the store. */
  format: number;
  takenAt: number;
  isEmulated: boolean;
  /** This is the same in all backups of one store, and of the stores restored from them. */
  lineage?: string;
  /** This is the fingerprint of the seal key, if there was one. */
  sealKey?: string;
}

/** Whatever is at `path` stays until the new file is on disk, and has been read back whole. */
export async function writeBackup(
  path: string,
  header: BackupHeader,
  pages: AsyncIterable<Page>,
): Promise<void> {
  const draft = `${path}.${randomBytes(4).toString('hex')}.partial`;
  const file = await open(draft, 'wx', 0o600);
  try {
    giveToFolderOwner(draft);
    const hash = createHash('sha256');
    const append = (bytes: Buffer) => {
      hash.update(bytes);
      return file.writeFile(bytes);
    };
    await append(Buffer.from(`cloudctl-backup ${FILE_VERSION}\n`));
    await append(frameOf(header));
    for await (const page of pages) await append(frameOf(page));
    await file.writeFile(hash.digest());
    await file.sync();
    await withBackup(draft, (backup) => backup.verify());
    await rename(draft, path);
  } finally {
    await file.close();
    await rm(draft, { force: true });
  }
  const folder = await open(dirname(path));
  await folder.sync().finally(() => folder.close());
}

function frameOf(value: BackupHeader | Page): Buffer {
  const frame = Buffer.concat([Buffer.alloc(LENGTH_BYTES), encode(value)]);
  frame.writeUInt32BE(frame.length - LENGTH_BYTES);
  return frame;
}

export async function withBackup<T>(path: string, use: (backup: BackupReader) => Promise<T>) {
  const file = await open(path);
  try {
    return await use(new BackupReader(path, file));
  } finally {
    await file.close();
  }
}

/** Each method rejects with RefusedError for a file that this release cannot trust. */
class BackupReader {
  private readonly path: string;
  private readonly file: FileHandle;

  constructor(path: string, file: FileHandle) {
    this.path = path;
    this.file = file;
  }

  /** Reads the header alone, and so does not tell whether the file is whole. */
  async header(): Promise<BackupHeader> {
    const { value: frame } = await this.frames().next();
    let header: BackupHeader;
    try {
      header = decode(frame as Buffer) as BackupHeader;
    } catch {
      throw this.damaged();
    }
    if (header.format > FORMAT_VERSION) throw this.tooNew();
    return header;
  }

  async verify(): Promise<void> {
    const frames = this.frames();
    while (!(await frames.next()).done);
  }

  /** The file is checked once more, so believe no page until the last has come. */
  async *pages(): AsyncGenerator<Page> {
    const frames = this.frames();
    await frames.next();
    for await (const frame of frames) yield decode(frame) as Page;
  }

  private async *frames(): AsyncGenerator<Buffer> {
    const start = String(await this.read(0, LONGEST_FIRST_LINE));
    const [line, version] = FIRST_LINE.exec(start) ?? [];
    if (!line) throw new RefusedError('request', `${this.path} is not a backup of cloudctl.`);
    if (Number(version) > FILE_VERSION) throw this.tooNew();

    const end = (await this.file.stat()).size - DIGEST_BYTES;
    const hash = createHash('sha256').update(line);
    let position = line.length;
    const take = async (length: number) => {
      if (position + length > end) throw this.damaged();
      const bytes = await this.read(position, length);
      if (bytes.length < length) throw this.damaged();
      position += length;
      hash.update(bytes);
      return bytes;
    };
    do yield await take((await take(LENGTH_BYTES)).readUInt32BE());
    while (position < end);
    if (!hash.digest().equals(await this.read(end, DIGEST_BYTES))) throw this.damaged();
  }

  private async read(position: number, length: number): Promise<Buffer> {
    const { buffer, bytesRead } = await this.file.read(Buffer.alloc(length), 0, length, position);
    return buffer.subarray(0, bytesRead);
  }

  private damaged(): RefusedError {
    return new RefusedError('request', `${this.path} is cut off, or has been altered.`);
  }

  private tooNew(): RefusedError {
    const message = `A newer cloudctl wrote ${this.path}, so upgrade cloudctl to use it.`;
    return new RefusedError('request', message);
  }
}
