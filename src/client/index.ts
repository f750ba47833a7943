/** The package's exports. They are public for good, and must need none of the other folders. */
export type { AuditEntry, AuditPage, AuditQuery } from './audit.ts';
export type { CallResult } from './calls.ts';
export { Client } from './client.ts';
export type { ClientOptions, EventOptions } from './options.ts';
export { DaemonError } from './error.ts';
export type {
  CloudEvent,
  Inventory,
  Part,
  Problem,
  ReconciledMap,
  Run,
  RunMachine,
  RunPlaybook,
  RunRequest,
} from './types.ts';
