import { resolvePath } from '../files/read.ts';
import type { RecordReader } from '../keys/reader.ts';
import type { DeploySettings, Gateway, Login } from '../model/deploy.ts';
import type { Dialect } from '../model/dialect.ts';

const SSH_PORT = 22;
export const HIGHEST_PORT = 65_535;
const HOST_AND_PORT = /^(?:\[(?<bracketed>.+)\]|(?<plain>[^:]+))(?::(?<port>\d+))?$/;

export type LoginDialect = Pick<Dialect, 'defaultKeyFile' | 'keyFileKey' | 'fallbackUsernames'>;

interface AccessOptions {
  directory: string;
  dialect: LoginDialect;
  /** The host, the password and the family come from the driver's own keys. */
  host?: string;
  password?: string;
  family?: 'ipv6';
}

/** Reads how to reach a machine and run commands on it. */
export function readAccess(
  reader: RecordReader,
  options: AccessOptions,
): Omit<DeploySettings, 'install' | 'inlineScript'> {
  const [username = 'root', ...others] = readUsernames(reader, options.dialect);
  const sudo = reader.boolean('sudo');
  const userOf = (name: string) => ({ username: name, sudo: sudo ?? name !== 'root' });
  const knownHostsFile = reader.path('known_hosts_file');
  const sshInterface = readInterface(reader, 'ssh_interface') ?? 'public';
  return {
    host: reader.string('ssh_host') ?? options.host,
    interface: sshInterface,
    family: options.family,
    saltInterface: readInterface(reader, 'salt_interface') ?? sshInterface,
    login: { username, ...readLogin(reader, options) },
    ...(others.length > 0 && { otherUsers: others.map(userOf) }),
    gateway: readGateway(reader, options.directory),
    sudo: userOf(username).sudo,
    sudoPassword: reader.string('sudo_password'),
    tty: reader.boolean('tty') ?? true,
    tmpDir: reader.string('tmp_dir') ?? '/tmp/.saltcloud',
    keepTmp: reader.boolean('keep_tmp') ?? false,
    displayOutput: reader.boolean('display_ssh_output') ?? true,
    knownHostsFile: knownHostsFile === '/dev/null' ? undefined : knownHostsFile,
    connectTimeout: readCount(reader, 'ssh_connect_timeout') ?? 900,
    loginTries: readCount(reader, 'wait_for_passwd_maxtries') ?? 15,
    commandTimeout: readCount(reader, 'deploy_timeout') ?? 3600,
  };
}

function readUsernames(reader: RecordReader, { fallbackUsernames }: LoginDialect): string[] {
  if (!fallbackUsernames) return [reader.string('ssh_username') ?? 'root'];
  return [...new Set([...(reader.names('ssh_username') ?? []), ...fallbackUsernames])];
}

function readLogin(reader: RecordReader, options: AccessOptions): Omit<Login, 'username'> {
  const { directory } = options;
  const { defaultKeyFile, keyFileKey } = options.dialect;
  const password = options.password ?? reader.string('password');
  const useAgent = reader.boolean('ssh_agent') ?? false;
  let keyFile = reader.path('ssh_keyfile') || reader.path('key_filename') || undefined;
  if (keyFileKey) keyFile ??= reader.path(keyFileKey) || undefined;
  if (keyFile === undefined && password === undefined && !useAgent) {
    keyFile = defaultKeyFile && resolvePath(directory, defaultKeyFile);
  }
  return {
    port: readCount(reader, 'ssh_port', HIGHEST_PORT) ?? SSH_PORT,
    keyFile,
    password,
    useAgent,
  };
}

/** The keys stand under `gateway`, or beside the machine's own. */
function readGateway(reader: RecordReader, directory: string): Gateway | undefined {
  const nested = reader.stringMapping('gateway');
  const text = (key: string) => nested?.[key] ?? reader.string(key);
  const blamed = nested ? 'gateway' : 'ssh_gateway';
  const address = text('ssh_gateway');
  if (!address) {
    if (nested) reader.error(blamed, 'Missing key', '"gateway" needs "ssh_gateway", its host.');
    return undefined;
  }

  const parts = HOST_AND_PORT.exec(address)?.groups;
  const port = Number(parts?.port ?? text('ssh_gateway_port') ?? SSH_PORT);
  if (!Number.isInteger(port) || port < 1 || port > HIGHEST_PORT) {
    reader.error(blamed, 'Value out of range', `The gateway's port must be 1 to ${HIGHEST_PORT}.`);
  }
  const keyFile = text('ssh_gateway_key') ?? text('ssh_gateway_private_key');
  const password = text('ssh_gateway_password');
  return {
    host: parts?.bracketed ?? parts?.plain ?? address,
    port,
    username: text('ssh_gateway_user') ?? text('ssh_gateway_username') ?? 'root',
    keyFile: keyFile && resolvePath(directory, keyFile),
    password,
    useAgent: !keyFile && password === undefined,
  };
}

function readInterface(reader: RecordReader, key: string): DeploySettings['interface'] | undefined {
  const value = reader.string(key);
  if (value === 'public_ips') return 'public';
  if (value === 'private_ips') return 'private';
  if (value !== undefined) {
    reader.error(key, 'Invalid value', `"${key}" must be public_ips or private_ips.`);
  }
  return undefined;
}

/** A timer cannot hold more seconds than the default of `most`. */
export function readCount(reader: RecordReader, key: string, most = 2_000_000): number | undefined {
  const value = reader.integer(key);
  if (value === undefined || (value >= 1 && value <= most)) return value;
  reader.error(key, 'Value out of range', `"${key}" must be 1 to ${most}.`);
  return undefined;
}
