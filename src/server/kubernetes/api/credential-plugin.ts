import { execFile, type ExecFileException } from 'node:child_process';
import { z } from 'zod';
import { parseJson } from '../../../base/json.ts';
import { messageOf } from '../../../base/errors.ts';
import { checkKeyPair, checkToken, type Credential, type CredentialPlugin } from './settings.ts';
import { ApiError } from './types.ts';

const TIMEOUT_MS = 30_000;
/** A credential is renewed this long before it expires, so that none expires on its way. */
const MARGIN_MS = 10_000;

const ExecCredential = z.object({
  apiVersion: z.string(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.string().nullish(),
  }),
});

interface Issued extends Credential {
  expiresAt: number;
}

/** Keeps what a plugin printed until it expires or is refused. Callers share one run. */
export class PluginCredentials {
  private readonly closed: AbortSignal;
  private last?: { plugin: string; issued: Issued };
  private running?: Promise<Issued>;

  constructor(closed: AbortSignal) {
    this.closed = closed;
  }

  async get(plugin: CredentialPlugin): Promise<Credential> {
    const { last } = this;
    const isKept = last?.plugin === JSON.stringify(plugin);
    if (isKept && Date.now() < last.issued.expiresAt - MARGIN_MS) return last.issued;
    return (this.running ??= this.renew(plugin).finally(() => (this.running = undefined)));
  }

  forget(refused: Credential): void {
    if (this.last?.issued === refused) this.last = undefined;
  }

  private async renew(plugin: CredentialPlugin): Promise<Issued> {
    try {
      const issued = readOutput(await run(plugin, this.closed), plugin);
      this.last = { plugin: JSON.stringify(plugin), issued };
      return issued;
    } catch (error) {
      throw new ApiError(`The plugin ${plugin.path} gave no credential. ${messageOf(error)}`);
    }
  }
}

/** A plugin may print any secret that it handles, so nothing that it prints is passed on. */
function run(plugin: CredentialPlugin, signal: AbortSignal): Promise<string> {
  const { path, args, apiVersion, cluster } = plugin;
  const request = { apiVersion, kind: 'ExecCredential', spec: { interactive: false, cluster } };
  const env = { ...process.env, ...plugin.env, KUBERNETES_EXEC_INFO: JSON.stringify(request) };
  const options = { env, signal, timeout: TIMEOUT_MS, killSignal: 'SIGKILL' } as const;
  return new Promise((resolve, reject) => {
    execFile(path, args, options, (error, stdout) => {
      if (!error) return resolve(stdout);
      reject(new Error(`${describeEnd(error)} To see why, run kubectl with this kubeconfig.`));
    }).stdin?.end();
  });
}

/** Node's own message quotes the arguments, which may hold a secret. */
function describeEnd({ killed, code, signal }: ExecFileException): string {
  return killed ? `It took more than ${TIMEOUT_MS / 1000} s.` : `It ended with ${code ?? signal}.`;
}

function readOutput(output: string, { apiVersion }: CredentialPlugin): Issued {
  const { data } = ExecCredential.safeParse(parseJson(output));
  if (data?.apiVersion !== apiVersion) {
    throw new Error(
      `It printed no ExecCredential of ${apiVersion}, which the kubeconfig asks for.`,
    );
  }
  const { token, clientCertificateData, clientKeyData, expirationTimestamp } = data.status;
  const keyPair = checkKeyPair(clientCertificateData || undefined, clientKeyData || undefined);
  if (!token && !keyPair) throw new Error('It printed neither a token nor a certificate.');
  return {
    token: token ? checkToken(token, 'Its token') : undefined,
    keyPair,
    expiresAt: expirationTimestamp ? Date.parse(expirationTimestamp) : Infinity,
  };
}
