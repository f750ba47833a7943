import type { LoginRequest } from '../../../ssh/request.ts';

/**
 * The `kwargs` of `deploying`, under salt-cloud's names. This is an allow-list: it has no key, no
 * password, no `script_env` and no text of a script.
 */
export function deployArguments(name: string, { host, settings }: LoginRequest) {
  const { login, install } = settings;
  return {
    name,
    host,
    port: login.port,
    username: login.username,
    key_filename: login.keyFile ?? null,
    tmp_dir: settings.tmpDir,
    sudo: settings.sudo,
    tty: settings.tty,
    keep_tmp: settings.keepTmp,
    script: install?.script.name ?? null,
    make_minion: install?.makeMinion ?? false,
    make_master: install?.master !== undefined,
    start_action: install?.startAction ?? null,
  };
}
