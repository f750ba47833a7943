import { messageOf } from '../base/errors.ts';
import { isSecretName } from '../base/secrets.ts';
import { connect, routeTo, type SshConnection, type Route } from './connect.ts';
import { DeployError, NoLogin } from './error.ts';
import { install, prepareInstallation, runStages } from './install.ts';
import type { DeployRequest, LoginRequest } from './request.ts';
import { SshSession, type RunOptions } from './session.ts';
import { Transcript } from './transcript.ts';
import { RemoteWorkspace } from './workspace.ts';

export { DeployError };
export type { DeployRequest, LoginRequest } from './request.ts';

const ONE_TRY = { connectTimeout: 0, loginTries: 1 };

/**
 * Installs Salt and runs `inline_script`, over one connection. It is safe to repeat if the scripts
 * are. Rejects with a DeployError, or with the reason of `signal`, after taking the keys off the
 * machine.
 */
export async function deployMachine(request: DeployRequest): Promise<void> {
  const transcript = new Transcript(secretsOf(request), (text) => request.onOutput(text));
  try {
    await deploy(request, transcript);
  } catch (error) {
    if (request.waitSignal?.aborted && error === request.waitSignal.reason) throw error;
    throw explain(error, request, transcript);
  }
}

/** Resolves once a command has run as the login user. Rejects as `deployMachine` does. */
export function testLogin(request: LoginRequest): Promise<void> {
  return runCommand(request, 'The login test', 'true', { sudo: false });
}

/** Runs shell text that holds no secret, and uploads nothing. Rejects as `deployMachine` does. */
export async function runCommand(
  request: LoginRequest &
    Partial<Pick<DeployRequest, 'secrets' | 'onOutput'>> & { onLogin?: () => void },
  what: string,
  text: string,
  options?: RunOptions,
): Promise<void> {
  const { settings, signal } = request;
  const transcript = new Transcript(secretsOf(request), (output) => request.onOutput?.(output));
  let connection: SshConnection | undefined;
  try {
    connection = await connect(await routeTo(request), settings, signal);
    request.onLogin?.();
    await new SshSession(connection, settings, transcript, signal).run(what, text, options);
  } catch (error) {
    throw explain(error, request, transcript);
  } finally {
    connection?.close();
  }
}

async function deploy(request: DeployRequest, transcript: Transcript): Promise<void> {
  const { settings, signal, waitSignal } = request;
  const toInstall = request.resumeAt ? undefined : settings.install;
  const installation = toInstall && (await prepareInstallation(request, toInstall));
  const route = await routeTo(request);
  const eitherSignal = AbortSignal.any([signal, waitSignal].filter((one) => one !== undefined));
  const connection = await connect(route, settings, eitherSignal);
  const workspace = new RemoteWorkspace(new SshSession(connection, settings, transcript, signal));
  try {
    await request.onUser?.(workspace.session.settings.login.username);
    await workspace.create(installation?.folders ?? []);
    if (installation) await install(workspace, installation);
    await runStages(workspace, request);
  } catch (error) {
    const leftovers = await cleanUp(workspace, connection, route);
    throw leftovers ? new DeployError(`${messageOf(error)} ${leftovers}`) : error;
  }
  // The keys went when the script ended, and a last command may well have been `reboot`.
  await cleanUp(workspace, connection, route);
}

/** Closes the connection too. Notes and returns a warning if files may be left. */
async function cleanUp(
  workspace: RemoteWorkspace,
  first: SshConnection,
  route: Route,
): Promise<string | undefined> {
  const { settings, transcript } = workspace.session;
  let connection = first;
  try {
    if (first.lost.aborted) connection = await connect(route, ONE_TRY);
    // This session ignores the deploy's signal, and its transcript leaves the failure's output
    // alone.
    await workspace.remove(new SshSession(connection, settings, new Transcript([], () => {})));
    return undefined;
  } catch (error) {
    const warning = `${workspace.path()} is left on the machine, and may hold secrets: ${messageOf(error)}`;
    transcript.note(warning);
    return warning;
  } finally {
    first.close();
    connection.close();
  }
}

function explain(error: unknown, { signal }: LoginRequest, transcript: Transcript): unknown {
  if (signal?.aborted) return signal.reason;
  const Failure = error instanceof NoLogin ? NoLogin : DeployError;
  return new Failure(transcript.hide(messageOf(error)), transcript.takeTail());
}

function secretsOf(request: LoginRequest & Partial<DeployRequest>): string[] {
  const { settings, keys, masterKeys, secrets = [] } = request;
  const variables = Object.entries(settings.install?.script.env ?? {});
  return [
    ...secrets,
    ...variables.filter(([name]) => isSecretName(name)).map(([, value]) => value),
    settings.login.password,
    settings.gateway?.password,
    settings.sudoPassword,
    keys?.privateKey,
    masterKeys?.privateKey,
  ].filter((secret) => secret !== undefined);
}
