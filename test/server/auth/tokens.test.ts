import { createHash } from 'node:crypto';
import { describe, expect, it, onTestFinished } from 'vitest';
import { openBackend } from '../../../src/store/open/backend.ts';
import { Table } from '../../../src/store/records/table.ts';
import { allows, ROLES } from '../../../src/app/scope/caller.ts';
import { Tokens } from '../../../src/server/auth/tokens.ts';
import { BACKENDS, runCli } from '../../support/cli.ts';
import { startRedis } from '../../support/redis.ts';
import { scratchDirectory } from '../../support/scratch.ts';

/** Two connections to one empty store, as two daemons have. */
async function openTwice(kind) {
  const redis = kind === 'redis' ? await startRedis() : undefined;
  if (redis) onTestFinished(() => redis.stop());
  const choice = { kind, directory: scratchDirectory(), url: redis?.url, prefix: 'cloudctl' };
  const backends = [await openBackend(choice), await openBackend(choice)];
  for (const backend of backends) onTestFinished(() => backend.close());
  const [here, there] = backends.map((backend) => new Tokens(backend));
  return { here, there, backend: backends[0] };
}

it('a role may do what the weaker ones may', () => {
  expect(ROLES.map((role) => ROLES.filter((needed) => allows(role, needed)))).toEqual([
    ['read'],
    ['read', 'provision'],
    ['read', 'provision', 'admin'],
  ]);
});

it('a token with limits has a hash that release 0.1.0, which would ignore them, cannot match', async () => {
  const { here, backend } = await openTwice('local');
  const scope = { maps: ['stage-*'] };
  const secret = await here.create('ci', 'provision', { scope });
  expect(await here.authenticate(secret)).toEqual({ name: 'ci', role: 'provision', scope });
  const [stored] = (await new Table('tokens').all(backend.store)).values();
  expect(stored.sha256).not.toBe(createHash('sha256').update(secret).digest('hex'));
});

describe.each(BACKENDS)('on the %s backend', (kind) => {
  it('a token works on every daemon until it is revoked on any', async () => {
    const { here, there } = await openTwice(kind);
    const secret = await here.create('ci', 'provision');
    expect(await there.authenticate(secret)).toEqual({ name: 'ci', role: 'provision' });

    expect(await here.revoke('ci')).toBe(true);
    expect(await there.authenticate(secret)).toBeUndefined();

    await here.create('ci', 'provision');
    expect(await there.authenticate(secret)).toBeUndefined();
  });

  it('stores a hash, which is no token itself', async () => {
    const { here, backend } = await openTwice(kind);
    const secret = await here.create('ci', 'read');
    const sha256 = createHash('sha256').update(secret).digest('hex');
    const id = secret.split('_')[1];

    expect(await backend.store.entries('tokens')).toEqual([
      [id, { name: 'ci', role: 'read', createdAt: expect.any(String), sha256 }],
    ]);
    for (const guess of ['', id, sha256, `cloudctl_${id}_${sha256}`, `${secret}\n`]) {
      expect(await here.authenticate(guess)).toBeUndefined();
    }
  });

  it('daemons that start together make one first token', async () => {
    const { here, there } = await openTwice(kind);
    const secrets = await Promise.all([here, there, here, there].map((one) => one.ensureFirst()));

    const shown = secrets.filter(Boolean);
    expect(shown).toHaveLength(1);
    expect(await there.authenticate(shown[0])).toEqual({ name: 'admin', role: 'admin' });
    expect(await here.list()).toHaveLength(1);
  });

  it('a name is given once, even to two who ask at the same moment', async () => {
    const { here, there } = await openTwice(kind);
    const results = await Promise.allSettled([
      here.create('ci', 'read'),
      there.create('ci', 'admin'),
    ]);
    expect(results.map(({ status }) => status).sort()).toEqual(['fulfilled', 'rejected']);
    expect(await here.list()).toHaveLength(1);
  });
});

it('a start after the last token was revoked hands a new one over to be shown', async () => {
  const { here } = await openTwice('local');
  const first = await here.ensureFirst();
  await here.revoke('admin');

  const second = await here.ensureFirst();
  expect(await here.authenticate(second)).toMatchObject({ role: 'admin' });
  expect(await here.authenticate(first)).toBeUndefined();
});

it('CLOUDCTL_TOKEN is an admin token that is never stored, unless it is empty', async () => {
  const { backend } = await openTwice('local');
  const tokens = new Tokens(backend, 'from-the-environment\n');
  expect(await tokens.authenticate('from-the-environment')).toEqual({
    name: 'CLOUDCTL_TOKEN',
    role: 'admin',
  });
  expect(await tokens.authenticate('from-the')).toBeUndefined();
  expect(await tokens.ensureFirst()).toBeUndefined();
  expect(await tokens.list()).toEqual([]);
  expect(await new Tokens(backend, '').authenticate('')).toBeUndefined();
});

describe('cloudctl token', () => {
  function tokenCommand() {
    const env = { CLOUDCTL_STATE_DIR: scratchDirectory() };
    return (args, options) => runCli(`token ${args}`, { env, ...options });
  }

  it('prints only the secret, lists no secret, and warns on revoking the last', async () => {
    const token = tokenCommand();
    const made = await token('create ci --role provision');
    expect(made.code, made.stderr).toBe(0);
    expect(made.stdout).toMatch(/^cloudctl_[\da-f]{12}_[\da-f]{64}\n$/);

    expect((await token('list')).stdout).toMatch(/^NAME +ROLE +CREATED\nci +provision +\S+\n$/);
    expect((await token('list --out json')).json()).toEqual([
      { name: 'ci', role: 'provision', created_at: expect.any(String) },
    ]);
    expect((await token('list --out json --emulate')).json()).toEqual([]);

    expect(await token('revoke ci')).toMatchObject({
      code: 0,
      stderr: expect.stringContaining('That was the last token'),
    });
  });

  it('keeps no token whose secret nobody got', async () => {
    const token = tokenCommand();
    const { code } = await token('create ci --role admin', { shell: '"$@" > /dev/full' });
    expect(code).toBe(1);
    expect((await token('list --out json')).json()).toEqual([]);
  });

  it.each([
    ['delete ci', 'create, list or revoke'],
    ['create ci', '--role'],
    ['create ci --role root', 'read, provision, admin'],
    ['create CLOUDCTL_TOKEN --role read', 'cannot name a token'],
    ['create reconciler --role read', 'calls the reconciler so'],
    ['create ann@host --role read', 'marks a user of a host'],
    ['revoke nobody', 'No token is named "nobody"'],
  ])('refuses "%s"', async (args, message) => {
    expect(await tokenCommand()(args)).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(message),
    });
  });
});
