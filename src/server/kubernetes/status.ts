/** Makes a MachineMap's `status` of what the reconciler knows. No I/O. */
import { isDeepStrictEqual } from 'node:util';
import type { DeclaredStatus, MachineStatus } from '../../app/reconcile/declared/types.ts';
import type { Diagnostic } from '../../base/diagnostic.ts';
import { POSTED_FILE } from '../../config/maps/posted.ts';
import type { Resource } from './api/types.ts';
import { conditionsOf, MEANINGS, type Condition, type Phase } from './conditions.ts';
import { mapIdOf } from './map-id.ts';

/** Every watcher of the resource is sent all of it at each write, so the list stays far below what would fit. */
const MACHINES_BYTES = 256 * 1024;
/** Etcd takes 1.5 MiB. What is left over is for the rest of the status, and for the spec to grow. */
const RESOURCE_BYTES = 1024 * 1024;
const MOST_DIAGNOSTICS = 20;
const LONGEST_MESSAGE = 1000;
const LONGEST_MACHINE_MESSAGE = 300;

export interface Outcome extends Pick<DeclaredStatus, 'message' | 'machines' | 'lastRun'> {
  phase: Phase;
  diagnostics?: Diagnostic[];
}

/** As in any merge patch, null removes a key, and a key that is left out keeps its value. */
export function statusOf(resource: Resource, outcome: Outcome) {
  const { generation } = resource.metadata;
  const { phase, machines, lastRun } = outcome;
  const diagnostics = diagnosticsFor(outcome.diagnostics ?? []);
  const message = clip(messageOf(outcome), LONGEST_MESSAGE);
  return {
    observedGeneration: generation,
    mapId: mapIdOf(resource.metadata),
    conditions: conditionsOf({ phase, message, generation }, conditionsIn(resource)),
    diagnostics: diagnostics.length > 0 ? diagnostics : null,
    ...(machines && listMachines(machines, roomIn(resource))),
    ...(lastRun !== undefined && { lastRun }),
  };
}

/** Tells whether the patch would change nothing. The API server gives keys in an order of its own. */
export function hasStatus(resource: Resource, patch: object): boolean {
  const stored = new Map(Object.entries(resource.status ?? {}));
  return Object.entries(patch).every(([key, value]) =>
    isDeepStrictEqual(stored.get(key) ?? null, value),
  );
}

export function conditionsIn({ status }: Resource): Condition[] {
  const { conditions } = (status ?? {}) as { conditions?: Condition[] };
  return Array.isArray(conditions) ? conditions : [];
}

function messageOf({ phase, message, diagnostics }: Outcome): string {
  const error = diagnostics?.find(({ severity }) => severity === 'error');
  if (phase === 'invalid' && error) return `${error.summary}: ${error.detail}`;
  const text = message ?? MEANINGS[phase].message;
  if (phase !== 'destroy-blocked') return text;
  return `To keep what is left and end the deletion, set spec.deletionPolicy to Retain. ${text}`;
}

/** The daemon's files are not the namespace's business, except for an error that stops its map. */
function diagnosticsFor(all: Diagnostic[]) {
  const errors = all.filter(({ severity }) => severity === 'error');
  const warnings = all.filter(
    ({ severity, at }) => severity === 'warning' && (!at || at.file === POSTED_FILE),
  );
  const shown = [...errors, ...warnings].slice(0, MOST_DIAGNOSTICS);
  return shown.map(({ severity, summary, detail, at }) => ({
    severity,
    summary,
    detail: clip(detail, LONGEST_MESSAGE),
    ...(at?.file === POSTED_FILE && { line: at.line, column: at.column }),
  }));
}

/** The room counts nothing that a write of the status changes, or each write would call for another. */
function roomIn({ spec, metadata }: Resource): number {
  return Math.min(MACHINES_BYTES, RESOURCE_BYTES - bytesOf([spec, metadata.annotations]));
}

function listMachines(all: MachineStatus[], room: number) {
  const machines: ReturnType<typeof describeMachine>[] = [];
  let left = room;
  for (const machine of all.toSorted((a, b) => rankOf(a) - rankOf(b))) {
    const entry = describeMachine(machine);
    left -= bytesOf(entry) + 1;
    if (left < 0) break;
    machines.push(entry);
  }
  const counts = {
    machines: all.length,
    ready: all.filter(({ isReady }) => isReady).length,
    drifted: all.filter(({ isDrifted }) => isDrifted).length,
    failing: all.filter(({ failure }) => failure !== undefined).length,
    unlisted: all.length - machines.length,
  };
  return { counts, machines };
}

function rankOf({ failure, isReady, isDrifted }: MachineStatus): number {
  if (failure !== undefined) return 0;
  if (!isReady) return 1;
  return isDrifted ? 2 : 3;
}

function describeMachine(machine: MachineStatus) {
  const { name, state, isReady, isDrifted, publicIps, privateIps, failure } = machine;
  const message = failure ?? (isDrifted ? 'It differs from the map.' : undefined);
  return {
    name,
    state,
    ready: isReady,
    ...(publicIps.length > 0 && { publicAddresses: publicIps }),
    ...(privateIps.length > 0 && { privateAddresses: privateIps }),
    ...(message && { message: clip(message, LONGEST_MACHINE_MESSAGE) }),
  };
}

/** The API server stores each of `<`, `>` and `&` as six bytes. */
const bytesOf = (value: unknown): number =>
  Buffer.byteLength(JSON.stringify(value).replaceAll(/[<>&]/g, '\\u0000'));

/** The API server would replace half a character, and the stored text would never equal ours. */
function clip(text: string, length: number): string {
  const clipped = text.length > length ? `${text.slice(0, length)}...` : text;
  return Buffer.from(clipped).toString();
}
