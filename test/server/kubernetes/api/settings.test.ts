/** These tests only read settings, and connect to none of the addresses that they name. */
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { kubeconfigReader } from '../../../../src/server/kubernetes/api/kubeconfig.ts';
import { serviceAccountReader } from '../../../../src/server/kubernetes/api/settings.ts';
import { scratchDirectory } from '../../../support/scratch.ts';
import { kubeconfigOf, sharedIdentity } from './support.ts';

const server = 'https://10.0.0.1';
const apiVersion = 'client.authentication.k8s.io/v1';

function read(config, { files, env = {} } = {}) {
  const directory = scratchDirectory({ config, ...files });
  for (const name of Object.keys(files ?? {})) chmodSync(join(directory, name), 0o700);
  return kubeconfigReader(join(directory, 'config'), env)();
}

function stubProxy() {
  for (const name of ['no_proxy', 'NO_PROXY', 'npm_config_no_proxy', 'npm_config_https_proxy']) {
    vi.stubEnv(name, '');
  }
  vi.stubEnv('https_proxy', 'http://proxy.invalid');
  onTestFinished(() => vi.unstubAllEnvs());
}

describe('a service account', () => {
  test('names everything that is missing', () => {
    const env = { CLOUDCTL_SERVICE_ACCOUNT_DIR: scratchDirectory({ token: '\n' }) };
    expect(serviceAccountReader(env)).toThrow(
      /_HOST is not set.*_PORT is not set.*token is empty.*ca\.crt cannot be read.*--kubeconfig/,
    );
  });

  test('brackets an IPv6 host, and has no proxy', () => {
    stubProxy();
    const files = { token: 'abc\n', 'ca.crt': sharedIdentity().cert };
    const settings = serviceAccountReader({
      CLOUDCTL_SERVICE_ACCOUNT_DIR: scratchDirectory(files),
      KUBERNETES_SERVICE_HOST: 'fd00::1',
      KUBERNETES_SERVICE_PORT: '443',
    })();
    expect(settings).toMatchObject({ url: 'https://[fd00::1]:443', token: 'abc', verify: true });
    expect(settings.proxy).toBeUndefined();
  });
});

describe('a kubeconfig', () => {
  test('is read as kubectl writes it, whatever its other contexts hold', () => {
    const { cert, key } = sharedIdentity();
    const config = `
clusters:
- cluster: {server: "${server}", certificate-authority-data: ${cert.toString('base64')}}
  name: prod
- {name: broken, cluster: 7}
contexts:
- {name: old, context: {cluster: broken, user: old}}
- {name: prod, context: {cluster: prod, namespace: shop, user: me}}
current-context: prod
preferences: {}
users:
- {name: old, user: {auth-provider: {name: gcp}}}
- name: me
  user:
    as-user-extra: {}
    token: ""
    client-certificate-data: ${cert.toString('base64')}
    client-key-data: ${key.toString('base64')}
`;
    const keyPair = { cert: String(cert), key: String(key) };
    expect(read(config)).toMatchObject({ url: server, ca: String(cert), keyPair });
  });

  test('ranks credentials as client-go does, and sends none in the clear', () => {
    const files = { file: 'filed', plugin: '' };
    const of = (user, url = server) => read(kubeconfigOf({ server: url }, user), { files });
    const exec = { apiVersion, command: './plugin', args: null, env: null };
    expect(of({ token: 'inline', tokenFile: 'file' }).token).toBe('filed');
    expect(of({ token: 'inline', tokenFile: 'none' }).token).toBe('inline');
    expect(of({ token: 'inline', exec }).plugin).toBeUndefined();
    expect(of({ exec }).plugin.path).toMatch(/cloudctl-test-\w+\/plugin$/);
    expect(of({ token: 'inline' }, 'http://127.0.0.1:8001').token).toBeUndefined();
  });

  test.for([
    [server, {}, 'http://proxy.invalid'],
    [server, { NO_PROXY: 'fd00::/8,10.1.0.0/16' }, 'http://proxy.invalid'],
    [server, { NO_PROXY: '.svc, 10.0.0.0/8' }, undefined],
    [server, { KUBERNETES_SERVICE_HOST: '10.0.0.1' }, undefined],
    ['https://kubernetes.default.svc', {}, undefined],
  ])('for %s with %o has the proxy %s', ([url, env, proxy]) => {
    stubProxy();
    expect(read(kubeconfigOf({ server: url }, { token: 'a' }), { env }).proxy).toBe(proxy);
  });

  const withUser = (user) => kubeconfigOf({ server }, user);
  const withCluster = (keys) => kubeconfigOf({ server, ...keys }, { token: 'hunter2' });

  test.for([
    ['no current-context', ''],
    ['not valid YAML, at line 2', 'token: hunter2\n  b: [\n'],
    ['no context named "gone"', 'current-context: gone'],
    ['server: expected string', withCluster({ server: undefined })],
    ['server must be a URL', withCluster({ server: 'localhost:8080' })],
    ['password in its URL', withCluster({ server: 'https://me:hunter2@10.0.0.1' })],
    ['proxy-url must be', withCluster({ 'proxy-url': 'socks5://me:hunter2@10.0.0.2' })],
    ['ca.crt cannot be read', withCluster({ 'certificate-authority': 'ca.crt' })],
    ['no PEM certificate', withCluster({ 'certificate-authority-data': 'YQ==' })],
    [
      'both certificate-authority and insecure-skip-tls-verify',
      withCluster({ 'certificate-authority-data': 'YQ==', 'insecure-skip-tls-verify': true }),
    ],
    ['no user with token', withUser({ 'token-file': 'hunter2' })],
    ['not one word', withUser({ token: 'Bearer hunter2' })],
    ['key is missing', withUser({ 'client-certificate-data': 'YQ==' })],
    ['"as"', withUser({ token: 'hunter2', as: 'other' })],
    ['"password"', withUser({ password: 'hunter2' })],
    ['"auth-provider"', withUser({ 'auth-provider': { name: 'oidc' } })],
    ['exec.apiVersion', withUser({ exec: { apiVersion: `${apiVersion}alpha1`, command: 'a' } })],
    ['no terminal', withUser({ exec: { apiVersion, command: 'a', interactiveMode: 'Always' } })],
    ['Install it.', withUser({ exec: { apiVersion, command: 'a', installHint: 'Install it.' } })],
  ])('is refused with: %s', ([message, config]) => {
    expect(() => read(config)).toThrow(message);
    expect(() => read(config)).not.toThrow('hunter2');
  });
});
