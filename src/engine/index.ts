/** The engine's only entry: code outside this folder imports nothing else from it. */
export { Engine, type Alongside, type EngineOptions } from './engine.ts';
export { successfulRetries } from './observe/retry.ts';
export { Worker, type WorkerObserver } from './worker.ts';
export { accessOf, Clouds, distinctAccounts, type CloudOptions } from './cloud/clouds.ts';
export {
  describeUnlisted,
  describeUnreachable,
  listAccount,
  type AccountMachines,
} from './cloud/listing.ts';
export { carryOut, carryOutWithRetries } from './machine/intents.ts';
export {
  askRelease,
  asLeftover,
  describeResource,
  dropLeftover,
  sweep,
} from './machine/leftovers.ts';
export { MachineLock } from './machine/lock.ts';
export { concealed, isMetadata, Redactor, type SecretSource } from './machine/redactor.ts';
export { Report } from './machine/report.ts';
export { findResource, readAgain, settleMachine, settleResource } from './machine/settle.ts';
export { StepFailure } from './machine/stops.ts';
export { hasLiveWorkers } from './schedule/presence.ts';
export { DEFAULT_BATCH } from '../plan/order.ts';
export { cancelSignal } from './run/signals.ts';
export { checkFree, describeMismatch } from './steps/addresses.ts';
export { outputAfter } from './deploy/output.ts';
export { addressOf } from './deploy/reach.ts';

// These two load their code only when they are called, so that other commands start sooner.
export const runOnHost: typeof import('./deploy/revisit.ts').runOnHost = async (...args) =>
  (await import('./deploy/revisit.ts')).runOnHost(...args);

export const takeInventory: typeof import('./observe/inventory.ts').takeInventory = async (
  ...args
) => (await import('./observe/inventory.ts')).takeInventory(...args);
