import { type Call, DaemonConnection, isDaemonUrl, isToken } from '../../client/connection.ts';
import { DaemonError } from '../../client/error.ts';
import { badInput, EXIT, Exit } from '../exit.ts';
import type { Server } from '../settings.ts';

/** Talks to the daemon that a command names. Its errors name the setting that is to blame. */
export class RemoteDaemon {
  readonly connection: DaemonConnection;
  private readonly setting: string;

  constructor({ url, setting }: Server, token: string | undefined) {
    if (!isDaemonUrl(url)) {
      throw badInput(`${setting} must be a URL such as http://127.0.0.1:8090, with no password.`);
    }
    if (!token) throw badInput(`${setting} names a daemon, so CLOUDCTL_TOKEN must hold its token.`);
    if (!isToken(token)) throw badInput('CLOUDCTL_TOKEN has characters that no token has.');
    this.connection = new DaemonConnection({ url, token });
    this.setting = setting;
  }

  /** Sends a call once, since a second reboot would do harm. It waits for a slow cloud, but not for an absent daemon. */
  ask<Answer>(call: Pick<Call, 'path' | 'body'>): Promise<Answer> {
    return this.connection.json({ ...call, retryMs: 0, silenceMs: Infinity });
  }

  /** Refuses what the daemon has no route or field for. */
  refuse(what: string): never {
    throw badInput(
      `${this.setting} asks to act through a daemon, which ${what} cannot do. ` +
        "Run the command where the daemon's files are.",
    );
  }

  /** Throws what the user should see. */
  readonly explain = (error: unknown): never => {
    if (!(error instanceof DaemonError)) throw error;
    const { message, problem } = error;
    switch (problem?.status) {
      case undefined:
        throw new Exit(EXIT.failed, `${message} Check ${this.setting}.`);
      case 401:
      case 403:
        throw badInput(`The daemon refused CLOUDCTL_TOKEN. ${message}`);
      case 400:
      case 413:
      case 422:
        throw badInput(message);
      case 409:
      case 502:
        throw new Exit(EXIT.failed, message);
      default:
        throw new Exit(EXIT.failed, `The daemon that ${this.setting} names says: ${message}`);
    }
  };
}

export function hasStatus(error: unknown, status: number): error is DaemonError {
  return error instanceof DaemonError && error.problem?.status === status;
}
