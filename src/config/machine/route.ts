import { readAccess, type LoginDialect } from './access.ts';
import type { DeploySettings, SshLogin, SshRoute } from '../model/deploy.ts';
import { RecordReader } from '../keys/reader.ts';
import { filterKeys, isNull, scalar, type Mapping } from '../yaml/tree.ts';

const LOGIN_KEYS = ['ssh_username', 'ssh_keyfile', 'key_filename'];
const KEY =
  /^(?:ssh_(?!.*(?:password|timeout))|(?:ssh_connect_timeout|gateway|key_filename|sudo|known_hosts_file)$)/;

export function routeOfDeploy(settings: Omit<DeploySettings, 'inlineScript'>): SshRoute {
  const { host, login, gateway, sudo, otherUsers, knownHostsFile, connectTimeout } = settings;
  const loginOf = ({ username, port, keyFile }: SshLogin) => ({ username, port, keyFile });
  return {
    host,
    interface: settings.interface,
    family: settings.family,
    ...loginOf(login),
    gateway: gateway && { host: gateway.host, ...loginOf(gateway) },
    sudo,
    ...(otherUsers && { otherUsers }),
    knownHostsFile,
    connectTimeout,
  };
}

interface RouteOptions {
  directory: string;
  dialect: LoginDialect;
  /** The host and the family come from the driver's own keys. */
  host?: string;
  family?: DeploySettings['family'];
  isDeployed: boolean;
}

/**
 * Reads how another program reaches a machine, without needing its password. A machine that is not
 * deployed and names no login gets none, so that the operator's own SSH settings apply. Returns
 * undefined if the keys say nothing about SSH.
 */
export function readRoute(record: Mapping, options: RouteOptions): SshRoute | undefined {
  const { directory, host, family, isDeployed } = options;
  const isLoginKey = (key: string) =>
    LOGIN_KEYS.includes(key) || key === options.dialect.keyFileKey;
  const written = filterKeys(
    record,
    (key, node) => (KEY.test(key) || isLoginKey(key)) && !isNull(node),
  );
  if (written.entries.size === 0 && !host && !family && !isDeployed) return undefined;

  // That there is a password decides whether the default key applies.
  const password = record.entries.get('password');
  const entries = new Map(written.entries);
  if (password && !isNull(password)) entries.set('password', scalar('', password.at));
  const reader = new RecordReader({ ...written, entries }, directory);
  const route = routeOfDeploy(readAccess(reader, options));
  const faults = reader.findings().filter(({ severity }) => severity === 'error');
  if (faults.length > 0) route.faults = faults;

  if (isDeployed || [...entries.keys()].some(isLoginKey)) return route;
  const port = entries.has('ssh_port') ? route.port : undefined;
  return { ...route, username: undefined, otherUsers: undefined, keyFile: undefined, port };
}
