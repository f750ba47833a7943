import type { Diagnostic } from '../../base/diagnostic.ts';

/** How to log in to one host. A key beats a password, and the agent is tried if neither is set. */
export interface Login {
  username: string;
  port: number;
  keyFile?: string;
  password?: string;
  useAgent: boolean;
}

/** Whether commands need sudo depends on who has logged in, unless the files say. */
export interface SshUser {
  username: string;
  sudo: boolean;
}

export interface Gateway extends Login {
  host: string;
}

/** The deploy script, and where to seek it. */
export interface ScriptSettings {
  /** An absolute path, or a name with or without `.sh`. */
  name: string;
  /** Directories. A downloaded bootstrap script goes into the first. */
  searchPath: string[];
  /** Main `bootstrap_script_url`, where it is set. */
  bootstrapUrl?: string;
  /** Shell text, passed on unquoted. */
  args?: string;
  env: Record<string, string>;
  /** Shell text that runs in place of the uploaded script. */
  command?: string;
  /**
   * `vm` and `opts` of the script's template. They are absent for `bootstrap-salt`, which uses
   * neither.
   */
  variables?: { vm: Record<string, unknown>; opts: Record<string, unknown> };
}

/** A master that the same map makes, as one of its minions needs to know it. */
export interface MasterMachine {
  target: { name: string; account: string; provider: string; driver: string };
  locations: string[];
  access: DeploySettings;
  /** The directory in which the master keeps its keys. */
  pkiDir: string;
  /**
   * Whether the minion is given this master's address. It is not if it names a master of its own.
   */
  setsAddress: boolean;
}

/** What installs Salt on a machine. */
export interface InstallSettings {
  script: ScriptSettings;
  /** The minion's id, with `append_domain` or `domain` added. It names the key in `pki_dir`. */
  minionId: string;
  makeMinion: boolean;
  /** The whole `minion` file, with its defaults and the `salt-cloud` grain. */
  minion: Record<string, unknown>;
  /** The `grains` file. None is uploaded when this is empty. */
  grains: Record<string, unknown>;
  /** This is the content of the `master` file. It is present exactly when `make_master` is on. */
  master?: Record<string, unknown>;
  /** The types in those three files that plain data does not keep. */
  saltTypes?: SaltType[];
  masterSignPubFile?: string;
  forceMinionConfig: boolean;
  keySize: number;
  /** `pub_key` and `priv_key` as PEM text, in place of a new pair. */
  keys?: { publicKey: string; privateKey: string };
  /** `master_pub` and `master_pem` as PEM text, in place of a new pair for a new master. */
  masterKeys?: { publicKey: string; privateKey: string };
  /** `preseed_minion_keys`: the public keys that a new master accepts from the start, by minion id. */
  preseed?: Record<string, string>;
  /** The digest of key fingerprints. */
  hashType: string;
  /**
   * The directory in which the minion's key is accepted. It is absent when this host's master is
   * not to know the minion.
   */
  pkiDir?: string;
  /** The machine of the same map that `make_master` makes this minion's master. */
  masterMachine?: MasterMachine;
  fileMap: { local: string; remote: string }[];
  preflightCommands: string[];
  startAction?: string;
  /** `sync_after_install`: the X of `saltutil.sync_X`. */
  syncAfterInstall?: string;
}

/** What happens over SSH once a machine is up. Plain data, in which local paths are absolute. */
export interface DeploySettings {
  /** `ssh_host`. Without it, the machine's first address of the kind that `interface` names. */
  host?: string;
  interface: 'public' | 'private';
  /** When this is absent IPv4 is used, unless the machine has only IPv6. */
  family?: 'ipv6';
  /** Which of a new master's addresses its minions are given. */
  saltInterface: 'public' | 'private';
  login: Login;
  /** If the machine refuses the login's user, these are tried in turn. */
  otherUsers?: SshUser[];
  gateway?: Gateway;
  sudo: boolean;
  sudoPassword?: string;
  tty: boolean;
  /** The directory on the machine for uploads. A dash and a random id are appended. */
  tmpDir: string;
  keepTmp: boolean;
  displayOutput: boolean;
  /** `known_hosts_file`, unless it is /dev/null. */
  knownHostsFile?: string;
  /** Seconds to wait for the SSH port: `ssh_connect_timeout`. */
  connectTimeout: number;
  /** `wait_for_passwd_maxtries`: how many logins may be refused before the deploy gives up. */
  loginTries: number;
  /** Seconds that any one command or script may take: `deploy_timeout`. */
  commandTimeout: number;
  /** This is absent with deploy off, when only `inlineScript` runs. */
  install?: InstallSettings;
  inlineScript: string[];
}

/** Puts that user first, if it is among the other users. */
export function asUser(settings: DeploySettings, username: string | undefined): DeploySettings {
  const { login, sudo, otherUsers = [] } = settings;
  const user = otherUsers.find((one) => one.username === username);
  if (!user) return settings;
  return {
    ...settings,
    login: { ...login, username: user.username },
    sudo: user.sudo,
    otherUsers: [{ username: login.username, sudo }, ...otherUsers.filter((one) => one !== user)],
  };
}

export interface SshLogin {
  username?: string;
  port?: number;
  keyFile?: string;
}

/** How another program reaches a machine over SSH. It holds no password. */
export interface SshRoute extends SshLogin {
  /** `ssh_host`. Without it, an address of the kind that `interface` names. */
  host?: string;
  interface: DeploySettings['interface'];
  family?: DeploySettings['family'];
  gateway?: SshLogin & { host: string };
  sudo?: boolean;
  otherUsers?: SshUser[];
  knownHostsFile?: string;
  /** `ssh_connect_timeout`, in seconds. */
  connectTimeout?: number;
  /** These are the faults of the route's keys. They matter only once somebody needs the route. */
  faults?: Diagnostic[];
}

/** The YAML type of one value or key in a file that Salt reads on the machine. */
export interface SaltType {
  /** The path starts with the file: `minion`, `grains` or `master`. */
  path: string[];
  tag: 'int' | 'float' | 'bool' | 'null';
  /** The type is that of the path's last key, and not of its value. */
  isKey?: boolean;
}
