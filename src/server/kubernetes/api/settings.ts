/** Where an API server is and how to get in, and the settings that a pod is given. */
import { X509Certificate } from 'node:crypto';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import { createSecureContext } from 'node:tls';
import { messageOf } from '../../../base/errors.ts';
import { readText } from '../../../config/files/read.ts';

const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

export interface Credential {
  token?: string;
  /** This is a client certificate and its private key, as PEM text. */
  keyPair?: { cert: string; key: string };
}

/** A program that prints a credential, as a kubeconfig's `exec` names it. */
export interface CredentialPlugin {
  path: string;
  args: string[];
  env: Record<string, string>;
  apiVersion: string;
  /** The plugin is told this about the cluster, if it asks to be. */
  cluster?: object;
}

export interface ApiSettings extends Credential {
  /** It may have a path, and has no slash at its end. */
  url: string;
  /** This tells the log where the settings come from. */
  source: string;
  proxy?: string;
  verify: boolean;
  ca?: string;
  serverName?: string;
  plugin?: CredentialPlugin;
}

/** Reads the files afresh at each call. Throws a `SettingsError` if they cannot be used. */
export type SettingsReader = () => ApiSettings;

/** Its message names what is missing or wrong, and quotes no credential. */
export class SettingsError extends Error {}

/** The address is inside the cluster, so the proxy of the environment is not asked to reach it. */
export function serviceAccountReader(env: NodeJS.ProcessEnv): SettingsReader {
  const directory = env.CLOUDCTL_SERVICE_ACCOUNT_DIR || SERVICE_ACCOUNT_DIR;
  return () => {
    const faults: string[] = [];
    const variable = (name: string) => {
      if (!env[name]) faults.push(`${name} is not set.`);
      return env[name] ?? '';
    };
    const file = (name: string, check: (text: string, what: string) => string) => {
      const path = join(directory, name);
      try {
        return check(readFile(path), path);
      } catch (error) {
        faults.push(messageOf(error));
        return undefined;
      }
    };
    const [host, port] = [variable('KUBERNETES_SERVICE_HOST'), variable('KUBERNETES_SERVICE_PORT')];
    const url = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
    if (host && port && !URL.canParse(url)) {
      faults.push(`KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT give no address: ${url}.`);
    }
    const [token, ca] = [file('token', checkToken), file('ca.crt', checkAuthority)];
    if (faults.length === 0) return { url, source: directory, verify: true, token, ca };
    throw new SettingsError(
      `The pod's service account cannot be used. ${faults.join(' ')} In a pod, leave automountServiceAccountToken on. Elsewhere, pass --kubeconfig FILE.`,
    );
  };
}

export function readFile(path: string): string {
  const text = readText(path);
  if (typeof text === 'string') return text;
  throw new SettingsError(`${path} cannot be read: ${text.problem}.`);
}

export function checkToken(text: string, what: string): string {
  const token = text.trim();
  if (/^[!-~]+$/.test(token)) return token;
  throw new SettingsError(
    `${what} ${token ? 'is not one word of ASCII, as a token is' : 'is empty'}.`,
  );
}

/** Node would pass over text that holds no certificate, and then trust no server. */
export function checkAuthority(pem: string, what: string): string {
  try {
    new X509Certificate(pem).toString();
    return pem;
  } catch {
    throw new SettingsError(`${what} holds no PEM certificate.`);
  }
}

export function checkKeyPair(cert?: string, key?: string): Credential['keyPair'] {
  if (cert === undefined && key === undefined) return undefined;
  if (!cert || !key) {
    throw new SettingsError(`The client's ${cert ? 'key' : 'certificate'} is missing or empty.`);
  }
  try {
    createSecureContext({ cert, key });
    return { cert, key };
  } catch (error) {
    throw new SettingsError(
      `The client's certificate and key cannot be used: ${messageOf(error)}.`,
    );
  }
}
