/** These are the cases that a real Vault cannot be made to show. test/peers/vault/ has the others. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, it, onTestFinished } from 'vitest';
import { load } from './support.ts';

const LOOKUP = 'sdb://v/kv/db/password';
const TOKEN = 'the-vault-token';
const QUICK = { backoff_factor: 0, backoff_jitter: 0 };

const loadWith = (vault, files = {}, options = {}) =>
  load(
    {
      cloud: JSON.stringify({ env: { driver: 'env' }, v: { driver: 'vault' }, vault }),
      'profiles/db.yml': `db: {extends: web, metadata: {motto: "${LOOKUP}"}}`,
      ...files,
    },
    options,
  );
const problemWith = async (vault) => (await loadWith(vault).readVault()).vaultProblems.get(LOOKUP);

/** Answers the reads of the secret with `replies` in turn, then with the secret. */
async function serve(...replies) {
  const reads = [];
  const server = createServer(({ url, headers }, response) => {
    if (!url.endsWith('/kv/db') || url.includes('/sys/')) return void response.writeHead(403).end();
    reads.push({ url, headers });
    const reply = replies.shift() ?? [200, { data: { password: 'from-vault' } }];
    if (reply === 'hang') return;
    const [status, body, more] = reply;
    response.writeHead(status, more).end(typeof body === 'string' ? body : JSON.stringify(body));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return { reads, url, settings: { url, auth: { token: TOKEN }, client: QUICK } };
}

const USABLE = { url: 'http://127.0.0.1:1', auth: { token: TOKEN } };

it.each([
  [undefined, `neither the main file nor the master's has "vault"`],
  [{ auth: { token: TOKEN } }, 'It needs "server.url"'],
  [{ url: USABLE.url }, 'It needs "auth.token"'],
  [{ ...USABLE, auth: { method: 'approle' } }, '"auth.role_id"'],
  [{ ...USABLE, url: 'vault.example.com' }, '"url" must have the form'],
  [{ ...USABLE, url: `http://me:${TOKEN}@127.0.0.1:1` }, 'with no login'],
  [{ ...USABLE, auth: { token: 'sdb://env/UNSET' } }, 'UNSET is unset or empty'],
  [{ ...USABLE, auth: { token: { wrap_info: { token: TOKEN } } } }, '"token" must be text'],
  [{ ...USABLE, auth: { method: 'wrapped_token', token: TOKEN } }, 'can be opened once'],
  [{ ...USABLE, server: { namespce: 'a' } }, 'Did you mean "namespace"?'],
  [{ ...USABLE, server: 'a' }, '"server" must be a mapping'],
  [{ ...USABLE, verify: 'absent.pem' }, 'no such file'],
  [{ ...USABLE, client: { max_retries: 'many' } }, '"max_retries" must be a number'],
])('refuses the settings %j', async (vault, reason) => {
  const problem = await problemWith(vault);
  expect(problem).toContain(reason);
  expect(problem).not.toContain(TOKEN);
});

it("takes a master's whole option, and only its credentials for secrets", async () => {
  const { reads, url } = await serve();
  const vault = {
    url,
    namespace: 'older',
    server: { url: USABLE.url, namespace: 'newer', url_alts: [] },
    auth: { token: TOKEN, ttl: 60, uses: 5, token_backend: 'disk' },
    cache: { backend: 'disk', secret: 'ttl' },
    issue: { type: 'token', token: { role_name: 'minions' } },
    keys: ['sdb://keyring/unseal'],
    policies: ['saltstack/minions'],
  };
  const configuration = await loadWith(vault).readVault();
  expect(reads).toMatchObject([
    { headers: { 'x-vault-namespace': 'older', 'x-vault-token': TOKEN } },
  ]);
  expect(configuration.diagnostics('everything')).toEqual([]);
  expect(configuration.listSecrets()).toEqual([TOKEN, 'from-vault']);
  expect(configuration.writtenMain()).toEqual({ values: {}, withheld: [], secretHashes: [] });
});

it('retries as "client" says, and follows a standby to the active node', async () => {
  const active = await serve([429], [503]);
  const location = `${active.url}/v1/kv/db`;
  const standby = await serve(...Array(3).fill([307, '', { location }]));
  expect(await problemWith(standby.settings)).toBeUndefined();
  expect(active.reads.map(({ headers }) => headers['x-vault-token'])).toEqual(Array(3).fill(TOKEN));

  for (const client of [{ max_retries: 0 }, { retry_status: null }]) {
    const { settings } = await serve([503, { errors: [`sealed for ${TOKEN}`] }]);
    expect(await problemWith({ ...settings, client })).toMatch(/503 \(sealed for \[redacted]\)$/);
  }
  const silent = await serve('hang');
  const client = { connect_timeout: 0.1, read_timeout: 0.1 };
  expect(await problemWith({ ...silent.settings, client })).toContain('no answer came in 0.2 s');
});

it('quotes nothing of an answer that it cannot read', async () => {
  const { settings } = await serve([200, '{"data": {"password": "from-vault']);
  expect(await problemWith(settings)).toMatch(/answered 200 to a read of kv\/db$/);
});

it('keeps a value through an outage for listings, and not for runs', async () => {
  const { settings } = await serve(undefined, [400]);
  const before = await loadWith(settings).readVault();
  const during = await before.readVault();
  expect(during.fingerprint()).toBe(before.fingerprint());
  expect(during.readProfile('db', ['a']).specs).toHaveLength(1);
  expect(during.forRun().readProfile('db', ['a']).specs).toEqual([]);
  expect(during.forRun().readProfile('web', ['a']).specs).toHaveLength(1);
  expect((await during.readVault()).forRun().readProfile('db', ['a']).specs).toHaveLength(1);
});

it("stores a value that a map's template has copied as its reference", async () => {
  const { settings } = await serve();
  const map = 'web: [{a: {metadata: {password: {{ opts.profiles.db.metadata.motto }} }}}]';
  const configuration = await loadWith(settings, { 'map.yml': map }).readVault();
  expect(configuration.readMap('map.yml').specs[0].secrets).toEqual([
    { value: 'from-vault', reference: { sdb: LOOKUP, path: [] } },
  ]);
});

it('gives an emulation stand-ins, and calls nobody', async () => {
  const { settings, reads } = await serve();
  const configuration = await loadWith(settings, {}, { isEmulated: true }).readVault();
  const reference = configuration.readProfile('db', ['a']).specs[0].secrets[0].reference;
  expect(configuration.resolveSecret(reference)).toMatch(/^vault-stand-in-/);
  expect(reads).toEqual([]);
});
