import { createPrivateKey } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import ssh2, { type ConnectConfig } from 'ssh2';
import { messageOf } from '../base/errors.ts';
import type { Login } from '../config/model/deploy.ts';
import { DeployError } from './error.ts';

export type Credentials = Pick<ConnectConfig, 'username' | 'privateKey' | 'password' | 'agent'>;

const LOCKED = /encrypted|passphrase/i;

/** What to offer a host. Rejects with a DeployError when there is nothing that could work. */
export async function loadCredentials(login: Login): Promise<Credentials> {
  const { username, keyFile, password, useAgent } = login;
  const agent = (useAgent && process.env['SSH_AUTH_SOCK']) || undefined;
  if (keyFile !== undefined) {
    const privateKey = await readKey(keyFile);
    if (privateKey !== undefined || agent) return { username, privateKey, agent };
    throw new DeployError(
      `The SSH key ${keyFile} has a passphrase. Add it to an agent, and set ssh_agent: True.`,
    );
  }
  if (password !== undefined || agent) return { username, password, agent };
  throw new DeployError(
    useAgent
      ? `There is no key or password for ${username}, and SSH_AUTH_SOCK names no agent.`
      : `There is no way to log in as ${username}. Set a key file, a password or ssh_agent: True.`,
  );
}

/** Returns undefined for a key that has a passphrase. */
async function readKey(file: string): Promise<string | undefined> {
  const text = await readFile(file, 'utf8').catch((error: unknown) => {
    throw new DeployError(`Cannot read the SSH key ${file}: ${messageOf(error)}.`);
  });
  if (text.includes('BEGIN ENCRYPTED PRIVATE KEY')) return undefined;
  const pem = text.includes('BEGIN PRIVATE KEY') ? fromPkcs8(text) : text;
  const key = ssh2.utils.parseKey(pem);
  if (key instanceof Error && LOCKED.test(key.message)) return undefined;
  if (key instanceof Error || !key.isPrivateKey()) {
    throw new DeployError(`${file} is not a private SSH key in OpenSSH or PEM format.`);
  }
  return pem;
}

/** OpenSSH reads PKCS #8, and ssh2 only the older forms. What cannot be converted is left as it is. */
function fromPkcs8(pem: string): string {
  try {
    const key = createPrivateKey(pem);
    const type = key.asymmetricKeyType === 'ec' ? 'sec1' : 'pkcs1';
    return key.export({ type, format: 'pem' }).toString();
  } catch {
    return pem;
  }
}
