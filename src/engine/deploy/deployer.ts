import { existsSync } from 'node:fs';
import { messageOf } from '../../base/errors.ts';
import type { DeploySettings, InstallSettings } from '../../config/model/deploy.ts';
import type { DeployStage, MinionMark } from '../../config/model/minion.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { Machine } from '../../drivers/contract/driver.ts';
import { DriverError, isFailure } from '../../drivers/contract/errors.ts';
import { incarnationOf } from '../../plan/identity.ts';
import { minionMarkOf } from '../../plan/minion-keys.ts';
import { deployMachine } from '../../ssh/deploy.ts';
import { DeployError } from '../../ssh/error.ts';
import { addKnownHosts } from '../../ssh/host-trust.ts';
import { fingerprint, shortFingerprint } from '../../ssh/minion-keys.ts';
import type { DeployRequest, HostKeys, LoginRequest } from '../../ssh/request.ts';
import { findScript } from '../../ssh/script.ts';
import type { DeployProgress } from '../../store/records/run-state.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { StepFailure } from '../machine/errors.ts';
import { amend } from '../machine/intents.ts';
import type { RunSignals } from '../run/signals.ts';
import { withdrawMinionKey, type KeyContext } from './accepted-keys.ts';
import { Introduction } from './introduction.ts';
import type { KeyService } from './key-service.ts';
import type { KeyStock } from './key-stock.ts';
import { digestOfInstall, markMinion } from './minion-mark.ts';
import { OutputLog } from './output.ts';
import { consoleAdvice, loginTo, pinInLedger } from './reach.ts';

/** The machine that is being deployed, as the deploy step holds it. */
export interface DeploySubject extends KeyContext {
  spec: MachineSpec;
  deployment: DeploySettings;
  signals: RunSignals;
}

export interface DeployTools {
  clouds: Clouds;
  keyService: KeyService;
  stock: KeyStock;
}

type Installation = Pick<
  DeployRequest,
  'script' | 'keys' | 'masterKeys' | 'preseed' | 'resumeAt'
> & {
  install?: InstallSettings;
};

/**
 * Makes one attempt to deploy one machine. If Salt is not installed by its end, no master is left
 * accepting the key. Once Salt is, the key stays, and the next attempt begins at the stage that failed.
 */
export class Deployer {
  private readonly context: DeploySubject;
  private readonly tools: DeployTools;
  private readonly machine: Machine;
  /** The minion that this attempt installs, or goes on with. */
  private minion?: MinionMark;
  private hasNewKey = false;
  private stage?: DeployStage;

  constructor(context: DeploySubject, tools: DeployTools, machine: Machine) {
    this.context = context;
    this.tools = tools;
    this.machine = machine;
  }

  /** `isRepeat`: an earlier attempt may have left its keys and configuration on the machine. */
  async run(isRepeat: boolean): Promise<void> {
    try {
      await this.deploy(isRepeat);
      this.recordMinion();
    } catch (error) {
      const state = await this.afterFailure();
      if (!(error instanceof DeployError)) throw error;
      const advice = consoleAdvice(error, this.context.lock.driver, this.machine);
      throw new StepFailure({ kind: 'deploy', message: `${state} ${error.message}${advice}` });
    }
  }

  private async deploy(isRepeat: boolean): Promise<void> {
    const { context, machine } = this;
    const { lock, order, spec, deployment: settings } = context;
    const { report, driver } = lock;
    const { store } = lock.backend;
    const { name } = spec;

    const resumed = await this.findResumable();
    this.minion = resumed;
    if (resumed && !resumed.retry) return;

    const pinned = pinInLedger(lock, machine);
    const waitSignal = context.signals.cancellation;
    const login = await loginTo({ store, driver, machine, settings, pinned, waitSignal });
    const { install, ...parts }: Installation = resumed
      ? { install: settings.install, resumeAt: resumed.retry?.stage }
      : await this.prepare(settings.install, isRepeat);
    const kwargs = deployArguments(name, login);
    report.emit('machine.deploying', { name, kwargs });
    report.deploy({ kwargs });
    report.note(`Deploying to ${login.host}.`);
    await lock.save();

    const output = await OutputLog.open(store, report.runId, order.id, settings.displayOutput);
    try {
      await deployMachine({
        ...login,
        ...parts,
        hostKeys: this.recordedHostKeys(login),
        name,
        waitSignal,
        settings: { ...login.settings, install },
        secrets: spec.secrets.map(({ value }) => value),
        onUser: (username) => this.loggedIn(username, login),
        onStage: (stage) => (this.stage = stage),
        onOutput: (text) => output.add(text),
      });
      if (install) report.emit('machine.deploy_script', { name, host: login.host });
      report.deploy({ isInstalled: install !== undefined, files: filesOf(install) });
    } finally {
      await output.flush();
    }
  }

  /** Where the cloud shows the keys only for a while, the user's own SSH gets them once one has been verified. */
  private recordedHostKeys({ host, hostKeys, settings }: LoginRequest): HostKeys {
    const { knownHostsFile: file, login } = settings;
    if (!file || !hostKeys.pinsExpected) return hostKeys;
    const warn = (error: unknown) =>
      this.context.lock.report.warn(
        `Its host keys were not added to known_hosts_file. ${messageOf(error)}`,
      );
    return {
      ...hostKeys,
      async pin(key) {
        await addKnownHosts(file, { host, port: login.port }, hostKeys.expected ?? []).catch(warn);
        await hostKeys.pin(key);
      },
    };
  }

  /** Later logins and the inventory begin with the user that is marked. A secret one is never marked. */
  private async loggedIn(sshUser: string, { host, settings }: LoginRequest): Promise<void> {
    const { lock, spec } = this.context;
    lock.report.passed('logged-in', this.machine, { host });
    const isSecret = spec.secrets.some(({ value }) => value === sshUser);
    if (isSecret || sshUser === settings.login.username) return;
    await amend(lock, this.machine, 'mark user', async (write) =>
      lock.driver.setMarks?.(this.machine, { sshUser }, write),
    ).catch((error: unknown) => {
      if (!isFailure(error, 'invalid', 'denied')) throw error;
      lock.report.warn(`It was not marked with its user ${sshUser}. ${error.message}`);
    });
  }

  private async prepare(
    wanted: InstallSettings | undefined,
    isRepeat: boolean,
  ): Promise<Installation> {
    if (!wanted) return {};
    const { stock } = this.tools;
    const { lock } = this.context;
    const earlier = this.earlierMinion();
    if (earlier) await markMinion(lock, this.machine, null);
    lock.record.installed = undefined;

    const { keySize, makeMinion, master, minionId, hashType, preseed } = wanted;
    const [script, keys, masterKeys] = await Promise.all([
      findScript(wanted.script),
      makeMinion ? (wanted.keys ?? stock.take(keySize)) : undefined,
      master && (wanted.masterKeys ?? stock.take(keySize)),
    ]);
    const minion = { ...wanted.minion };
    const install = { ...wanted, minion, forceMinionConfig: wanted.forceMinionConfig || isRepeat };
    if (!keys) return { install, script, masterKeys, preseed };

    const introduction = this.introductionOf(wanted);
    const { masterName } = introduction;
    this.minion = {
      id: minionId,
      fingerprint: shortFingerprint(keys.publicKey),
      ...(masterName && { master: masterName }),
    };
    this.hasNewKey = true;
    Object.assign(minion, await introduction.accept(keys.publicKey, earlier));
    if (!masterKeys) return { install, script, keys };
    if (minion.master === '127.0.0.1') {
      minion.master_finger ??= fingerprint(masterKeys.publicKey, hashType);
    }
    return {
      install,
      script,
      keys,
      masterKeys,
      preseed: { ...preseed, [minionId]: keys.publicKey },
    };
  }

  private introductionOf(install: InstallSettings): Introduction {
    const { context, tools, machine } = this;
    return new Introduction(context, tools.keyService, {
      install,
      machine: incarnationOf(machine),
    });
  }

  /** The store stands in for a mark that could not be set. */
  private earlierMinion(): MinionMark | undefined {
    const { installed } = this.context.lock.record;
    const recorded =
      installed?.machine === incarnationOf(this.machine) ? installed.minion : undefined;
    return minionMarkOf(this.machine) ?? recorded;
  }

  /** Finds the minion that an earlier attempt has installed, unless the files or the master want another. */
  private async findResumable(): Promise<MinionMark | undefined> {
    const { spec, deployment } = this.context;
    const { install } = deployment;
    const earlier = this.earlierMinion();
    if (!earlier || !install?.makeMinion) return undefined;
    if (earlier.retry && earlier.retry.digest !== digestOfInstall(install, spec)) return undefined;
    return (await this.introductionOf(install).holds(earlier)) ? earlier : undefined;
  }

  private recordMinion(retry?: MinionMark['retry']): MinionMark | undefined {
    if (!this.minion) return undefined;
    const { retry: _earlier, ...installed } = this.minion;
    const minion = { ...installed, ...(retry && { retry }) };
    this.context.lock.record.installed = { machine: incarnationOf(this.machine), minion };
    return minion;
  }

  /** Resolves to a sentence on the state in which the machine is left. */
  private async afterFailure(): Promise<string> {
    const { context, machine, stage } = this;
    const { lock, spec, deployment } = context;
    const { install } = deployment;
    const minion =
      stage && install && this.recordMinion({ stage, digest: digestOfInstall(install, spec) });
    try {
      if (minion) await markMinion(lock, machine, minion);
      else if (this.hasNewKey) await withdrawMinionKey(context, this.tools.keyService);
    } catch (error) {
      if (!(error instanceof DeployError || error instanceof DriverError)) throw error;
      const lack = minion
        ? 'It was not marked with its minion key.'
        : 'Its minion key may still be accepted.';
      lock.report.warn(`${lack} ${error.message}`);
    }
    return minion
      ? `Its minion is installed and keeps its key: the same command goes on from ${stage}.`
      : 'It exists, but is not deployed: the same command tries again.';
  }
}

/** Only a missing local file fails to upload without failing the deploy. */
function filesOf(install: InstallSettings | undefined): DeployProgress['files'] {
  if (!install?.fileMap.length) return undefined;
  return {
    uploaded: install.fileMap.filter(({ local }) => existsSync(local)),
    failed: install.fileMap.filter(({ local }) => !existsSync(local)),
  };
}

/**
 * Builds the `kwargs` of `deploying`, under salt-cloud's names. This is an allow-list: it has no
 * key, no password, no `script_env` and no text of a script.
 */
function deployArguments(name: string, { host, settings }: LoginRequest) {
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
