import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import type { RunOptions, SshSession, Upload } from './session.ts';
import { quote, remotePath } from './shell.ts';

const PRIVATE = 'private';
const CLEAN_UP_SECONDS = 30;

/** The deploy's folder on the machine, which only the login user and root can enter. */
export class RemoteWorkspace {
  readonly session: SshSession;
  private readonly folder: string;
  private readonly keyFiles = new Set(['minion.pem', 'master.pem']);
  private commands = 0;

  constructor(session: SshSession) {
    this.session = session;
    this.folder = `${remotePath(session.settings.tmpDir.replace(/(?<=.)\/+$/, ''))}-${randomUUID()}`;
  }

  path(name = ''): string {
    return name ? `${this.folder}/${name}` : this.folder;
  }

  /** A place that is emptied even with `keep_tmp`. */
  privatePath(name: string): string {
    return this.path(posix.join(PRIVATE, name));
  }

  /**
   * Makes the folders under sudo, so that `tmp_dir` can be anywhere, and a refusal comes before any
   * upload.
   */
  async create(subfolders: string[]): Promise<void> {
    const { sudo, login } = this.session.settings;
    const folders = this.quoted(['', PRIVATE, ...subfolders]);
    const steps = [`mkdir -p ${quote(posix.dirname(this.folder))}`, `mkdir -m 700 ${folders}`];
    if (sudo) steps.push(`chown -- ${quote(login.username)} ${folders}`);
    await this.session.run(`Making ${this.folder}`, steps.join(' && '));
  }

  /** Marks the file as holding a private key, so that it is removed with the other keys. */
  holdsKey(name: string): void {
    this.keyFiles.add(name);
  }

  /** Shell text that removes the files which hold private keys. */
  removalOfKeys(): string {
    return `rm -rf ${this.quoted([...this.keyFiles])}`;
  }

  /**
   * Runs shell text that may hold secrets, from a file, since command lines are public. `login` is
   * for the user's own commands, which are written for the login user's shell.
   */
  async run(
    what: string,
    text: string,
    shell: 'sh' | 'login',
    options?: RunOptions,
  ): Promise<void> {
    this.commands += 1;
    const file: Upload = {
      path: this.privatePath(`${this.commands}.sh`),
      text: `${text}\n`,
      mode: 0o600,
    };
    await this.session.upload([file]);
    // Session.run puts the login shell in $0.
    const interpreter = shell === 'login' ? '"${0:-/bin/sh}"' : '/bin/sh';
    await this.session.run(what, `exec ${interpreter} ${quote(file.path)}`, options);
  }

  /** `session` need not be the one that made the folder, which may be lost or stopped by now. */
  async remove(session: SshSession): Promise<void> {
    const { keepTmp, sudo } = session.settings;
    const removal = `rm -rf ${this.quoted(keepTmp ? [PRIVATE, ...this.keyFiles] : [''])}`;
    const options = { quiet: true, seconds: CLEAN_UP_SECONDS };
    try {
      await session.run('The clean-up', removal, { ...options, sudo: false });
    } catch (error) {
      if (!sudo) throw error;
      await session.run('The clean-up', removal, options);
    }
  }

  private quoted(names: string[]): string {
    return names.map((name) => quote(this.path(name))).join(' ');
  }
}
