import type { DeploySettings } from '../../config/model/deploy.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { DeployKit } from './deploy/kit.ts';
import type { FactSheets } from '../schedule/fact-sheets.ts';
import type { RunSignals } from '../schedule/signals.ts';
import type { Mend, Order } from '../../store/records/runs.ts';
import type { Vault } from '../../store/records/vault.ts';
import type { Custody } from '../machine/custody.ts';
import { StepFailure } from '../machine/stops.ts';
import { whyUnwanted } from './wanted.ts';

/** What a step works with. */
export interface Job {
  order: Order;
  signals: RunSignals;
  custody: Custody;
  kit: DeployKit;
  factSheets: FactSheets;
  vault: Vault;
}

export interface CreateJob extends Job {
  spec: MachineSpec;
}

export interface MendJob extends CreateJob {
  mend: Mend;
}

export interface DeployJob extends CreateJob {
  deployment: DeploySettings;
}

/** Throws if the cloud has refused the provider's credential in this run. */
export function checkCredential({ order, signals }: Job): void {
  const refusal = signals.refusalOf(order.target);
  if (refusal) throw new StepFailure({ kind: 'credential', message: refusal });
}

/** Throws if the run may not start anything new for this machine. */
export async function checkStillWanted(job: Job): Promise<void> {
  const cancellation = await whyUnwanted(job);
  if (cancellation) throw cancellation;
  checkCredential(job);
}
