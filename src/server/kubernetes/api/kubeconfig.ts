/** Gives a kubeconfig the meaning that client-go gives it, or refuses it by the name of a key. */
import { accessSync, constants } from 'node:fs';
import { BlockList, isIP } from 'node:net';
import { delimiter, dirname, resolve } from 'node:path';
import { proxyFor } from '../../../base/proxy.ts';
import { isFile } from '../../../config/files/read.ts';
import { parseKubeconfig, type Cluster, type Exec, type KubeContext } from './kubeconfig-file.ts';
import {
  checkAuthority,
  checkKeyPair,
  checkToken,
  readFile,
  SettingsError,
  type ApiSettings,
  type CredentialPlugin,
  type SettingsReader,
} from './settings.ts';

const REFUSED_KEYS: [keys: string[], advice: string][] = [
  [['auth-provider'], 'Use the exec plugin that took its place.'],
  [['username', 'password'], 'Use a token, a client certificate or an exec plugin.'],
  [['as', 'as-uid', 'as-groups', 'as-user-extra'], "Use that user's own credential."],
];
const IN_CLUSTER_NAME = /^kubernetes(\.default(\.svc(\..*)?)?)?$/;
const PLUGIN_EXTENSION = 'client.authentication.k8s.io/exec';

/** Relative paths start from the kubeconfig's directory. */
interface Surroundings {
  directory: string;
  env: NodeJS.ProcessEnv;
}

/** It keeps to the context that was current at first, so that `use-context` moves no daemon. */
export function kubeconfigReader(file: string, env: NodeJS.ProcessEnv): SettingsReader {
  const path = resolve(file);
  let context: KubeContext | undefined;
  return () => {
    try {
      // A pipe can be read only once.
      if (!context || isFile(path)) context = parseKubeconfig(readFile(path), context?.name);
      const source = `${path}, context ${context.name}`;
      return { source, ...settingsOf(context, { directory: dirname(path), env }) };
    } catch (error) {
      if (!(error instanceof SettingsError)) throw error;
      throw new SettingsError(`The kubeconfig ${file} cannot be used. ${error.message}`);
    }
  };
}

function settingsOf(context: KubeContext, around: Surroundings): Omit<ApiSettings, 'source'> {
  const { cluster } = context;
  const server = parseUrl(cluster.server, 'server');
  if (server.username || server.password) {
    throw new SettingsError('The server has a user or a password in its URL. Use a token instead.');
  }
  const route = {
    url: `${server.origin}${server.pathname.replace(/\/+$/, '')}`,
    proxy: proxyTo(server, cluster, around.env),
    verify: !cluster['insecure-skip-tls-verify'],
  };
  // No credential crosses the network in the clear. Such a server is usually `kubectl proxy`.
  if (server.protocol === 'http:') return route;

  const ca = fileOrData(cluster, 'certificate-authority', around);
  if (ca !== undefined && !route.verify) {
    throw new SettingsError('It has both certificate-authority and insecure-skip-tls-verify.');
  }
  return {
    ...route,
    ca: ca === undefined ? undefined : checkAuthority(ca, 'Its certificate-authority'),
    serverName: cluster['tls-server-name'],
    ...credentialOf(context, ca, around),
  };
}

function parseUrl(text: string, key: string): URL {
  if (/^https?:\/\//i.test(text) && URL.canParse(text)) return new URL(text);
  throw new SettingsError(`Its ${key} must be a URL that starts with https:// or http://.`);
}

function proxyTo(server: URL, cluster: Cluster, env: NodeJS.ProcessEnv): string | undefined {
  if (cluster['proxy-url']) return parseUrl(cluster['proxy-url'], 'proxy-url').href;
  const host = server.hostname.replace(/^\[|\]$/g, '');
  if (host === env.KUBERNETES_SERVICE_HOST || IN_CLUSTER_NAME.test(host)) return undefined;
  return isInRanges(host, env.NO_PROXY || env.no_proxy || '') ? undefined : proxyFor(server);
}

/** Go reads ranges such as `10.0.0.0/8` in `NO_PROXY`, and clusters rely on that. */
function isInRanges(host: string, list: string): boolean {
  const [family, bits] = isIP(host) === 6 ? (['ipv6', 128] as const) : (['ipv4', 32] as const);
  const ranges = new BlockList();
  for (const [, address = '', prefix] of list.matchAll(/([^\s,]+)\/(\d+)/g)) {
    const fits = isIP(address) > 0 && isIP(address) === isIP(host) && Number(prefix) <= bits;
    if (fits) ranges.addSubnet(address, Number(prefix), family);
  }
  return ranges.check(host, family);
}

function credentialOf(
  { name, cluster, user }: KubeContext,
  ca: string | undefined,
  around: Surroundings,
): Pick<ApiSettings, 'token' | 'keyPair' | 'plugin'> {
  for (const [keys, advice] of REFUSED_KEYS) {
    const key = keys.find((one) => Object.keys(user[one] ?? {}).length > 0);
    if (key) throw new SettingsError(`Its user has "${key}", which is not supported. ${advice}`);
  }
  const tokenFile = user.tokenFile && resolve(around.directory, user.tokenFile);
  // The file comes first, and the token beside it stands in while there is no such file.
  const token =
    tokenFile && (isFile(tokenFile) || !user.token)
      ? checkToken(readFile(tokenFile), tokenFile)
      : user.token && checkToken(user.token, 'Its token');
  const keyPair = checkKeyPair(
    fileOrData(user, 'client-certificate', around),
    fileOrData(user, 'client-key', around),
  );
  if (token || keyPair) return { token, keyPair };
  if (user.exec) return { plugin: pluginOf(user.exec, describeCluster(cluster, ca), around) };
  throw new SettingsError(
    `The context "${name}" has no user with token, tokenFile, client-certificate or exec.`,
  );
}

function fileOrData<Key extends string>(
  entry: Partial<Record<NoInfer<Key | `${Key}-data`>, string>>,
  key: Key,
  { directory }: Surroundings,
): string | undefined {
  const [file, data] = [entry[key], entry[`${key}-data`]];
  if (file && data) throw new SettingsError(`It has both ${key} and ${key}-data. Keep one.`);
  if (file) return readFile(resolve(directory, file));
  if (data && !/^[\w\s+/=]+$/.test(data)) throw new SettingsError(`Its ${key}-data is not base64.`);
  return data && Buffer.from(data, 'base64').toString();
}

function pluginOf(exec: Exec, cluster: object, { directory, env }: Surroundings): CredentialPlugin {
  const { command, apiVersion, args = [], installHint = '' } = exec;
  if (exec.interactiveMode === 'Always') {
    throw new SettingsError(
      'Its exec has "interactiveMode: Always", and a daemon has no terminal.',
    );
  }
  const folders = command.includes('/') ? [directory] : (env.PATH ?? '').split(delimiter);
  const path = folders
    .filter(Boolean)
    .map((folder) => resolve(folder, command))
    .find(isProgram);
  if (!path) {
    throw new SettingsError(
      `The command of its exec, ${command}, is not installed or not executable. ${installHint}`.trim(),
    );
  }
  return {
    path,
    args,
    apiVersion,
    env: Object.fromEntries(exec.env?.map(({ name, value = '' }) => [name, value]) ?? []),
    cluster: exec.provideClusterInfo ? cluster : undefined,
  };
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return isFile(path);
  } catch {
    return false;
  }
}

const describeCluster = (cluster: Cluster, ca: string | undefined): object => ({
  server: cluster.server,
  'tls-server-name': cluster['tls-server-name'],
  'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'],
  'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
  'proxy-url': cluster['proxy-url'],
  config: cluster.extensions?.find(({ name }) => name === PLUGIN_EXTENSION)?.extension,
});
