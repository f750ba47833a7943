/** Records a pause or resume of a map under the id in its event, and tells of it as of a run. */
import { SWITCH_KINDS, type SwitchKind } from '../../base/run-words.ts';
import type { RecordWrite, Store } from '../../store/backend.ts';
import { auditWrites, isRunId, loadAuditEntry, timeOfId } from '../../store/records/audit.ts';
import type { Recorded, ShownRun } from '../api/run.ts';

export function recordSwitch(
  caller: string,
  operation: SwitchKind,
  { id, name, mapId }: { id: string; name: string; mapId?: string },
): RecordWrite[] {
  const about = { id, at: timeOfId(id), run: id, detail: `map ${name}`, mapId };
  return auditWrites({ kind: 'control', caller, operation, ...about, outcome: 'succeeded' });
}

export async function showSwitch(
  store: Store,
  id: string,
): Promise<Recorded<ShownRun> | undefined> {
  const entry = isRunId(id) ? await loadAuditEntry(store, id) : undefined;
  const action = SWITCH_KINDS.find((kind) => kind === entry?.operation);
  if (!entry || !action) return undefined;
  const { at, caller: requestedBy = '', detail: subject = '', mapId } = entry;
  return {
    id,
    action,
    subject,
    requestedBy,
    mapId,
    maps: [mapId ?? null],
    status: 'succeeded',
    abandoned: false,
    parallel: false,
    createdAt: at,
    finishedAt: at,
    machineCount: 0,
    counts: {},
    machines: [],
    playbooks: [],
  };
}
