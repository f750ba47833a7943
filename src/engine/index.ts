/** This is the engine's only entry: code outside this folder imports nothing else from it. */
export { Census } from './budget/census.ts';
export { Engine, type EngineOptions } from './engine.ts';
export type { Alongside } from './schedule/store-run.ts';
export { trimNameOwners } from './observe/spent-names.ts';
export { findClaimants } from './observe/claims.ts';
export { isOwnResource } from './observe/ownership.ts';
export { retriedBy, successfulRetries } from './observe/retry.ts';
export { Worker, type WorkerObserver } from './worker.ts';
export { identifyAccounts, type Used } from './cloud/accounts.ts';
export {
  accessOf,
  Clouds,
  describeUnlisted,
  describeUnreachable,
  distinctAccounts,
  listAccount,
  type AccountMachines,
  type CloudOptions,
} from './cloud/clouds.ts';
export { plainDriverOf, recordMade } from './cloud/lag/driver.ts';
export { carryOut, carryOutWithRetries, doubtMsOf } from './machine/intents.ts';
export { askRelease, asLeftover, dropLeftover, sweep } from './machine/leftovers.ts';
export { MachineLock } from './machine/lock.ts';
export { concealed, isMetadata, Redactor } from './machine/redactor.ts';
export { MachineReport } from './machine/report.ts';
export type { Origin } from './machine/trail.ts';
export { findResource, readAgain, settleMachine, settleResource } from './machine/settle.ts';
export { findLifecycle, isGated, ServiceChange, type ActionOptions } from './lifecycle/action.ts';
export { StepFailure } from './machine/errors.ts';
export { countLiveWorkers, hasLiveWorkers } from './schedule/presence.ts';
export { cancelSignal } from './run/signals.ts';
export { markRestarting } from './steps/restart.ts';
export { outputAfter } from './deploy/output.ts';

// These load their code only when they are called, so that other commands start sooner.
export const runOnHost: typeof import('./deploy/revisit.ts').runOnHost = async (...args) =>
  (await import('./deploy/revisit.ts')).runOnHost(...args);

export const visit: typeof import('./deploy/visit.ts').visit = async (...args) =>
  (await import('./deploy/visit.ts')).visit(...args);

export const withPlace: typeof import('./budget/of-action.ts').withPlace = async (...args) =>
  (await import('./budget/of-action.ts')).withPlace(...args);

export const takeInventory: typeof import('./observe/inventory.ts').takeInventory = async (
  ...args
) => (await import('./observe/inventory.ts')).takeInventory(...args);
export type { LoginSource } from './deploy/logins.ts';
export type { CreateOptions } from './observe/creations.ts';
