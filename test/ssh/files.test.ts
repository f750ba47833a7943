import { createHash, createPrivateKey, createPublicKey } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import { fingerprint, generateKeyPair, shortFingerprint } from '../../src/ssh/minion-keys.ts';
import { PkiDir } from '../../src/ssh/pki-dir.ts';
import { acceptKey, lookUpKey, passKey, removeKey } from '../../src/ssh/pki.ts';
import { preflight } from '../../src/ssh/preflight.ts';
import { renderScript } from '../../src/ssh/render.ts';
import { downloadBootstrap, findScript } from '../../src/ssh/script.ts';
import { Transcript } from '../../src/ssh/transcript.ts';
import { scratchDirectory } from '../support/scratch.ts';
import { makeSshKey } from '../support/sshd.ts';
import { keys, settingsFor } from './support.ts';

const pem = (body) => `-----BEGIN PUBLIC KEY-----\n${body}\n-----END PUBLIC KEY-----\n`;
const sha256 = (text) => createHash('sha256').update(text).digest('hex');

describe('minion keys', () => {
  test('are RSA pairs in the forms that Salt writes', () => {
    expect(keys.privateKey).toMatch(/^-----BEGIN RSA PRIVATE KEY-----\n/);
    expect(createPrivateKey(keys.privateKey).asymmetricKeyDetails).toEqual({
      modulusLength: 2048,
      publicExponent: 65537n,
    });
    expect(createPublicKey(keys.privateKey).export({ type: 'spki', format: 'pem' })).toBe(
      keys.publicKey,
    );
  });

  test('leave threads free for files, and are not begun once cancelled', async () => {
    const cancel = new AbortController();
    const pairs = Promise.allSettled(
      Array.from({ length: 200 }, () => generateKeyPair(2048, cancel.signal)),
    );
    await stat('.');
    cancel.abort();
    expect((await pairs).filter(({ status }) => status === 'fulfilled').length).toBeLessThan(100);
  });

  test('have the fingerprint of their inner lines', () => {
    expect(fingerprint(pem('AAAA\r\nBBBB'))).toBe(sha256('AAAA\nBBBB\n').match(/../g).join(':'));
  });
});

describe('pki_dir', () => {
  test('accepts one of several keys that race for an id, and that one again', async () => {
    const pki = new PkiDir(scratchDirectory());
    const accept = (publicKey) => acceptKey(pki, { id: 'web1', publicKey, owner: publicKey[27] });
    const rivals = ['A', 'B', 'C'].map(pem);
    const results = await Promise.allSettled(rivals.map(accept));
    const winners = rivals.filter((_, index) => results[index].status === 'fulfilled');
    expect(winners).toEqual([(await lookUpKey(pki, 'web1')).accepted]);

    await accept(winners[0].trim());
    await expect(accept(pem('D'))).rejects.toThrow('already accepts another key for web1');
    expect(readdirSync(join(pki.place, 'minions'))).toEqual(['web1']);
  });

  test("keeps a renamed machine's key from a new machine of its old name", async () => {
    const pki = new PkiDir(scratchDirectory());
    await acceptKey(pki, { id: 'web1', publicKey: pem('A'), owner: 'aws/web1' });
    await passKey(pki, { id: 'web1', owner: 'aws/web1' }, 'aws/old');
    await passKey(pki, { id: 'web1', owner: 'aws/stranger' }, 'aws/thief');
    const taking = acceptKey(pki, { id: 'web1', publicKey: pem('B'), owner: 'aws/web1' });
    await expect(taking).rejects.toThrow('already accepts another key');
    expect(await lookUpKey(pki, 'web1')).toMatchObject({ accepted: pem('A'), owner: 'aws/old' });
  });

  test('loses only the key that is meant', async () => {
    const files = { 'minions/web1': pem('A'), 'minions/web1.other': pem('A') };
    const pki = new PkiDir(scratchDirectory(files));
    const remove = (key) => removeKey(pki, { id: 'web1', fingerprint: shortFingerprint(key) });
    await remove(pem('B'));
    expect(readdirSync(join(pki.place, 'minions'))).toHaveLength(2);
    await remove(pem('A'));
    await removeKey(pki, { id: 'web1' });
    expect(readdirSync(join(pki.place, 'minions'))).toEqual(['web1.other']);
  });

  test.each(['', '..', '../master.pem', 'a\nb'])('refuses the id %j', async (id) => {
    const removal = removeKey(new PkiDir(scratchDirectory()), { id });
    await expect(removal).rejects.toThrow('cannot name a key file');
  });
});

const SALTS = '#!/bin/sh\n__ScriptName="bootstrap-salt.sh"\necho "${#1}" {{ {%\n';

/** Redirects to the files, as a release page does. */
async function releases(files) {
  const requests = [];
  const server = createServer(({ url }, response) => {
    requests.push(url);
    if (url.startsWith('/latest/'))
      return response.writeHead(302, { location: url.slice('/latest'.length) }).end();
    response.writeHead(url in files ? 200 : 404).end(files[url]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { requests, bootstrapUrl: `http://127.0.0.1:${server.address().port}/latest/b.sh` };
}

describe('scripts', () => {
  test('are found by path, or by name in the order of the search path', async () => {
    const searchPath = [
      scratchDirectory({ 'a.sh': 'first' }),
      scratchDirectory({ a: 'second', b: 'b' }),
    ];
    const textOf = async (name) => (await findScript({ name, searchPath })).text;
    expect(await Promise.all(['a', 'a.sh', 'b', join(searchPath[1], 'a')].map(textOf))).toEqual([
      'first',
      'first',
      'b',
      'second',
    ]);
    expect(await textOf('None')).toBe('#!/bin/sh\n');
    await expect(textOf('absent')).rejects.toThrow(
      `no deploy script "absent" or "absent.sh" in ${searchPath[0]}`,
    );
  });

  test("Salt's is downloaded once for all who ask, and is not rendered", async () => {
    const { bootstrapUrl, requests } = await releases({
      '/b.sh': SALTS,
      '/b.sh.sha256': `${sha256(SALTS)}  b.sh\n`,
    });
    const where = { searchPath: [join(scratchDirectory(), 'cloud.deploy.d')], bootstrapUrl };
    const [script] = await Promise.all([downloadBootstrap(where), downloadBootstrap(where)]);
    expect(await findScript({ ...where, name: 'bootstrap-salt' })).toEqual(script);
    expect(requests.filter((url) => url === '/b.sh')).toHaveLength(1);
    expect(renderScript(script, settingsFor({}).install, { name: 'web1', host: 'h' })).toBe(SALTS);
  });

  test.each([
    ['Nothing was saved', { '/b.sh': 'cut short', '/b.sh.sha256': sha256(SALTS) }],
    ['b.sh.sha256: the server answered 404', { '/b.sh': SALTS }],
    ['holds no SHA-256 checksum', { '/b.sh': SALTS, '/b.sh.sha256': '<html>' }],
    ['larger than 16 MiB', { '/b.sh': Buffer.alloc(17 * 2 ** 20) }],
  ])('a bad download keeps the old script: %s', async (reason, files) => {
    const folder = scratchDirectory({ 'bootstrap-salt.sh': 'old' });
    const { bootstrapUrl } = await releases(files);
    await expect(downloadBootstrap({ searchPath: [folder], bootstrapUrl })).rejects.toThrow(reason);
    expect(readdirSync(folder).map((name) => readFileSync(join(folder, name), 'utf8'))).toEqual([
      'old',
    ]);
  });
});

describe('preflight', () => {
  function check(keyName, settings, options) {
    const folder = scratchDirectory({
      'install.sh': '{{ vm.priv_key }}',
      'broken.sh': '\n${#list}',
    });
    makeSshKey(join(folder, 'key'));
    const login = { username: 'root', port: 22, keyFile: join(folder, keyName) };
    const all = settingsFor(login, {
      ...settings,
      script: { searchPath: [folder], ...settings.script },
    });
    return preflight(
      ['web1', 'web2'].map((name) => ({ name, settings: all })),
      options,
    );
  }

  test('passes sound settings', async () => {
    expect(await check('key', {})).toEqual([]);
  });

  test("warns of a copy of Salt's script whose repository has closed, if it would be used", async () => {
    const summariesFor = async (repository, args) => {
      const text = `__ScriptName="bootstrap-salt.sh"\n_REPO_URL="${repository}"\n# Formerly repo.saltproject.io\n`;
      const searchPath = [scratchDirectory({ 'bootstrap-salt.sh': text })];
      const problems = await check('key', { script: { name: 'bootstrap-salt', searchPath, args } });
      return problems.map(({ severity, summary }) => `${severity}: ${summary}`);
    };
    const outdated = ['warning: The bootstrap script is outdated'];
    expect(await summariesFor('repo.saltproject.io', '-P stable 3006')).toEqual(outdated);
    expect(await summariesFor('repo.saltstack.com')).toEqual(outdated);
    expect(await summariesFor('repo.saltproject.io', '-R mirror.example')).toEqual([]);
    expect(await summariesFor('packages.example/salt')).toEqual([]);
  });

  test('tells every problem, each once', async () => {
    const absent = join(scratchDirectory(), 'absent');
    const problems = await check('key.pub', {
      gateway: { host: '127.0.0.1', port: 22, username: 'hop', keyFile: absent },
      script: { name: 'broken', env: { 'A;B': '' } },
      install: {
        masterSignPubFile: absent,
        pkiDir: import.meta.filename,
        fileMap: [{ local: absent, remote: '/x' }],
      },
    });
    expect(problems.map(({ severity, summary }) => `${severity}: ${summary}`)).toEqual([
      'error: Cannot log in',
      'error: Cannot log in to the jump host',
      'error: Unreadable master_sign_pub_file',
      'error: Cannot write to pki_dir',
      'warning: A file of file_map cannot be read',
      'error: Invalid script_env',
      'error: Invalid deploy script',
    ]);
    expect(problems.at(-1).detail).toContain('broken.sh:2');
  });

  test('downloads nothing when offline', async () => {
    const { bootstrapUrl, requests } = await releases({});
    const problems = await check(
      'key',
      { script: { name: 'bootstrap-salt', bootstrapUrl } },
      { offline: true },
    );
    expect(problems.filter(({ severity }) => severity === 'error')).toEqual([]);
    expect(requests).toEqual([]);
  });
});

test('output is cleaned the same way wherever it is cut into pieces', () => {
  const text = `one hunter2-secret\r\n${pem('AAAA').replaceAll('PUBLIC', 'PRIVATE')}\x1b[1mbold\x1b[0m 10%\r20%\r\r\nend`;
  const cuts = fc.uniqueArray(fc.nat(text.length));
  const holds = (positions) => {
    let output = '';
    const writer = new Transcript(['hunter2-secret'], (piece) => (output += piece)).writer();
    const starts = [0, ...positions.sort((a, b) => a - b)];
    starts.forEach((start, index) => writer.write(text.slice(start, starts[index + 1])));
    writer.end();
    expect(output).toBe('one [redacted]\n[redacted]\nbold 10%\n20%\nend\n');
  };
  fc.assert(fc.property(cuts, holds), { seed: 1 });
});
