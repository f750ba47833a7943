/** The engine's only entry: code outside this folder imports nothing else from it. */
export { Engine, type Alongside, type EngineOptions } from './engine.ts';
export { successfulRetries } from './retries.ts';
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
export { DEFAULT_BATCH } from './schedule/rollout.ts';
export { cancelSignal } from './schedule/signals.ts';
export { checkFree, describeMismatch } from './steps/addresses.ts';
export { outputAfter } from './steps/deploy/output.ts';
export { addressOf } from './steps/deploy/reach.ts';

/** Runs a script on a deployed host. The SSH client is loaded only now, since it is slow to load. */
export const runOnHost: typeof import('./steps/deploy/revisit.ts').runOnHost = async (...args) =>
  (await import('./steps/deploy/revisit.ts')).runOnHost(...args);
