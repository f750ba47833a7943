import type { DeploySettings } from '../config/model/deploy.ts';
import type { DeployStage } from '../config/model/minion.ts';
import type { KeyPair } from './minion-keys.ts';
import type { DeployScript } from './script.ts';

/** What is known of one host's keys, each written as `ssh-ed25519 AAAA...`. */
export interface HostKeys {
  /**
   * The keys that the cloud published or an earlier run pinned. Without any, the first key seen is
   * trusted.
   */
  expected?: string[];
  /** Records a key that is trusted on first use. No credential is sent unless this resolves. */
  pin(key: string): Promise<void>;
  /** An expected key is pinned too once the host has shown it, because its source does not last. */
  pinsExpected?: boolean;
}

export interface LoginRequest {
  settings: DeploySettings;
  host: string;
  hostKeys: HostKeys;
  /** The jump host's. Required where `settings.gateway` is set. */
  gatewayKeys?: HostKeys;
  /** Stops the work, which then cleans up and rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface DeployRequest extends LoginRequest {
  name: string;
  /**
   * This aborts as `signal` does, but only until the login, while nothing has been sent to the
   * machine.
   */
  waitSignal?: AbortSignal;
  /** The script that `findScript` found. It is required if `settings.install` is set. */
  script?: DeployScript;
  /** The minion's keys. */
  keys?: KeyPair;
  /** The master's keys, for a machine that sets `make_master`. */
  masterKeys?: KeyPair;
  /** Public keys by minion id, which a new master accepts from the start. */
  preseed?: Record<string, string>;
  /**
   * These are hidden in output and errors, as are the passwords and private keys of this request.
   */
  secrets: readonly string[];
  /** Salt is installed already, so the deploy begins with this stage. */
  resumeAt?: DeployStage;
  /** This hears which user has logged in, before anything is sent to the machine. */
  onUser?(username: string): Promise<void>;
  /** This hears of each stage as it begins. Salt is installed by the first. */
  onStage?(stage: DeployStage): void;
  /** Gets whole lines, each with its newline. */
  onOutput(text: string): void;
}
