import type { Logger } from 'pino';
import type { Runtime } from '../app/runtime.ts';
import { withVaultRead } from '../drivers/plugins/load.ts';
import type { Configuration } from '../config/configuration.ts';
import type { Diagnostic } from '../base/diagnostic.ts';
import { UNUSABLE_PLUGIN } from '../config/providers/providers.ts';

const LOOK_MS = 1000;
/** A change counts once two looks agree, since a half-written file may well be valid. */
const CONFIRM_MS = 100;
/** This costs a call only for a provider that is not identified, or whose credential has changed. */
const IDENTIFY_MS = 10_000;
/** Each run reads Vault itself. These reads are for what is no run, such as a listing. */
const VAULT_MS = { usual: 300_000, afterProblem: 30_000 };

/**
 * Keeps the engine on the last good configuration. It reads the files again rather than watch them:
 * includes and sdb stores may lie anywhere, and network and container mounts send no notices.
 */
export class Reloader {
  /** It is true while the files have errors that keep them from being used. */
  isStale = false;
  private readonly runtime: Runtime;
  private readonly load: () => Promise<Configuration>;
  private readonly log: Logger;
  private judged: string;
  private lastSeen: string;
  /** Errors that the configuration in use has already. They do not hold an edit back. */
  private knownErrors = new Set<string>();
  private timer?: NodeJS.Timeout;
  private identifyTimer?: NodeJS.Timeout;
  private vaultReadAt = Date.now();
  private vaultProblems = '';
  /** An edit is held back, and Vault gave no value for something in it. */
  private awaitsVault = false;
  private unidentified = new Set<string>();
  private isStopped = false;

  constructor(runtime: Runtime, load: () => Promise<Configuration>, log: Logger) {
    this.runtime = runtime;
    this.load = load;
    this.log = log;
    this.judged = this.lastSeen = runtime.configuration.fingerprint();
  }

  async start(): Promise<void> {
    this.takeNoteOf(this.runtime.configuration.diagnostics('everything'));
    await this.identify();
    this.schedule();
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
    clearTimeout(this.identifyTimer);
  }

  private async followVault(): Promise<void> {
    const hasProblem = this.awaitsVault || this.runtime.configuration.vaultProblems.size > 0;
    const waited = Math.abs(Date.now() - this.vaultReadAt);
    if (waited >= (hasProblem ? VAULT_MS.afterProblem : VAULT_MS.usual)) {
      this.vaultReadAt = Date.now();
      if (this.awaitsVault) this.judged = '';
      await this.runtime.readVault();
    }
    const problems = [...this.runtime.configuration.vaultProblems].map((one) => one.join(': '));
    const gist = problems.join();
    if (gist === this.vaultProblems) return;
    this.vaultProblems = gist;
    if (gist === '') this.log.info('Every secret can be read from Vault again.');
    else this.log.warn({ problems }, 'Some secrets cannot be read from Vault.');
  }

  private async identify(): Promise<void> {
    await this.followVault();
    await this.runtime.identify('all');
    const failed = this.runtime.configuration.providers.flatMap(({ alias, identity }) =>
      identity instanceof Error ? { provider: alias, error: identity.message } : [],
    );
    for (const one of failed.filter(({ provider }) => !this.unidentified.has(provider))) {
      this.log.warn(one, "A provider's account cannot be identified, so its machines are unknown.");
    }
    this.unidentified = new Set(failed.map(({ provider }) => provider));
    this.identifyLater();
  }

  private identifyLater(): void {
    if (this.isStopped) return;
    this.identifyTimer = setTimeout(() => {
      this.identify().catch((err: unknown) => {
        this.log.error({ err }, 'The accounts cannot be identified again.');
        this.identifyLater();
      });
    }, IDENTIFY_MS);
  }

  private schedule(): void {
    const lookAgain = async () => {
      try {
        await this.look();
      } catch (err) {
        if (!this.isStale) this.log.error({ err }, 'The configuration cannot be read again.');
        this.isStale = true;
        this.judged = this.lastSeen = '';
      }
      if (!this.isStopped) this.schedule();
    };
    const delay = this.lastSeen === this.judged ? LOOK_MS : CONFIRM_MS;
    this.timer = setTimeout(() => void lookAgain(), delay);
  }

  private async look(): Promise<void> {
    const fresh = await this.load();
    const fingerprint = fresh.fingerprint();
    const isSteady = fingerprint === this.lastSeen;
    this.lastSeen = fingerprint;
    if (!isSteady || fingerprint === this.judged) return;
    this.judged = fingerprint;
    await this.judge(await withVaultRead(fresh, this.runtime.configuration));
  }

  private async judge(fresh: Configuration): Promise<void> {
    const current = this.runtime.configuration;
    const hasMoved = fresh.directory !== current.directory;
    const diagnostics = hasMoved ? [vanished(current)] : fresh.diagnostics('everything');
    const errors = diagnostics.filter((one) => isError(one) && !this.knownErrors.has(gistOf(one)));
    this.isStale = errors.length > 0;
    this.awaitsVault = this.isStale && fresh.vaultProblems.size > 0;
    if (this.isStale) {
      this.log.error(
        { diagnostics: errors },
        'The edited configuration has errors. The last good one stays in use.',
      );
      return;
    }

    await this.runtime.reconfigure(fresh);
    this.log.info('Reloaded the configuration.');
    this.takeNoteOf(diagnostics);
    const { stateDir, redisUrl } = current.main;
    if (fresh.main.stateDir !== stateDir || fresh.main.redisUrl !== redisUrl) {
      this.log.warn('A change of state_dir or redis_url takes effect at the next start.');
    }
  }

  private takeNoteOf(diagnostics: Diagnostic[]): void {
    this.knownErrors = new Set(diagnostics.filter(isError).map(gistOf));
    if (diagnostics.length > 0) this.log.warn({ diagnostics }, 'The configuration has problems.');
  }
}

/** A host that lacks a plugin must go on following the files that it shares with the others. */
const isError = ({ severity, summary }: Diagnostic): boolean =>
  severity === 'error' && summary !== UNUSABLE_PLUGIN;

/** The gist leaves out the line number, which an edit above it changes. */
const gistOf = ({ at, summary, detail }: Diagnostic): string => `${at?.file} ${summary} ${detail}`;

/** A current directory without providers gives way to /etc/salt, whose accounts are not ours. */
function vanished({ directory }: Configuration): Diagnostic {
  const detail = `The files would now be read from another directory than ${directory}.`;
  return { severity: 'error', summary: 'Configuration has moved', detail };
}
