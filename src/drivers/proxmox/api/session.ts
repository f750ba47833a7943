import { ageOf } from '../../../base/clock.ts';
import { DriverError } from '../../contract/errors.ts';
import type { ProxmoxLogin } from '../settings.ts';
import { dataOf, type Endpoints } from './endpoints.ts';
import { failureOfReply } from './failures.ts';

export interface AuthHeaders {
  headers: Record<string, string>;
  secrets: string[];
}

interface Ticket extends AuthHeaders {
  value: string;
  issuedAt: number;
}

/** A ticket lasts two hours. */
const RENEW_AFTER_MS = 60 * 60_000;
const LABEL = 'POST /access/ticket';

/** Proves who is calling: with the token, or with a ticket that is fetched once for all callers. */
export class ProxmoxSession {
  private readonly login: ProxmoxLogin;
  private readonly endpoints: Endpoints;
  private ticket?: Ticket;
  private fetching?: Promise<Ticket>;

  constructor(login: ProxmoxLogin, endpoints: Endpoints) {
    this.login = login;
    this.endpoints = endpoints;
  }

  async pass(): Promise<AuthHeaders> {
    const { login, ticket } = this;
    if (login.token !== undefined) {
      const authorization = `PVEAPIToken=${login.user}!${login.token}`;
      return { headers: { authorization }, secrets: [login.token.replace(/^[^=]*=/, '')] };
    }
    if (ticket && ageOf(ticket.issuedAt) < RENEW_AFTER_MS) return ticket;

    this.fetching ??= this.fetchTicket(login.password).finally(() => (this.fetching = undefined));
    return this.fetching;
  }

  /** Whether another pass might be accepted in place of this one. */
  discard(refused: AuthHeaders): boolean {
    if (this.ticket === refused) this.ticket = undefined;
    return this.login.token === undefined;
  }

  refusal(): DriverError {
    const setting = this.login.token === undefined ? 'password' : 'token';
    return new DriverError('credential', `Proxmox refused the ${setting} of ${this.login.user}.`);
  }

  /** A live ticket buys the next, which spares the realm's directory a login. */
  private async fetchTicket(password: string): Promise<Ticket> {
    const renewed = this.ticket && (await this.exchange(this.ticket.value));
    this.ticket = renewed ?? (await this.exchange(password));
    if (!this.ticket) throw this.refusal();
    return this.ticket;
  }

  /** Resolves to undefined if the secret is refused. */
  private async exchange(password: string): Promise<Ticket | undefined> {
    const { user: username } = this.login;
    const issuedAt = Date.now();
    const reply = await this.endpoints.send(
      { method: 'POST', path: '/access/ticket', params: { username, password } },
      { mayRepeat: true },
    );
    if (reply.status === 401) return undefined;
    if (reply.status !== 200) {
      throw failureOfReply(reply, { label: LABEL, isRead: true, secrets: [password] });
    }

    const data = dataOf(reply, LABEL) as Record<string, string | undefined> | null;
    const { ticket: value, CSRFPreventionToken: csrf = '', NeedTFA } = data ?? {};
    if (!value) return undefined;
    if (NeedTFA || value.includes('!tfa!')) {
      const message = `${username} has two-factor login, so a password is not enough. Give the provider a token.`;
      throw new DriverError('credential', message);
    }
    const headers = { cookie: `PVEAuthCookie=${value}`, csrfpreventiontoken: csrf };
    return { value, issuedAt, headers, secrets: [value, csrf] };
  }
}
