/** Keeps one process logged in to Vault. Its token is only ever in memory. */
import { VaultApi, VaultUnavailable, type VaultReply } from './api.ts';
import type { AppRole, VaultSettings } from './settings.ts';

export class VaultSession {
  readonly settings: VaultSettings;
  private readonly api: VaultApi;
  private token?: string;
  private usesLeft = Infinity;

  constructor(settings: VaultSettings) {
    this.settings = settings;
    this.api = new VaultApi(settings);
    if ('token' in settings.login) this.token = settings.login.token;
  }

  /**
   * Readies the token for a round of reads. An AppRole's is kept for as long as it lasts, since its
   * secret id may be good for only a few logins.
   */
  async prepare(): Promise<void> {
    const { login, renewal } = this.settings;
    if (this.token === undefined || this.usesLeft === 0) return;
    // A token that may not look itself up may still read, and a read tells of one that is invalid.
    const { data = {} } = await this.call('auth/token/lookup-self');
    const minimum = renewal?.minimumTtl ?? 0;
    let left = data.expire_time === null ? Infinity : Number(data.ttl);
    // A daemon reads only now and then, so it cannot leave this to the last seconds as Salt does.
    if (renewal && data.renewable && left < Math.max(minimum, Number(data.creation_ttl) / 2)) {
      const { auth } = await this.call('auth/token/renew-self', { increment: renewal.increment });
      left = Number(auth?.lease_duration ?? left);
    }
    if ('roleId' in login && !(left > minimum)) this.token = undefined;
  }

  async call(path: string, body?: object): Promise<VaultReply> {
    const { login } = this.settings;
    if ('roleId' in login && (this.token === undefined || this.usesLeft === 0)) {
      await this.logIn(login);
    }
    this.usesLeft--;
    return this.api.call({ path, token: this.token, body });
  }

  private async logIn({ mount, roleId, secretId }: AppRole): Promise<void> {
    const path = `auth/${mount}/login`;
    const body = { role_id: roleId, secret_id: secretId };
    const { auth, summary } = await this.api.call({ path, body });
    if (typeof auth?.client_token !== 'string') {
      throw new VaultUnavailable(
        `Vault at ${this.settings.url} answered ${summary} to the login at ${path}. Check "role_id", ` +
          '"approle_mount", and that "secret_id" is good for a login by each command and worker',
      );
    }
    this.token = auth.client_token;
    this.usesLeft = Number(auth.num_uses) || Infinity;
  }
}
