/** Logging in again, after its deploy, to a host that only SSH can reach. */
import type { Machine } from '../../drivers/contract/driver.ts';
import { isFailure } from '../../drivers/contract/errors.ts';
import { quoteOutput } from '../../events/confidential.ts';
import { redact } from '../../events/serializer.ts';
import { runCommand } from '../../ssh/deploy.ts';
import { DeployError } from '../../ssh/error.ts';
import type { Clouds } from '../cloud/clouds.ts';
import { StepFailure } from '../machine/errors.ts';
import type { MachineLock } from '../machine/lock.ts';
import { loginTo, pinInLedger } from './reach.ts';

/** The host is not booting, so it gets far less time than a new machine. */
const CONNECT_SECONDS = 15;

export interface HostScript {
  /** Starts the sentence that reports a failure of the script. */
  what: string;
  script: string;
  /** Follows the reason for any failure. */
  advice?: string;
}

export async function runOnHost(
  lock: MachineLock,
  clouds: Clouds,
  machine: Machine,
  { what, script, advice }: HostScript,
): Promise<void> {
  const { record, driver, backend } = lock;
  let secrets: string[] = [];
  try {
    const spec = record.access && clouds.sealer.reveal(record.access, clouds.configuration);
    if (!spec?.deployment) throw new DeployError('The store records no login for it.');
    secrets = spec.secrets.map(({ value }) => value);
    const connectTimeout = Math.min(spec.deployment.connectTimeout, CONNECT_SECONDS);
    const settings = { ...spec.deployment, connectTimeout, loginTries: 1 };
    const pinned = pinInLedger(lock, machine);
    const login = await loginTo({ store: backend.store, driver, machine, settings, pinned });
    await runCommand(login, what, script);
  } catch (error) {
    if (!(error instanceof DeployError) && !isFailure(error, 'invalid')) throw error;
    const { reason, output } =
      error instanceof DeployError ? error : new DeployError(error.message);
    const cause = redact(advice ? `${reason}\n${advice}` : reason, secrets);
    throw new StepFailure({ kind: 'deploy', message: quoteOutput(cause, redact(output, secrets)) });
  }
}
