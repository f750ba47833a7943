import { createReadStream } from 'node:fs';
import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import type { SFTPWrapper } from 'ssh2';
import { messageOf } from '../base/errors.ts';
import { asUser, type DeploySettings } from '../config/model/deploy.ts';
import { execute, type Command } from './command.ts';
import type { SshConnection } from './connect.ts';
import { DeployError } from './error.ts';
import { within } from './limits.ts';
import { quote, tethered } from './shell.ts';
import type { Transcript } from './transcript.ts';

export type Upload = { path: string; mode: number } & ({ text: string } | { localFile: string });

export interface RunOptions {
  /** Pass false to run as the login user even though the deploy uses sudo. */
  sudo?: boolean;
  /** Keeps the output out of the transcript. */
  quiet?: boolean;
  seconds?: number;
  /** The command and all that it has started end if the session does first, however that comes about. */
  isTethered?: boolean;
}

/** The command ran, and did not exit with status 0. */
export class CommandFailed extends DeployError {}

const UPLOADS_AT_ONCE = 8;

/** Commands and uploads over one connection, each with a time limit. */
export class SshSession {
  readonly settings: DeploySettings;
  readonly transcript: Transcript;
  readonly signal: AbortSignal | undefined;
  private readonly connection: SshConnection;
  private sftp: Promise<SFTPWrapper | undefined> | undefined;

  constructor(
    connection: SshConnection,
    settings: DeploySettings,
    transcript: Transcript,
    signal?: AbortSignal,
  ) {
    this.connection = connection;
    this.settings = asUser(settings, connection.username);
    this.transcript = transcript;
    this.signal = signal;
  }

  /** Runs shell text that holds no secret. `what` starts the sentence that reports a failure. */
  async run(what: string, text: string, options: RunOptions = {}): Promise<void> {
    const { tty, sudoPassword } = this.settings;
    const { sudo = this.settings.sudo, quiet = false, seconds, isTethered } = options;
    // Nobody is there to answer a question, so a command that asks one must not wait.
    const script = isTethered ? tethered(text, { tty }) : `exec </dev/null; ${text}`;
    const command = {
      line: `/bin/sh -c ${quote(script)} "$SHELL"`,
      tty,
      sudo: sudo ? { password: sudoPassword } : undefined,
      transcript: quiet ? undefined : this.transcript,
    };
    this.transcript.takeTail();
    await this.execute(what, command, seconds);
  }

  /** Uploads over SFTP, or through `cat` where the host has none. The folders must exist. */
  async upload(files: Upload[]): Promise<void> {
    this.transcript.takeTail();
    const sftp = await this.within('Starting SFTP', () => this.openSftp());
    const queue = files.values();
    const work = async () => {
      for (const file of queue) await (sftp ? this.put(sftp, file) : this.pipe(file));
    };
    // Every upload has ended before a failure is told, so that none lands after the clean-up.
    const workers = Array.from({ length: sftp ? UPLOADS_AT_ONCE : 1 }, work);
    await Promise.allSettled(workers);
    await Promise.all(workers);
  }

  private openSftp(): Promise<SFTPWrapper | undefined> {
    this.sftp ??= new Promise((resolve) => {
      this.connection.client.sftp((error, sftp) => {
        // A fault of the channel also fails the requests that are under way, which report it.
        resolve(error ? undefined : sftp.on('error', () => {}));
      });
    });
    return this.sftp;
  }

  private put(sftp: SFTPWrapper, file: Upload): Promise<void> {
    const { path, mode } = file;
    const send = promisify((done: (error?: Error | null) => void) => {
      if ('text' in file) sftp.writeFile(path, file.text, { mode }, done);
      else sftp.fastPut(file.localFile, path, { mode }, done);
    });
    return this.within(`The upload of ${path}`, () =>
      send().catch((error: unknown) => {
        throw new DeployError(`The upload of ${path} failed: ${messageOf(error)}.`);
      }),
    );
  }

  private pipe(file: Upload): Promise<void> {
    const path = quote(file.path);
    return this.execute(`The upload of ${file.path}`, {
      line: `cat > ${path} && chmod ${file.mode.toString(8)} ${path}`,
      tty: false,
      input: 'text' in file ? Readable.from([file.text]) : createReadStream(file.localFile),
      transcript: this.transcript,
    });
  }

  private async execute(what: string, command: Command, seconds?: number): Promise<void> {
    const stop = new AbortController();
    try {
      const run = () => execute(this.connection.client, command, stop.signal);
      const failure = await this.within(what, run, seconds);
      if (failure === undefined) return;
      this.connection.lost.throwIfAborted();
      throw new CommandFailed(`${what} ${failure}.`);
    } catch (error) {
      stop.abort();
      throw error;
    }
  }

  private within<Result>(
    what: string,
    work: () => Promise<Result>,
    seconds = this.settings.commandTimeout,
  ) {
    return within({ what, seconds, signals: [this.signal, this.connection.lost] }, work);
  }
}
