import { DaemonConnection, type Call } from '../../client/connection.ts';
import { DaemonError } from '../../client/error.ts';
import type { Daemon, TokenRole } from '../api.ts';
import { Feed } from './feed.ts';
import { keepPastedMap } from './pasted-maps.ts';

/** A request that starts a run is sent again under its key for this long. */
const RESEND_MS = 15_000;

/** One token's use of the daemon that served the page. */
export class DashboardSession {
  readonly caller: Daemon['token'];
  readonly feed = new Feed();
  private readonly connection: DaemonConnection;
  private readonly ending = new AbortController();
  private readonly onEnd: (reason?: Error) => void;
  private earlierEvents?: Promise<void>;

  /** Rejects if the daemon does not take the token. */
  static async open(token: string, onEnd: (reason?: Error) => void): Promise<DashboardSession> {
    const url = new URL('.', location.href).href;
    const connection = new DaemonConnection({ url, token, retryMs: Infinity });
    const daemon = await connection.json<Daemon>({ path: 'v1/daemon', retryMs: 0 });
    return new DashboardSession(connection, daemon.token, onEnd);
  }

  constructor(
    connection: DaemonConnection,
    caller: Daemon['token'],
    onEnd: (reason?: Error) => void,
  ) {
    this.connection = connection;
    this.caller = caller;
    this.onEnd = onEnd;
    this.feed.follow(connection, this.ending.signal).catch((error: Error) => this.end(error));
  }

  /** Why this token cannot do that, if it cannot. */
  denial(deed: string, needed: Exclude<TokenRole, 'read'> = 'provision'): string | undefined {
    const { role } = this.caller;
    if (role === needed || role === 'admin') return undefined;
    return `${deed} needs the role ${needed}, and this token has ${role}.`;
  }

  get<Answer>(path: string, signal = this.ending.signal): Promise<Answer> {
    return this.call({ path, signal });
  }

  /** They are read once, when a page first asks. */
  readEarlierEvents(): Promise<void> {
    this.earlierEvents ??= this.feed.readEarlier(this.connection, this.ending.signal);
    return this.earlierEvents;
  }

  /** Sent once, since a reboot is not safe to repeat. */
  post<Answer>(path: string, body: object = {}): Promise<Answer> {
    return this.call({ path, body });
  }

  /** Starts a run and shows it. However often a request is sent with one key, one run starts. */
  async startRun(path: string, body: object, key: string): Promise<void> {
    const headers = { 'idempotency-key': key };
    const { id } = await this.call<{ id: string }>({ path, body, headers, retryMs: RESEND_MS });
    if ('map' in body && typeof body.map === 'string') keepPastedMap(body.map, id);
    location.hash = `#/runs/${id}`;
  }

  end(reason?: Error): void {
    if (this.ending.signal.aborted) return;
    this.ending.abort();
    this.onEnd(reason);
  }

  private call<Answer>(call: Call): Promise<Answer> {
    // Listing and planning take as long as the cloud does.
    return this.connection.json({ retryMs: 0, silenceMs: Infinity, ...call });
  }
}

export const problemOf = (error: unknown) =>
  error instanceof DaemonError ? error.problem : undefined;

/** A page that came over plain HTTP has no `randomUUID`. */
export const newIdempotencyKey = (): string => crypto.getRandomValues(new Uint32Array(4)).join('-');
