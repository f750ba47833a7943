/** Logging in again, after its deploy, to a host that only SSH can reach. */
import { runCommand } from '../../../ssh/deploy.ts';
import { DeployError } from '../../../ssh/error.ts';
import type { Machine } from '../../../drivers/contract/driver.ts';
import { isFailure } from '../../../drivers/contract/errors.ts';
import { quoteOutput } from '../../../events/confidential.ts';
import { redact } from '../../../events/serializer.ts';
import type { Clouds } from '../../cloud/clouds.ts';
import type { Custody } from '../../machine/custody.ts';
import type { DeployJob } from '../job.ts';
import { StepFailure } from '../../machine/stops.ts';
import { loginTo, pinInLedger } from './reach.ts';

/** The host is not booting, so it gets far less time than a new machine. */
const CONNECT_SECONDS = 15;

/** The map or the arguments that held the login may be gone by the time that it is needed. */
export function rememberLogin({ custody, spec, deployment }: DeployJob, { vault }: Clouds): void {
  const login = { ...deployment, install: undefined, inlineScript: [] };
  const { body, secrets } = vault.protect({ ...spec, eventFilters: undefined, deployment: login });
  custody.record.access = { body, secrets: secrets.filter(({ places }) => places.length > 0) };
}

export interface Errand {
  /** Starts the sentence that reports a failure of the script. */
  what: string;
  script: string;
  /** Follows the reason for any failure. */
  advice?: string;
}

export async function runOnHost(
  custody: Custody,
  clouds: Clouds,
  machine: Machine,
  { what, script, advice }: Errand,
): Promise<void> {
  const { record, driver, backend } = custody;
  let secrets: string[] = [];
  try {
    const spec = record.access && clouds.vault.reveal(record.access, clouds.configuration);
    if (!spec?.deployment) throw new DeployError('The store records no login for it.');
    secrets = spec.secrets.map(({ value }) => value);
    const connectTimeout = Math.min(spec.deployment.connectTimeout, CONNECT_SECONDS);
    const settings = { ...spec.deployment, connectTimeout, loginTries: 1 };
    const pinned = pinInLedger(custody, machine);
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
