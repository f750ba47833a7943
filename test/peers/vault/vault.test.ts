/** Each value that starts with `secret0` is a canary, which nobody but the cloud may see. */
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { load } from '../../config/support.ts';
import { exits, until } from '../../e2e/fleet.ts';
import { BACKENDS, openSite } from '../../support/cli.ts';
import { makeToken, startDaemon, startWorker } from '../../support/daemon.ts';
import { storedBytes } from '../../support/stored.ts';
import { hasVault, startVault } from './server.ts';

const POLICY = `
  path "secret/data/*" { capabilities = ["read"] }
  path "secret/data" { capabilities = ["read"] }
  path "secret/data/private" { capabilities = ["deny"] }
  path "old/*" { capabilities = ["read"] }
`;
const STORES = { env: { driver: 'env' }, v: { driver: 'vault' } };
const json = JSON.stringify;

describe.skipIf(!hasVault)('Vault', () => {
  let vault;
  let roles = 0;

  beforeAll(async () => {
    vault = await startVault();
    await vault.call('sys/mounts/old', { type: 'kv', options: { version: '1' } });
    await vault.call('sys/auth/machines', { type: 'approle' });
    await vault.call('sys/policies/acl/reader', { policy: POLICY });
    await vault.call('old/db', { password: 'secret0old' });
    await put('db', { user: 'secret0user', password: 'secret0password', 'a/b': 'secret0slash' });
    await put('private', { password: 'secret0private' });
  });
  afterAll(() => vault.stop());

  const put = (path, data) => vault.call(`secret/data/${path}`, { data });
  const newToken = async (options) =>
    (await vault.call('auth/token/create', { policies: ['reader'], ...options })).auth.client_token;
  const secretsAmong = (requests) => requests.filter((path) => /^(secret|old)\//.test(path));

  async function newAppRole(options) {
    const role = `auth/machines/role/role${roles++}`;
    await vault.call(role, { token_policies: ['reader'], ...options });
    const { role_id } = (await vault.call(`${role}/role-id`)).data;
    const { secret_id } = (await vault.call(`${role}/secret-id`, {})).data;
    return { method: 'approle', approle_mount: 'machines', role_id, secret_id };
  }

  /** Reads a profile whose metadata looks each of the keys up. */
  function read(settings, keys, env = {}) {
    const metadata = Object.fromEntries(keys.map((key, index) => [`k${index}`, `sdb://v/${key}`]));
    const files = {
      master: json({ ...STORES, vault: settings }),
      'profiles/db.yml': json({ db: { extends: 'web', metadata } }),
    };
    vault.takeRequests();
    return load(files, { env }).readVault();
  }
  const valueOf = (configuration, key, ...path) =>
    configuration.resolveSecret({ sdb: `sdb://v/${key}`, path });

  it("reads KV 1 and 2 by each of Salt's spellings, and each secret once", async () => {
    const expected = {
      'secret/db/user': 'secret0user',
      'secret/db/password': 'secret0password',
      'secret/db?a/b': 'secret0slash',
      'old/db/password': 'secret0old',
    };
    const settings = { server: { url: `${vault.url}/` }, auth: { token: 'sdb://env/VAULT_TOKEN' } };
    const env = { VAULT_TOKEN: await newToken() };
    const configuration = await read(settings, Object.keys(expected), env);
    for (const [key, value] of Object.entries(expected)) {
      expect(valueOf(configuration, key)).toBe(value);
    }
    expect(secretsAmong(vault.takeRequests())).toEqual(['secret/data/db', 'old/db']);
    expect(await configuration.readVault()).toBe(configuration);

    const others = await read(settings, ['secret/data/db/user', 'secret/db'], env);
    expect(valueOf(others, 'secret/data/db/user')).toBe('secret0user');
    expect(valueOf(others, 'secret/db', 'password')).toBe('secret0password');
  });

  it('says why a lookup has no value, and reads the others', async () => {
    await put('gone', { password: 'secret0gone' });
    await vault.call('secret/data/gone', undefined, 'DELETE');
    await put('odd', { nothing: null, long: 2 ** 60 });
    const reasons = {
      'secret/db/pasword': 'the secret secret/db has no field "pasword"',
      'secret/gone/password': 'Vault has no secret at secret/gone',
      'secret/private/password':
        'answered 403 (permission denied) to a read of secret/data/private',
      'nowhere/db/password': 'answered 403',
      'secret/odd/nothing': 'is null',
      'secret/odd/long': 'Store it as text',
      'sys/auth/token': 'cloudctl reads only KV',
      'secret/db?version=1?user': 'has the form',
      secret: 'has the form',
    };
    const settings = { url: vault.url, auth: { token: await newToken() } };
    const configuration = await read(settings, [...Object.keys(reasons), 'old/db/password']);
    expect(Object.fromEntries(configuration.vaultProblems)).toEqual(
      Object.fromEntries(
        Object.entries(reasons).map(([key, why]) => [
          `sdb://v/${key}`,
          expect.stringContaining(why),
        ]),
      ),
    );
    expect(valueOf(configuration, 'old/db/password')).toBe('secret0old');
    expect(configuration.readProfile('web', ['a']).specs).toHaveLength(1);
    const { diagnostics } = configuration.readProfile('db', ['a']);
    expect(diagnostics).toContainEqual(
      expect.objectContaining({ summary: 'Unresolved sdb value' }),
    );
    expect(json(diagnostics)).not.toContain('secret0');
  });

  it('logs in with an AppRole once, and again only when its token is spent or revoked', async () => {
    const logins = () => vault.takeRequests().filter((path) => path.endsWith('/login')).length;
    const keys = ['secret/db/user', 'old/db/password'];
    const configuration = await read({ url: vault.url, auth: await newAppRole() }, keys);
    expect(await configuration.readVault()).toBe(configuration);
    expect(logins()).toBe(1);

    await vault.call('sys/leases/revoke-prefix/auth/machines/login', { sync: true });
    expect((await configuration.readVault()).vaultProblems.size).toBe(0);
    expect(logins()).toBe(1);

    const sparing = await read(
      { url: vault.url, auth: await newAppRole({ token_num_uses: 1 }) },
      keys,
    );
    expect(valueOf(sparing, 'old/db/password')).toBe('secret0old');
    expect(await sparing.readVault()).toBe(sparing);

    const auth = { ...(await newAppRole()), secret_id: 'secret0wrong' };
    const [...problems] = (await read({ url: vault.url, auth }, keys)).vaultProblems.values();
    expect(problems).toEqual(keys.map(() => expect.stringMatching(/answered 400 .* to the login/)));
    expect(problems.join()).not.toContain('secret0');
    expect(logins()).toBe(1);
  });

  it('renews a token as token_lifecycle says', async () => {
    async function ttlAfter(token_lifecycle) {
      const token = await newToken({ ttl: '1h' });
      await read({ url: vault.url, auth: { token, token_lifecycle } }, ['old/db/password']);
      return Math.round((await vault.call('auth/token/lookup', { token })).data.ttl / 3600);
    }
    expect(await ttlAfter({ renew_increment: '5h' })).toBe(1);
    expect(await ttlAfter({ minimum_ttl: '2h', renew_increment: '5h' })).toBe(5);
    expect(await ttlAfter({ minimum_ttl: '2h', renew_increment: false })).toBe(1);
  });

  it('trusts a certificate as verify says', async () => {
    const secure = await startVault({ tls: true });
    onTestFinished(() => secure.stop());
    async function problemWith(verify) {
      const settings = { server: { url: secure.url, verify }, auth: { token: secure.rootToken } };
      return [...(await read(settings, ['secret/db/user'])).vaultProblems.values()].join();
    }
    expect(await problemWith(undefined)).toMatch(/certificate is not trusted .* "verify"/);
    for (const verify of [secure.caFile, readFileSync(secure.caFile, 'utf8'), false]) {
      expect(await problemWith(verify)).toBe('Vault has no secret at secret/db');
    }
  });

  async function openVaultSite({ backend, main } = {}) {
    await put('app', { motto: 'secret0first', project: 'demo' });
    const settings = { url: vault.url, auth: await newAppRole(), client: { max_retries: 0 } };
    const profile = { extends: 'node', metadata: { motto: 'sdb://v/secret/app/motto' } };
    const files = {
      cloud: json({ ...STORES, vault: settings, ...main }),
      'cloud.profiles.d/app.conf': json({ app: profile }),
      'maps/apps.yml': '# cloudctl-map: apps\napp: [a1, a2, a3]\n',
    };
    const site = await openSite({ backend, files });
    const mottos = () =>
      Object.fromEntries(
        site.cloud
          .snapshot()
          .instances.map(({ name, metadata }) => [
            name,
            metadata.items?.find(({ key }) => key === 'motto')?.value,
          ]),
      );
    vault.takeRequests();
    return { ...site, mottos, secretId: settings.auth.secret_id };
  }

  it.each(BACKENDS)('gives a secret to the cloud and to nobody else, on %s', async (backend) => {
    const site = await openVaultSite({ backend });
    const worker = backend === 'redis' ? await startWorker(site) : undefined;
    await put('app', { motto: 'secret0second' });
    vault.takeRequests();

    const said = [await exits(0, site.run('-m maps/apps.yml -P -y -l debug --out json'))];
    expect(Object.values(site.mottos())).toEqual(Array(3).fill('secret0second'));
    // The command reads it for its plan, and the worker for the run.
    expect(secretsAmong(vault.takeRequests())).toHaveLength(worker ? 2 : 1);

    await put('app', { motto: 'secret0third' });
    const plan = await site.run('plan -m maps/apps.yml --out json');
    expect(plan.stdout).toContain('metadata.motto');
    said.push(plan);
    for (const args of ['-F', 'events', 'why a1']) said.push(await exits(0, site.run(args)));
    mkdirSync(site.stateDir, { recursive: true });
    const everything = [
      ...said.map(({ stdout, stderr }) => stdout + stderr),
      worker?.printed('stderr'),
      await storedBytes(site),
    ].join();
    expect(everything).not.toMatch(/secret0|hvs\./);
    expect(everything).not.toContain(site.secretId);
    // Nothing has been sealed either, or there would be a key.
    expect(existsSync(`${site.stateDir}/seal.key`)).toBe(false);
  });

  it('fails the machines of a worker that cannot read Vault, and says why', async () => {
    const auth = { token: 'sdb://env/VAULT_TOKEN' };
    const site = await openVaultSite({
      backend: 'redis',
      main: { vault: { url: vault.url, auth } },
    });
    await startWorker(site, { env: { VAULT_TOKEN: 'secret0invalid' } });
    const env = { VAULT_TOKEN: await newToken() };
    const { stderr } = await exits(1, site.run('-p app a1 -y', { env }));
    expect(stderr).toMatch(/no value for sdb:\/\/v\/secret\/app\/motto: Vault at \S+ answered 403/);
    expect(site.instances()).toEqual([]);
  });

  it('has a daemon read once for each run, and start none on a value that it cannot confirm', async () => {
    const site = await openVaultSite();
    const provider = readFileSync(`${site.directory}/cloud.providers.d/00-gce.conf`, 'utf8');
    site.write({
      'cloud.providers.d/00-gce.conf': provider.replace('demo', 'sdb://v/secret/app/project'),
    });
    const daemon = await startDaemon(site);
    const create = (name) =>
      daemon.request('POST', '/v1/runs?wait', { body: { profile: 'app', names: [name] } });
    vault.takeRequests();

    expect((await create('b1')).body.status).toBe('succeeded');
    expect(secretsAmong(vault.takeRequests())).toEqual(['secret/data/app']);
    await put('app', { motto: 'secret0second', project: 'demo' });
    const env = { CLOUDCTL_SERVER: daemon.url, CLOUDCTL_TOKEN: daemon.token };
    await exits(0, site.run('-p app b2 -y', { env }));
    expect(site.mottos()).toEqual({ b1: 'secret0first', b2: 'secret0second' });
    // The daemon keeps its token, and its client needs none.
    expect(vault.takeRequests()).not.toContain('auth/machines/login');

    await vault.seal();
    const [refused, listing] = [await create('b3'), await daemon.request('GET', '/v1/machines')];
    await vault.unseal();
    expect(refused.status).toBe(422);
    expect(refused.text).toContain('answered 503 (Vault is sealed)');
    expect(listing.body.machines).toHaveLength(2);
    expect((await create('b3')).body.status).toBe('succeeded');
    expect(refused.text + listing.text + json(daemon.log())).not.toContain('secret0');
  });

  it('reads a lookup that an edit adds, and nothing while the files stay as they are', async () => {
    const site = await openVaultSite();
    const daemon = await startDaemon(site);
    vault.takeRequests();
    const profile = { extends: 'node', metadata: { motto: 'sdb://v/old/db/password' } };
    site.write({ 'cloud.profiles.d/more.conf': json({ more: profile }) });
    await daemon.waitFor('stderr', /Reloaded the configuration/);
    // The daemon has looked at the files at least twice by now.
    expect(secretsAmong(vault.takeRequests()).sort()).toEqual(['old/db', 'secret/data/app']);

    await daemon.request('POST', '/v1/runs?wait', { body: { profile: 'more', names: ['c1'] } });
    expect(site.mottos()).toEqual({ c1: 'secret0old' });
  });

  it('lets no posted map read Vault', async () => {
    const site = await openVaultSite();
    const daemon = await startDaemon(site);
    const token = await makeToken(site, 'team', 'provision');
    const lookup = 'sdb://v/secret/db/password';
    const bodies = [
      { map: { node: [{ x: { metadata: { a: lookup } } }] } },
      { map: { node: [{ x: { grains: { a: 'sdb://v/secret/app/motto' } } }] } },
      { profile: 'node', names: ['x'], overrides: { metadata: json({ a: lookup }) } },
      { map: { node: [{ x: { vault: { url: vault.url } } }] } },
      { map: 'node: [x{{ opts.vault.auth.secret_id }}]' },
      { map: `node: [x{{ salt['sdb.get']('${lookup}') }}]` },
    ];
    for (const body of bodies) {
      const { status, text } = await daemon.request('POST', '/v1/runs?wait', { body, token });
      expect(status, text).toBe(422);
      expect(text).not.toMatch(new RegExp(`secret0|${site.secretId}`));
    }
    expect(vault.takeRequests()).not.toContain('secret/data/db');
  });

  it('mends no machine during an outage, updates it after a rotation, and backs no value up', async () => {
    const reconcile = {
      apps: { interval: 1, update: true, replace: true, prune: true, max_destroy: 3 },
    };
    const site = await openVaultSite({ main: { reconcile } });
    const daemon = await startDaemon(site);
    const ids = () => site.cloud.snapshot().instances.map(({ id }) => id);
    const passes = async () => (await daemon.request('GET', '/v1/reconcile')).text;
    await until(async () => expect(await passes()).toContain('"ok"'));
    await until(() => expect(Object.values(site.mottos())).toEqual(Array(3).fill('secret0first')));
    const before = ids();

    await vault.seal();
    try {
      await until(async () => expect(await passes()).toContain('Vault is sealed'));
      await exits(2, site.run('-m maps/apps.yml --replace --prune -y'));
    } finally {
      await vault.unseal();
    }
    expect(Object.values(site.mottos())).toEqual(Array(3).fill('secret0first'));

    await put('app', { motto: 'secret0second' });
    await until(() => expect(Object.values(site.mottos())).toEqual(Array(3).fill('secret0second')));
    expect(ids()).toEqual(before);

    const file = `${site.directory}/backup`;
    await exits(0, site.run(`backup ${file}`));
    const backup = readFileSync(file, 'utf8');
    expect(backup).toContain('sdb://v/secret/app/motto');
    expect(backup).not.toMatch(new RegExp(`secret0|hvs\\.|${site.secretId}`));
  });

  it('repairs a reconciled machine with what Vault holds by then', async () => {
    const reconcile = { apps: { interval: 1 } };
    const site = await openVaultSite({ main: { reconcile } });
    await startDaemon(site);
    await until(() => expect(site.mottos().a3).toBe('secret0first'));
    await put('app', { motto: 'secret0second' });
    site.write({ 'maps/apps.yml': '# cloudctl-map: apps\napp: [a1, a2, a3, a4]\n' });
    await until(() => expect(site.mottos().a4).toBe('secret0second'));
  });
});
