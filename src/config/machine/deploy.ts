import { isMapping } from '../../base/collections.ts';
import type { Dialect, MachineReading } from '../model/dialect.ts';
import { resolvePath } from '../files/read.ts';
import type { RecordReader } from '../keys/reader.ts';
import { secretsAsText, type FoundSecret } from '../keys/secrets.ts';
import { filterKeys, toObject, type Mapping } from '../yaml/tree.ts';
import { readAccess, type LoginDialect } from './access.ts';
import { saltTypesOf } from './salt-types.ts';
import type { DeploySettings, InstallSettings, ScriptSettings } from '../model/deploy.ts';
import type { MainDeploySettings } from '../main/deploy.ts';
import { isIdentifier } from '../keys/ansible-names.ts';

const BOOTSTRAP = 'bootstrap-salt';
const KEY_SIZES = { least: 2048, usual: 4096, most: 16_384 };
/** An id names a file in `pki_dir`. */
const UNSAFE_ID = /^\.{0,2}$|[/\\\p{Cc}]/u;

type Values = Record<string, unknown>;

export interface DeploySource {
  reader: RecordReader;
  record: Mapping;
  secrets: readonly FoundSecret[];
  machine: { name: string; profile: string; provider: string; driver: string };
  main: MainDeploySettings;
  directory: string;
  dialect: LoginDialect & Pick<Dialect, 'alwaysLogsIn'>;
  login?: MachineReading<unknown>['login'];
}

/**
 * Returns undefined when nothing is to be done over SSH. As in salt-cloud, `inline_script` runs
 * with deploy off.
 */
export function readDeployment(source: DeploySource, deploy: boolean): DeploySettings | undefined {
  const { reader, directory, dialect } = source;
  const inlineScript = readCommands(reader, 'inline_script');
  if (!deploy && inlineScript.length === 0 && !dialect.alwaysLogsIn) return undefined;
  if (deploy && reader.string('win_installer')) {
    const detail = 'cloudctl deploys over SSH only. Set "deploy: False" for a Windows machine.';
    reader.error('win_installer', 'Windows deploy is not supported', detail);
  }
  const access = readAccess(reader, { directory, dialect, ...source.login });
  return { ...access, inlineScript, install: deploy ? readInstall(source) : undefined };
}

function readInstall(source: DeploySource): InstallSettings {
  const { reader, main, machine, directory } = source;
  const mappingAt = (key: string) => secretsAsText(reader.mapping(key) ?? {}, source.secrets);
  const { grains: minionGrains, ...written } = mappingAt('minion');
  const minionId = readMinionId(source, written);
  const minion: Values = { master: 'salt', log_level: 'info', hash_type: 'sha256', ...written };
  minion.id ??= machine.name;
  if (minion.append_domain === undefined && minionId !== textOf(minion.id)) {
    minion.append_domain = reader.string('domain');
  }
  const finger = reader.string('master_finger');
  if (finger) minion.master_finger = finger;
  if (main.hasCloudGrains) {
    const { driver, provider, profile } = machine;
    minion.grains = { 'salt-cloud': { driver, provider: `${provider}:${driver}`, profile } };
  }
  if (minionGrains !== undefined && minionGrains !== null && !isMapping(minionGrains)) {
    reader.error('minion', 'Wrong type', '"grains" of "minion" must be a mapping.');
  }

  const saltTypes = saltTypesOf(source.record);
  const makeMinion = reader.boolean('make_minion') ?? true;
  const makeMaster = reader.boolean('make_master');
  const fileMap = Object.entries(reader.stringMapping('file_map') ?? {});
  return {
    script: readScript(source),
    minionId,
    makeMinion,
    minion,
    grains: { ...(isMapping(minionGrains) ? minionGrains : {}), ...mappingAt('grains') },
    master: makeMaster ? mappingAt('master') : undefined,
    ...(makeMaster && readKeysOfMaster(reader)),
    ...(saltTypes && { saltTypes }),
    masterSignPubFile: reader.path('master_sign_pub_file') || undefined,
    forceMinionConfig: reader.boolean('force_minion_config') ?? false,
    keySize: readKeySize(reader),
    keys: readKeyPair(reader, 'pub_key', 'priv_key'),
    hashType: main.hashType,
    pkiDir: makeMinion ? main.pkiDir : undefined,
    fileMap: fileMap.map(([local, remote]) => ({ local: resolvePath(directory, local), remote })),
    preflightCommands: readCommands(reader, 'preflight_cmds'),
    syncAfterInstall: reader.string('sync_after_install') || undefined,
    startAction: reader.string('start_action') || undefined,
  };
}

function readScript({ reader, record, secrets, main, directory }: DeploySource): ScriptSettings {
  const name = reader.string('script') || BOOTSTRAP;
  const env = reader.stringMapping('script_env') ?? {};
  for (const variable of Object.keys(env).filter((key) => !isIdentifier(key))) {
    reader.error('script_env', 'Invalid value', `"${variable}" cannot name a shell variable.`);
  }
  // The references of `host_vars` are not waited for, so a script cannot be given them.
  const vm = () => toObject(filterKeys(record, (key) => key !== 'host_vars'));
  const opts = { config_dir: directory, pki_dir: main.pkiDir ?? null, hash_type: main.hashType };
  return {
    name,
    searchPath: main.scriptSearchPath,
    bootstrapUrl: main.bootstrapUrl,
    args: reader.string('script_args'),
    env,
    command: reader.string('deploy_command'),
    variables: name === BOOTSTRAP ? undefined : { vm: secretsAsText(vm(), secrets), opts },
  };
}

export function readMinionId({ reader, machine }: DeploySource, minion: Values): string {
  const ownDomain = reader.boolean('use_fqdn') ? reader.string('domain') : undefined;
  const domain = textOf(minion.append_domain) ?? ownDomain;
  const base = textOf(minion.id) ?? machine.name;
  const id = domain ? `${base}.${domain}` : base;
  if (UNSAFE_ID.test(id) && (minion.id !== undefined || domain)) {
    reader.error('minion', 'Invalid value', `${JSON.stringify(id)} cannot be a minion's id.`);
  }
  return id;
}

function readKeySize(reader: RecordReader): number {
  const size = reader.integer('keysize') ?? KEY_SIZES.usual;
  if (size > KEY_SIZES.most) {
    reader.error('keysize', 'Value out of range', `"keysize" may be ${KEY_SIZES.most} at most.`);
  }
  return Math.max(size, KEY_SIZES.least);
}

function readKeyPair(
  reader: RecordReader,
  ofPublic: string,
  ofPrivate: string,
): InstallSettings['keys'] {
  const publicKey = reader.string(ofPublic);
  const privateKey = reader.string(ofPrivate);
  if (publicKey && privateKey) return { publicKey, privateKey };
  if (publicKey || privateKey) {
    const detail = `Set both "${ofPublic}" and "${ofPrivate}", or neither to have a new pair made.`;
    reader.error(publicKey ? ofPublic : ofPrivate, 'Half a key pair', detail);
  }
  return undefined;
}

function readKeysOfMaster(reader: RecordReader): Pick<InstallSettings, 'masterKeys' | 'preseed'> {
  const masterKeys = readKeyPair(reader, 'master_pub', 'master_pem');
  const preseed = reader.stringMapping('preseed_minion_keys');
  for (const id of Object.keys(preseed ?? {}).filter((one) => UNSAFE_ID.test(one))) {
    const detail = `${JSON.stringify(id)} cannot be a minion's id.`;
    reader.error('preseed_minion_keys', 'Invalid value', detail);
  }
  return { ...(masterKeys && { masterKeys }), ...(preseed && { preseed }) };
}

/** A plain string is one command, even `[ -d /srv ] || mkdir /srv`. */
function readCommands(reader: RecordReader, key: string): string[] {
  const value = reader.raw(key);
  if (typeof value === 'string' && !/^\[\s*['"\]]/.test(value)) return value ? [value] : [];
  return reader.stringList(key) ?? [];
}

const textOf = (value: unknown): string | undefined =>
  typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;
