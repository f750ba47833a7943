import { spawn, type ChildProcessByStdio } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Writable } from 'node:stream';

/** Less than a lease outlives its holder, so that whoever takes the run over finds Ansible gone. */
export const GRACE_SECONDS = 3;

/** SSH's control sockets go in the directory, so its path must be short and need no quoting. */
const USABLE_PARENT = /^[\w./-]{1,24}$/;

/** The watchdog's input ends when this process does, however that comes about. */
const WATCHDOG = `
read -r group && read -r nothing
if [ -n "$group" ] && kill -s TERM -- "-$group"; then
  sleep ${GRACE_SECONDS}
  kill -s KILL -- "-$group"
fi
rm -rf "$1"`;

type Watchdog = ChildProcessByStdio<Writable, null, null>;

/** A private directory for one playbook. Neither it nor the process that uses it outlives ours. */
export class Scratch {
  readonly directory: string;
  private readonly watchdog: Watchdog;

  private constructor(directory: string, watchdog: Watchdog) {
    this.directory = directory;
    this.watchdog = watchdog;
  }

  static async open(): Promise<Scratch> {
    const parent = USABLE_PARENT.test(tmpdir()) ? tmpdir() : '/tmp';
    const directory = await mkdtemp(join(parent, 'cloudctl-'));
    const watchdog = spawn('/bin/sh', ['-c', WATCHDOG, 'cloudctl-watchdog', directory], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    // If somebody has ended it, `close` still does its work.
    watchdog.stdin.on('error', () => {});
    await once(watchdog, 'spawn');
    return new Scratch(directory, watchdog);
  }

  /** Resolves to the file's path. */
  async write(name: string, content: string | Buffer): Promise<string> {
    const path = join(this.directory, name);
    await writeFile(path, content, { mode: 0o600 });
    return path;
  }

  /** Returns undefined if there is no such file yet. */
  async readJson(name: string): Promise<unknown> {
    try {
      return JSON.parse(await readFile(join(this.directory, name), 'utf8'));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw error;
    }
  }

  /** Arranges for the process group to be ended if this process dies before `close`. */
  guard(group: number): void {
    this.watchdog.stdin.write(`${group}\n`);
  }

  async close(): Promise<void> {
    try {
      await rm(this.directory, { recursive: true, force: true, maxRetries: 3 });
    } finally {
      this.watchdog.kill('SIGKILL');
    }
  }
}
