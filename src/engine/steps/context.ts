import type { DeploySettings } from '../../config/model/deploy.ts';
import type { MachineSpec } from '../../config/model/spec.ts';
import type { MachineOrder, Modification } from '../../store/records/runs.ts';
import type { Vault } from '../../store/records/vault.ts';
import type { DeployKit } from '../deploy/kit.ts';
import type { MachineLock } from '../machine/lock.ts';
import { StepFailure } from '../machine/stops.ts';
import type { FactSheets } from '../run/fact-sheets.ts';
import type { RunSignals } from '../run/signals.ts';
import { whyUnwanted } from './wanted.ts';

/** What a step works with. */
export interface StepContext {
  order: MachineOrder;
  signals: RunSignals;
  lock: MachineLock;
  kit: DeployKit;
  factSheets: FactSheets;
  vault: Vault;
}

export interface CreateContext extends StepContext {
  spec: MachineSpec;
}

export interface ModifyContext extends CreateContext {
  mend: Modification;
}

export interface DeployContext extends CreateContext {
  deployment: DeploySettings;
}

/** Throws if the cloud has refused the provider's credential in this run. */
export function checkCredential({ order, signals }: StepContext): void {
  const refusal = signals.refusalOf(order.target);
  if (refusal) throw new StepFailure({ kind: 'credential', message: refusal });
}

/** Throws if the run may not start anything new for this machine. */
export async function checkStillWanted(context: StepContext): Promise<void> {
  const cancellation = await whyUnwanted(context);
  if (cancellation) throw cancellation;
  checkCredential(context);
}
